//go:build e2e

package differential

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
)

const randomSteps = 50

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random sequence")
	sequences = flag.Uint64("sequences", 12, "how many random sequences to play")
)

// randomScript writes and reads three names, so that steps collide, while a watch looks on.
func randomScript(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	path, kind, field := "@cm", "@CM", "data"
	if seed%3 == 0 {
		path, kind, field = "@widgets", "@Widget", "spec"
	}
	selector := func() string {
		return oneOf("", "labelSelector=l%3Dp", "labelSelector=l!%3Dq", "fieldSelector=metadata.name!%3Db")
	}

	lines := []string{"GET " + path, "WATCH " + path + "?watch=1&resourceVersion=$rv1&" + selector()}
	lastWrite := map[string]int{}
	for range randomSteps {
		name, value := oneOf("a", "b", "c"), oneOf("p", "q", "r")
		target := path + "/" + name
		options := oneOf("", "", "", "", "", "dryRun=All")
		content := fmt.Sprintf("%s: {%s: %s}", field, oneOf("j", "k"), value)
		metadata := fmt.Sprintf("name: %s, labels: {l: %s}%s", name, oneOf("p", "q"), oneOf("", "", "", ", finalizers: [example.com/f]"))
		whole := func(more string) string {
			return fmt.Sprintf("{%s, metadata: {%s%s}, %s}", kind, metadata, more, content)
		}
		version := fmt.Sprintf(`, resourceVersion: "$rv%d"`, lastWrite[name])
		if lastWrite[name] == 0 {
			version = ""
		}
		line := oneOf(
			"POST "+path+"?"+options+" "+whole(""),
			"POST "+path+" "+whole(""),
			"PUT "+target+"?"+options+" "+whole(version),
			"MERGE "+target+"?"+options+" {"+content+"}",
			"MERGE "+target+" {metadata: {labels: {l: "+value+"}}}",
			"MERGE "+target+" {metadata: {finalizers: null}}",
			"JSONPATCH "+target+" [{op: add, path: /metadata/annotations, value: {note: "+value+"}}]",
			"APPLY "+target+"?fieldManager="+oneOf("one", "two")+oneOf("&", "&force=true&")+options+" "+whole(""),
			"DELETE "+target+"?"+options,
			oneOf("GET "+target, "GET "+target, "DELETE "+path+"?labelSelector=l%3Dq"),
			"GET "+path+"?"+oneOf("", "limit=2&")+selector(),
		)
		lines = append(lines, "? "+line)
		if strings.Contains(line, "name: "+name) || strings.Contains(line, target) {
			lastWrite[name] = len(lines)
		}
	}
	lines = append(lines, "POST "+path+" {"+kind+", metadata: {name: end, labels: {l: p}}}", "EVENTS end", "GET "+path)
	return fmt.Sprintf("== random sequence of seed %d\n%s\n", seed, strings.Join(lines, "\n"))
}

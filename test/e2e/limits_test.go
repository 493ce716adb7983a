//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// capped starts a command that dies if it takes 640 MiB.
func capped(t *testing.T, stdin string, args ...string) *plugin.Process {
	t.Helper()
	return plugin.Start(t, plugin.Command{Args: args, Stdin: stdin, Ulimit: "-d 655360"})
}

func TestLimitsTheMemoryCapIsReal(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux counts mapped memory against the cap")
	}
	// YAML takes many times its size to read.
	p := capped(t, "apiVersion: cpload/v1\nruns:\n"+strings.Repeat("- abcdefgh: b\n", 3_000_000), "report", "-")
	p.Wait()
	if !regexp.MustCompile(`out of memory|cannot allocate`).MatchString(p.Stderr()) {
		t.Error("the cap did not end a process that needs more")
	}
}

func TestLimitsOfAProfile(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	sized := func(objects, clients, stages int) string {
		return profile(fmt.Sprintf(`
  objects: [{name: o, resource: configmaps, count: %d}]
  clients: [{name: g, count: %d, rate: 1, requests: [{verb: get, objects: o}, {verb: list, objects: o}]}]
  stages: [%s]`, objects, clients, strings.Repeat("{duration: 1s}, ", stages)))
	}
	capped(t, sized(1_000_000, 100_000, 1000), "profiles", "validate", "-").Exits(0)
	for name, test := range map[string][2]string{
		"size":         {strings.Repeat("# comment\n", 500_000), "limit of 4 MiB"},
		"nesting":      {strings.Repeat("[", 102) + strings.Repeat("]", 102), "more than 100 deep"},
		"deep nesting": {strings.Repeat("[", 400_000), "more than 100 deep"},
		"values":       {"a: [" + strings.Repeat("1,", 2_000_000) + "]", "500000 lines and list items"},
		"most values":  {"a: {" + strings.Repeat("k,", 499_000) + "}", "500000 values"},
		"aliases":      {laughs, "aliases"},
		"aliased text": {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 10_000) + "]", "aliases"},
		"parameters":   {profile("\n  params: {p: " + strings.Repeat("x", 65_000) + "}\n  namespaceLabels: {a: " + strings.Repeat("$(params.p)", 10_000) + "}"), "20 MiB"},
		"objects":      {sized(1_000_001, 1, 1), "1000000"},
		"clients":      {sized(1, 100_001, 1), "100000"},
		"series":       {sized(1, 1, 1001), "2002 series"},
	} {
		t.Run(name, func(t *testing.T) { capped(t, test[0], "run", "-", "--target", "core").Exits(2).Says(test[1]) })
	}
	capped(t, "", "run", "/dev/zero").Exits(2).Says("/dev/zero is over")
	capped(t, laughs, "run", "--core-config", "-").Exits(2).Says("aliases")
	capped(t, laughs, "import", "kperf", "-").Exits(2).Says("aliases")
}

// hostileHistogram has a header that asks for the widest range, and for 2 GiB of counts.
func hostileHistogram(t *testing.T) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	must(t, binary.Write(w, binary.BigEndian, []int32{0x1c849313, math.MaxInt32, 0, 5}))
	must(t, binary.Write(w, binary.BigEndian, []int64{1, math.MaxInt64, int64(math.Float64bits(1))}))
	must(t, w.Close())
	head := binary.BigEndian.AppendUint32([]byte{0x1c, 0x84, 0x93, 0x14}, uint32(packed.Len()))
	return base64.StdEncoding.EncodeToString(append(head, packed.Bytes()...))
}

func TestLimitsOfAResult(t *testing.T) {
	huge := filepath.Join(t.TempDir(), "huge.json")
	must(t, os.WriteFile(huge, nil, 0o600))
	must(t, os.Truncate(huge, 8<<30))
	capped(t, "", "report", huge).Exits(2).Says("over 512 MiB")
	capped(t, "", "report", "/dev/zero").Exits(2).Says("over 512 MiB")
	capped(t, `{"apiVersion":"cpload/v1","kind":"Result","runs":[`+strings.Repeat("{},", 5_000_000)+"{}]}", "report", "-").Exits(2).Says("empty items")
	capped(t, strings.Repeat("- a\n", 17<<20), "report", "-").Exits(2).Says("up to 64 MiB")
	capped(t, "apiVersion: cpload/v1\nkind: Result\na: &a "+strings.Repeat("x", 1<<20)+"\nb: ["+strings.Repeat("*a, ", 10_000)+"]", "report", "-").Exits(2).Says("aliases")
	capped(t, strings.Repeat(`{"a":`, 1<<20), "report", "-").Exits(2).Says("max depth")

	saved, err := os.ReadFile("../../bench/testdata/v1/result.json")
	must(t, err)
	capped(t, string(saved), "report", "-").Exits(0)
	hostile := regexp.MustCompile(`"hdr": ?"[^"]*"`).ReplaceAllLiteralString(string(saved), `"hdr":"`+hostileHistogram(t)+`"`)
	capped(t, hostile, "report", "-").Exits(2).Says("hdr field is damaged")
}

func TestLimitsOfAnAuditLine(t *testing.T) {
	// Members of a gzip file follow each other, so this is one line of 768 MiB before a real log.
	member := func(text string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(text))
		must(t, err)
		must(t, w.Close())
		return packed.String()
	}
	log, err := os.ReadFile("testdata/audit.jsonl.gz")
	must(t, err)
	line := member(`{"kind":"Event","a":"`) + strings.Repeat(member(strings.Repeat("a", 1<<20)), 768) + member("\"}\n")
	capped(t, line+string(log), "import", "audit", "-").Exits(0).Says("records with no audit event, passed over: 1", "the log's 393 requests")
}

func TestLimitsOfAResponse(t *testing.T) {
	c := newest(t)
	for name, test := range map[string]struct {
		verb        string
		fault       faults.Fault
		cause, says string
	}{
		"an endless answer":  {"verb: get", faults.Endless(http.StatusOK, `{"a":"`), "client-timeout", "no answer before"},
		"an endless refusal": {"verb: get", faults.Endless(http.StatusServiceUnavailable, "down "), "unavailable", "down ..."}, // half a word could be half a secret
		"a refusal in gzip":  {"verb: get", faults.Bomb(http.StatusForbidden, "no "), "forbidden", "no ..."},
		"an object in gzip":  {"verb: update", faults.Bomb(http.StatusOK, `{"a":"`), "other", "over the limit of 32 MiB"},
		"an endless object":  {"verb: update", faults.Endless(http.StatusOK, `{"a":"`), "other", "over the limit of 32 MiB"},
		"a page in gzip":     {"verb: list, limit: 5", faults.Bomb(http.StatusOK, `{"items":["`), "other", "over the limit of 2048 MiB"},
		"an endless event":   {"verb: list, read: watch-list", faults.Endless(http.StatusOK, `{"type":"`), "other", "over the limit of 32 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			// Only what is thrown away as it comes has no limit but the timeout.
			timeout := "60s"
			if test.cause == "client-timeout" {
				timeout = "2s"
			}
			rule := &faults.Rule{Group: "g", Watches: strings.Contains(test.verb, "watch"), Fault: faults.Script(test.fault)}
			p := capped(t, profile(`
  objects: [{name: set, resource: leases, count: 5}] # whose updates need the version in each answer
  duration: 1m
  clients: [{name: g, qps: -1, concurrency: 1, total: 2, timeout: `+timeout+`, requests: [{objects: set, `+test.verb+`}]}]`),
				"run", "-", "--yes", "-o", "json", "--kubeconfig", faults.Proxy(t, c.Endpoint, rule).Kubeconfig(t))
			r := p.Exits(0).Result().Runs[0]
			equalCounts(t, "rejections", r.Totals.Rejections, map[string]int{test.cause: 1})
			equal(t, "succeeded", r.Totals.Succeeded, 1)
			if said := fmt.Sprint(r.Causes); !strings.Contains(said, test.says) || len(said) > 1000 {
				t.Errorf("causes: %.1100s", said)
			}
		})
	}
	t.Run("before the run", func(t *testing.T) {
		e := faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "setup", Fault: faults.Bomb(http.StatusOK, `{"gitVersion":"`)})
		capped(t, profile(twentyWrites), "run", "-", "--yes", "--kubeconfig", e.Kubeconfig(t)).Exits(1).Says("over the limit of 32 MiB")
	})
}

func TestLimitsOfFileDescriptors(t *testing.T) {
	begin := func(limit int, group string, e *cluster.Endpoint) *plugin.Process {
		args := []string{"run", "-", "-o", "json"}
		if e != nil {
			args = append(args, "--yes", "--kubeconfig", e.Kubeconfig(t))
		}
		return plugin.Start(t, plugin.Command{Args: args, Ulimit: fmt.Sprint("-n ", limit), Stdin: profile(`
  objects: [{name: set, resource: configmaps, count: 1}]
  duration: 1s
  clients: [{name: g, ` + group + `}]`)})
	}
	const clients, http1 = "count: 60, watches: [{objects: set}]", "http2: false, watches: [{objects: set, count: 60}]"
	c := newest(t)
	audit := c.Audit(t)
	begin(91, http1, &c.Endpoint).Exits(1).Says("at least 92 file descriptors", "the limit is 91", "ulimit -n")
	for _, r := range sentBy("setup", audit()) {
		if r.Verb == "create" && !r.DryRun() && !strings.HasPrefix(r.ObjectRef.Resource, "selfsubject") {
			t.Errorf("a run that was refused made %s", r.RequestURI)
		}
	}
	begin(151, clients, nil).Exits(1).Says("at least 152 file descriptors", "both ends of 60 connections")

	// The number that is named is enough.
	for _, p := range []*plugin.Process{begin(92, http1, &c.Endpoint).Exits(0), begin(152, clients, nil).Exits(0)} {
		w := watchesOf(t, p.Result().Runs[0], "g")
		equal(t, "opened", w.Opened, 60)
		equalCounts(t, "rejections", w.Rejections, nil)
	}
}

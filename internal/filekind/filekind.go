// Package filekind names a file that was given in the place of another kind, and says what to do with it.
//
// It only looks for telltale words. Ask it about a file that could not be read, so that it never refuses a good one.
package filekind

import (
	"bytes"
	"fmt"
	"io"
	"regexp"

	"github.com/cpload/kubectl-cpload/internal/textfile"
)

// HeadSize is how much of a file's beginning is looked at.
const HeadSize = 32 << 10

// Kind is a kind of file, as a message names it.
type Kind string

// The kinds that a command reads.
const (
	Profile  Kind = "a cpload profile"
	Settings Kind = "a file of core settings"
	Kperf    Kind = "a kperf file"
	AuditLog Kind = "an audit log"
)

const noImporter = "cpload does not import these, but docs/guide.md has recipes for the same jobs"

// signs is in the order of testing: a result holds a profile and audit IDs, and an audit log may quote any of the others.
var signs = []struct {
	kind            Kind
	pattern, wayOut string
}{
	{"a cpload result", `\A\W*apiVersion\W+cpload/v1\W+kind\W+(Result|Comparison|Search|Sweep|Trend|Usage)\b`, "show it with `kubectl cpload report FILE`"},
	{AuditLog, `(?i)"(auditID|protoPayload)\\*"\s*:`, "make a profile of it with `kubectl cpload import audit FILE > profile.yaml`"},
	{Profile, `(?i)\bkind"?\s*:\s*["']?LoadProfile\b`, "run it with `kubectl cpload run FILE`"},
	{Settings, `(?i)\bkind"?\s*:\s*["']?CoreConfig\b`, "pass it with --core-config"},
	{Kperf, `\b(loadProfile|staleList|quorumList|staleGet|quorumGet|watchList|getPodLog|postDel|keySpaceSize)"?\s*:`, "make a profile of it with `kubectl cpload import kperf FILE > profile.yaml`"},
	{"a kube-burner configuration", `\b(jobIterations|jobType|objectTemplate|metricsEndpoints)"?\s*:`, noImporter},
	{"a clusterloader2 configuration", `\bDefaultParam\b|\b(tuningSets?|objectTemplatePath|automanagedNamespaces|Identifier)"?\s*:`, noImporter},
	{"an audit policy", `(?s)audit\.k8s\.io/.*\bkind"?\s*:\s*"?Policy\b`, "the log is the file that kube-apiserver's --audit-log-path names"},
}

// Mistaken returns an error if data looks like a known kind of file other than the wanted one.
func Mistaken(data []byte, wanted Kind) error {
	head, _ := io.ReadAll(io.LimitReader(textfile.NewReader(bytes.NewReader(data)), HeadSize)) // what does not decode has no sign
	for _, sign := range signs {
		if !regexp.MustCompile(sign.pattern).Match(head) {
			continue
		}
		if sign.kind == wanted {
			return nil
		}
		return fmt.Errorf("this is %s, not %s; %s", sign.kind, wanted, sign.wayOut)
	}
	return nil
}

// Explain returns err, which says why data could not be read, unless Mistaken has a better reason.
func Explain(err error, source string, data []byte, wanted Kind) error {
	if mistake := Mistaken(data, wanted); mistake != nil {
		return fmt.Errorf("%s: %w", source, mistake)
	}
	return err
}

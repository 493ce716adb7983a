//go:build e2e

package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// runAndReport returns the run's result, and fails if anything that it prints or saves, in any format, holds a LEAK.
func runAndReport(t *testing.T, c *cluster.Cluster, file string, flags ...string) plugin.Run {
	t.Helper()
	file, err := filepath.Abs(file)
	must(t, err)
	out := filepath.Join(t.TempDir(), "result.json")
	p := cpload(t, c.Endpoint, "", append([]string{"run", file, "--yes", "--out", out}, flags...)...)
	p.Wait()
	saved, err := os.ReadFile(out)
	if err != nil {
		t.Fatalf("%v:\n%s", err, p.Stderr())
	}
	texts := map[string]string{"the run's output": p.Stdout() + p.Stderr(), "the file": string(saved)}
	for _, format := range []string{"yaml", "markdown", "csv", "junit", "html", "hlog", "benchfmt"} {
		texts[format] = plugin.Start(t, plugin.Command{Args: []string{"report", out, "-o", format}}).Exits(0).Stdout()
	}
	for where, text := range texts {
		for _, leak := range []string{"LEAK", base64.StdEncoding.EncodeToString([]byte("LEAK2secretd"))} {
			if at := strings.Index(text, leak); at >= 0 {
				t.Errorf("%s holds %.80s", where, text[at:])
			}
		}
	}
	return plugin.ReadResult(t, out).Runs[0]
}

func TestASecretThatTheServerQuotesIsInNoReport(t *testing.T) {
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		r := runAndReport(t, c, "testdata/secret-echoed.yaml", "--duration", "2s")
		if len(r.Causes) != 1 || !strings.Contains(r.Causes[0].Samples[0], `Invalid value: "[redacted]": json: cannot unmarshal number`) {
			t.Errorf("the reason for the refusal is lost: %v", r.Causes)
		}
	})
}

func TestTemplatesParametersAndStatusesAreInNoReport(t *testing.T) {
	c := newest(t)
	operate(t, c, "Vault", func(int64) bool { return true })
	r := runAndReport(t, c, "testdata/secrets-in-templates.yaml", "--set", "pw=LEAK4param")
	equal(t, "a straggler's status", timing(t, r, "ready", "create").Stragglers[0].Status, "phase=OutOfDisk")
}

func TestTheWorkersManifestsHoldNoSecret(t *testing.T) {
	p := cpload(t, newest(t).Endpoint, `
  duration: 1s
  namespaceAnnotations: {note: LEAK1}
  objects: [{name: o, resource: configmaps, count: 2}]
  clients: [{name: g, count: 2, rate: 2, requests: [{verb: patch, objects: o, body: {data: {a: LEAK2}}}]}]`,
		"run", "-", "--workers", "2", "--image", "example.com/cpload", "--dry-run", "-o", "yaml").Exits(0)
	// The profile is in the Secret, in base64.
	_, packed, _ := strings.Cut(p.Stdout(), "profile.json: ")
	packed, _, _ = strings.Cut(packed, "\n")
	profile, err := base64.StdEncoding.DecodeString(packed)
	must(t, err)
	if all := p.Stdout() + p.Stderr() + string(profile); strings.Contains(all, "LEAK") || !strings.Contains(all, "cpload/redacted") {
		t.Errorf("got:\n%s", all)
	}
}

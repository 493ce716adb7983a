//go:build bench

// Package benchmarks measures the built binary. Its figures are in the docs.
package benchmarks

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
)

const gateProfile = `apiVersion: cpload/v1
kind: LoadProfile
metadata: {name: gate}
spec:
  duration: 3s
  objects: [{name: o, resource: configmaps, count: 20}]
  clients: [{name: g, qps: -1, rate: 400, requests: [{verb: get, objects: o, weight: 19}, {verb: patch, objects: o}]}]
`

// sideBySide comparisons run at once, which is shorter, and noisier, than one at a time.
const sideBySide = 4

func TestGateRarelyFailsIdenticalCode(t *testing.T) {
	if n := verdicts(t, t.TempDir(), "mixed", "--base", "target=core", "--candidate", "target=core")["regressed"]; n > 1 {
		t.Errorf("%d of 20 regressed, want at most 1", n)
	}
}

// The writes are a twentieth of the requests, so the totals alone would hardly show them.
func TestGateCatchesOneSlowerSeries(t *testing.T) {
	dir := t.TempDir()
	for name, mutating := range map[string]string{"base": "10ms", "candidate": "20ms"} {
		settings := "apiVersion: cpload/v1\nkind: CoreConfig\nspec: {serviceTime: {read: 20ms, mutating: " + mutating + "}}\n"
		if err := os.WriteFile(filepath.Join(dir, name), []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if n := verdicts(t, dir, "-", "--base", "core-config=base", "--candidate", "core-config=candidate")["regressed"]; n < 19 {
		t.Errorf("%d of 20 regressed, want at least 19", n)
	}
}

// verdicts counts the outcomes of twenty comparisons, which have gateProfile on stdin.
func verdicts(t *testing.T, dir string, args ...string) map[string]int {
	var (
		mu     sync.Mutex
		counts = map[string]int{}
		group  errgroup.Group
	)
	group.SetLimit(sideBySide)
	for i := range 20 {
		group.Go(func() error {
			cmd := exec.CommandContext(t.Context(), os.Getenv("CPLOAD_BINARY"), append([]string{"ab", "-o", "json"}, args...)...)
			var messages strings.Builder
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
			cmd.Stdin, cmd.Stderr = strings.NewReader(gateProfile), &messages
			out, err := cmd.Output()
			var comparison struct{ Verdict string }
			if json.Unmarshal(out, &comparison) != nil || comparison.Verdict == "none" {
				return fmt.Errorf("comparison %d gave no verdict: %w\n%s", i+1, err, messages.String())
			}
			mu.Lock()
			defer mu.Unlock()
			counts[comparison.Verdict]++
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
	t.Logf("ab %s: %v", strings.Join(args, " "), counts)
	return counts
}

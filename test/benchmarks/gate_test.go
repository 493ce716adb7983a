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
  seed: %d
  duration: 3s
  objects: [{name: o, resource: configmaps, count: 20}]
  clients: [{name: g, qps: -1, rate: 400, requests: [{verb: get, objects: o}]}]
`

// sideBySide comparisons run at once, which is shorter, and noisier, than one at a time.
const sideBySide = 4

func TestGateRarelyFailsIdenticalCode(t *testing.T) {
	if n := verdicts(t, "10ms")["regressed"]; n > 1 {
		t.Errorf("%d of 20 regressed, want at most 1", n)
	}
}

func TestGateCatchesASlowerServer(t *testing.T) {
	if n := verdicts(t, "15ms")["regressed"]; n < 19 {
		t.Errorf("%d of 20 regressed, want at least 19", n)
	}
}

// verdicts counts the outcomes of twenty comparisons with a core whose service time is 10 ms.
func verdicts(t *testing.T, serviceTime string) map[string]int {
	dir := t.TempDir()
	for name, read := range map[string]string{"base": "10ms", "candidate": serviceTime} {
		settings := "apiVersion: cpload/v1\nkind: CoreConfig\nspec: {serviceTime: {read: " + read + "}}\n"
		if err := os.WriteFile(filepath.Join(dir, name), []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var (
		mu     sync.Mutex
		counts = map[string]int{}
		group  errgroup.Group
	)
	group.SetLimit(sideBySide)
	for seed := range 20 {
		group.Go(func() error {
			cmd := exec.CommandContext(t.Context(), os.Getenv("CPLOAD_BINARY"), "ab", "-", "-o", "json",
				"--base", "core-config=base", "--candidate", "core-config=candidate")
			var messages strings.Builder
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
			cmd.Stdin, cmd.Stderr = strings.NewReader(fmt.Sprintf(gateProfile, seed+1)), &messages
			out, err := cmd.Output()
			var comparison struct{ Verdict string }
			if json.Unmarshal(out, &comparison) != nil || comparison.Verdict == "none" {
				return fmt.Errorf("seed %d gave no verdict: %w\n%s", seed+1, err, messages.String())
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
	t.Logf("10ms against %s: %v", serviceTime, counts)
	return counts
}

//go:build bench

// Package benchmarks measures the built binary. Its figures are in the docs.
package benchmarks

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cpload/kubectl-cpload/internal/pause"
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

var comparisons = flag.Int("comparisons", 20, "how many comparisons each test of the gate makes")

// expect scales a range of twenty comparisons to the number that is made.
func expect(t *testing.T, counts map[string]int, outcome string, least, most int) {
	if n := counts[outcome]; 20*n < least**comparisons || 20*n > most**comparisons {
		t.Errorf("%d of %d were %s, want %d to %d in twenty", n, *comparisons, outcome, least, most)
	}
}

func TestGateDecidesOnIdenticalCode(t *testing.T) {
	counts := verdicts(t, t.TempDir(), "mixed", "--base", "target=core", "--candidate", "target=core")
	expect(t, counts, "within-tolerance", 15, 20)
	expect(t, counts, failed, 0, 1)
}

func TestGateCatchesOneSlowerSeries(t *testing.T) {
	expect(t, slowerWrites(t, "13ms"), "regressed", 17, 20)
}

func TestGateEndsAClearRegressionAtOnce(t *testing.T) {
	expect(t, slowerWrites(t, "20ms"), atOnce, 19, 20)
}

// slowerWrites compares with writes of 10 ms. They are a twentieth of the requests, so the totals alone would hardly show them.
func slowerWrites(t *testing.T, candidate string) map[string]int {
	dir := t.TempDir()
	for name, mutating := range map[string]string{"base": "10ms", "candidate": candidate} {
		settings := "apiVersion: cpload/v1\nkind: CoreConfig\nspec: {serviceTime: {read: 20ms, mutating: " + mutating + "}}\n"
		if err := os.WriteFile(filepath.Join(dir, name), []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return verdicts(t, dir, "-", "--base", "core-config=base", "--candidate", "core-config=candidate")
}

// beBusy keeps every CPU busy for one to four seconds, rests as long, and so on until the test ends.
func beBusy(t *testing.T) {
	var neighbor sync.WaitGroup
	t.Cleanup(neighbor.Wait)
	neighbor.Go(func() {
		random := rand.New(rand.NewPCG(1, 1))
		spell := func() time.Duration { return time.Second + time.Duration(random.Int64N(int64(3*time.Second))) }
		for pause.For(t.Context(), spell()) {
			var spinning sync.WaitGroup
			until := time.Now().Add(spell())
			for range runtime.GOMAXPROCS(0) {
				spinning.Go(func() {
					for time.Now().Before(until) {
					}
				})
			}
			spinning.Wait()
		}
	})
}

// These are counted beside the verdicts.
const (
	failed = "failed with exit code 3"
	atOnce = "regressed after five pairs"
)

// verdicts counts the outcomes of the comparisons, which have gateProfile on stdin.
func verdicts(t *testing.T, dir string, args ...string) map[string]int {
	var (
		mu     sync.Mutex
		counts = map[string]int{}
		group  errgroup.Group
	)
	beBusy(t)
	group.SetLimit(sideBySide)
	for i := range *comparisons {
		group.Go(func() error {
			cmd := exec.CommandContext(t.Context(), os.Getenv("CPLOAD_BINARY"), append([]string{"ab", "-o", "json"}, args...)...)
			var messages strings.Builder
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
			cmd.Stdin, cmd.Stderr = strings.NewReader(gateProfile), &messages
			out, err := cmd.Output()
			var comparison struct {
				Verdict string
				Gates   []struct{ BaseRuns []float64 }
				Pairing struct{ InTurns, Seconds float64 }
			}
			if json.Unmarshal(out, &comparison) != nil || comparison.Verdict == "none" {
				return fmt.Errorf("comparison %d gave no verdict: %w\n%s", i+1, err, messages.String())
			}
			pairs := len(comparison.Gates[0].BaseRuns)
			t.Logf("%s after %d pairs, %v in turns, in %.0f s", comparison.Verdict, pairs, comparison.Pairing.InTurns, comparison.Pairing.Seconds)
			mu.Lock()
			defer mu.Unlock()
			counts[comparison.Verdict]++
			if cmd.ProcessState.ExitCode() == 3 {
				counts[failed]++
			}
			if comparison.Verdict == "regressed" && pairs == 5 {
				counts[atOnce]++
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
	t.Logf("ab %s: %v", strings.Join(args, " "), counts)
	return counts
}

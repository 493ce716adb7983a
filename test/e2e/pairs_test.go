//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// throughTwoProxies compares one server with itself, at two addresses.
func throughTwoProxies(t *testing.T, sides [2]*faults.Rule, flags ...string) *plugin.Process {
	args := []string{"ab", "-", "--yes", "--repeat", "1"}
	for i, side := range []string{"--base", "--candidate"} {
		args = append(args, side, "kubeconfig="+faults.Proxy(t, newest(t).Endpoint, sides[i]).Kubeconfig(t))
	}
	return plugin.Start(t, plugin.Command{Args: append(args, flags...), Stdin: profile(gets("3s", "STEADY, rate: 20"))})
}

func TestABSendsToEachSideInTurns(t *testing.T) {
	sides := [2]*faults.Rule{{Group: "readers"}, {Group: "readers"}}
	p := throughTwoProxies(t, sides, "--scrape=false", "-o", "json").Exits(0).Says("send in turns of 500ms")
	var saved struct {
		Base, Candidate struct{ Result plugin.Result }
	}
	must(t, json.Unmarshal([]byte(p.Stdout()), &saved))
	for _, run := range slices.Concat(saved.Base.Result.Runs, saved.Candidate.Result.Runs) {
		if run.MeasuredSeconds != 3 || run.Totals.Succeeded != 60 {
			t.Errorf("%d succeeded in %v s, want 60 in 3", run.Totals.Succeeded, run.MeasuredSeconds)
		}
	}
	// Whole runs would leave one side without load for 3 s, and runs at once would never pause for a turn.
	for i, side := range sides {
		arrivals, rests := side.Arrivals(), 0
		arrivals = arrivals[len(arrivals)-60:]
		for j := range arrivals[1:] {
			if arrivals[j+1].Time.Sub(arrivals[j].Time) > 300*time.Millisecond {
				rests++
			}
		}
		other := sides[1-i].Arrivals()
		if apart := arrivals[59].Time.Sub(other[len(other)-1].Time).Abs(); rests < 4 || apart > 2*time.Second || apart < 100*time.Millisecond {
			t.Errorf("side %d rested %d times, want 5, and ended %s from the other, want half a second", i, rests, apart)
		}
	}
}

func TestABKeepsApartTheSidesOfOneProcess(t *testing.T) {
	p := throughTwoProxies(t, [2]*faults.Rule{{Group: "readers"}, {Group: "readers"}}).Exits(0).Says("made again as whole runs")
	if out := p.Stdout(); !strings.Contains(out, "[memory-shared]") || strings.Contains(out, "peak memory") {
		t.Errorf("the report is:\n%s", out)
	}
}

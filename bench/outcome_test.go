package bench

import (
	"errors"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/load/result"
)

func invalidRun(code, message string) result.Run {
	return result.Run{Status: result.Invalid, Warnings: []result.Warning{{Code: code, Message: message}}}
}

func TestEveryOutcomeHasOneExitCode(t *testing.T) {
	for _, o := range ranking {
		if neither := o == Passed || o == Interrupted; o.Failed() && o.Invalid() || neither == (o.Failed() || o.Invalid()) {
			t.Errorf("%s: failed is %v and invalid is %v", o, o.Failed(), o.Invalid())
		}
	}
}

func TestEveryDocumentGivesItsRunsReason(t *testing.T) {
	sound := result.Run{Status: result.Complete}
	aborted := func(run result.Run, metric string) result.Run {
		run.Aborted = &result.Abort{Metric: metric, Evidence: "the evidence"}
		return run
	}
	behind, stale := invalidRun(result.WarnFellBehind, "late"), invalidRun(result.WarnFellBehind, "late")
	stale.Consistency = &result.Consistency{Violations: map[result.Guarantee]int64{result.StaleRead: 2}}
	for _, c := range []struct {
		run  result.Run
		want Outcome
		why  string
	}{
		{invalidRun(result.WarnUnauthorized, "the credentials stopped working"), Incomplete, "credentials"},
		{behind, FellBehind, "late"},
		{stale, Inconsistent, "stale-read (2)"},
		{aborted(sound, "p99"), ThresholdFailed, "the evidence"},
		{aborted(behind, "p99"), FellBehind, "late"},
		{aborted(behind, "failed"), ThresholdFailed, "the evidence"},
	} {
		r, good := &Result{Runs: []result.Run{c.run}}, Side{Result: &Result{Runs: []result.Run{sound}}}
		docs := []Document{r, Unjudged(good, Side{Result: r}, DefaultRule(), errors.New("stopped")), &Search{Best: -1, Steps: []Step{{Result: r}}}}
		if c.want.Failed() {
			docs = append(docs, &Comparison{Verdict: WithinTolerance, Base: Side{Result: r}, Candidate: good},
				&Search{Steps: []Step{{Held: true, Result: good.Result}, {Result: r}}})
		}
		for _, doc := range docs {
			if got := doc.Outcome(); got != c.want || !strings.Contains(Why(doc), c.why) {
				t.Errorf("a %T is %s (%s), want %s (%s)", doc, got, Why(doc), c.want, c.why)
			}
		}
		if got := (&Sweep{Points: []Point{{Result: good.Result}, {Result: r}}}).Outcome(); got != c.want {
			t.Errorf("a sweep is %s, want %s", got, c.want)
		}
	}
}

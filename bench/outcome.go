package bench

import (
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Outcome is the one thing that matters most about a document. It is exactly one
// of Passed, Interrupted, a failure ([Outcome.Failed]) and invalid ([Outcome.Invalid]).
type Outcome string

// The outcomes, from the one that outranks all others.
const (
	Interrupted Outcome = "interrupted"
	// Inconsistent says that the server broke a guarantee of the API, which no fault of the run explains away.
	Inconsistent Outcome = "inconsistent"
	// Incomplete says that part of the load was never sent, as when a worker or the credentials were lost.
	Incomplete Outcome = "incomplete"
	FellBehind Outcome = "fell-behind"
	// ThresholdFailed is also the outcome of a load that a threshold stopped, and of a search in which no load held.
	ThresholdFailed  Outcome = "threshold-failed"
	NothingSucceeded Outcome = "nothing-succeeded"
	Regression       Outcome = "regression"
	// Unproven says that the runs did not show what was asked for: WithinTolerance under a strict rule, or consistency.
	Unproven Outcome = "unproven"
	Passed   Outcome = "passed"
)

var ranking = []Outcome{Interrupted, Inconsistent, Incomplete, FellBehind, ThresholdFailed, NothingSucceeded, Regression, Unproven, Passed}

// Failed reports whether the target was measured and found wanting. The commands then exit with 3.
func (o Outcome) Failed() bool {
	return o == Inconsistent || o == ThresholdFailed || o == Regression || o == Unproven
}

// Invalid reports whether the figures cannot be relied on. The commands then exit with 4.
func (o Outcome) Invalid() bool { return o == Incomplete || o == FellBehind || o == NothingSucceeded }

// ruling is an outcome with its reason, which is empty for Passed.
type ruling struct {
	outcome Outcome
	why     string
}

var passed = ruling{outcome: Passed}

// worst returns the first of the rulings that no other outranks.
func worst(rulings ...ruling) ruling {
	return slices.MinFunc(append(rulings, passed), func(a, b ruling) int {
		return slices.Index(ranking, a.outcome) - slices.Index(ranking, b.outcome)
	})
}

// in says which part of a document the ruling is of.
func (r ruling) in(format string, args ...any) ruling {
	if r.outcome != Passed {
		r.why = fmt.Sprintf(format, args...) + ": " + r.why
	}
	return r
}

// ruleOnRun leaves out the thresholds, which a comparison and a search use in ways of their own.
func ruleOnRun(run result.Run) ruling {
	warning, _ := run.WhyInvalid()
	abort := run.Aborted
	switch {
	case run.Status == result.Interrupted:
		return ruling{Interrupted, "the figures cover only the part that ran"}
	case run.Consistency.Violated() > 0:
		return ruling{Inconsistent, "the server broke the API's guarantees: " + listCounts(run.Consistency.Violations)}
	case run.HasWarning(result.WarnTwoLeaders):
		return ruling{Inconsistent, messageOf(run, result.WarnTwoLeaders)}
	// A late generator adds to every latency, so that only a stop on another limit is the target's doing.
	case abort != nil && (warning.Code != result.WarnFellBehind || measure.Find(abort.Metric).Percentile == 0):
		return ruling{ThresholdFailed, fmt.Sprintf("a threshold stopped the load after %s: %s", figure.Seconds(abort.AtSeconds), abort.Evidence)}
	case warning.Code == result.WarnFellBehind:
		return ruling{FellBehind, warning.Message}
	case warning.Code == result.WarnNothingSucceeded && run.Totals.Rejections.Total() > 0:
		return ruling{NothingSucceeded, warning.Message + "; the rejections were " + listCounts(run.Totals.Rejections)}
	case warning.Code == result.WarnNothingSucceeded:
		return ruling{NothingSucceeded, warning.Message}
	case warning.Code != "":
		return ruling{Incomplete, warning.Message}
	case run.Status != result.Complete:
		return ruling{Incomplete, "the figures cannot be relied on: see the warnings"}
	}
	return passed
}

// messageOf returns that of the run's first warning with any of the codes, or "".
func messageOf(run result.Run, codes ...string) string {
	if i := slices.IndexFunc(run.Warnings, func(w result.Warning) bool { return slices.Contains(codes, w.Code) }); i >= 0 {
		return run.Warnings[i].Message
	}
	return ""
}

// ruleOnWhole finds what keeps sound runs from adding up to a pass.
func (r *Result) ruleOnWhole() ruling {
	if last := r.Runs[len(r.Runs)-1]; last.Aborted == nil && last.HasWarning(result.WarnRunsMissing) {
		return ruling{Incomplete, messageOf(last, result.WarnRunsMissing)}
	}
	for _, run := range r.Runs {
		doubt := messageOf(run, result.WarnWritesIgnored, result.WarnObjectsVanished)
		switch {
		case run.Consistency == nil || run.Shard != nil:
		case doubt != "":
			return ruling{Unproven, "consistency could not be verified: " + doubt}
		case run.Consistency.Made() == 0:
			return ruling{Unproven, "consistency could not be verified: the load gave nothing to check; add writes and reads of one set, or a watch"}
		}
	}
	return passed
}

// listCounts names the three largest counts, as in "apf (97), quota (2)".
func listCounts[K ~string](counts map[K]int64) string {
	var parts []string
	for _, key := range figure.LargestFirst(counts) {
		parts = append(parts, fmt.Sprintf("%s (%d)", key, counts[key]))
	}
	return figure.Some(parts, 3)
}

func (r *Result) ruleOnRuns() ruling {
	whole := passed
	for i, run := range r.Runs {
		own := ruleOnRun(run)
		if len(r.Runs) > 1 {
			own = own.in("run %d", i+1)
		}
		whole = worst(whole, own)
	}
	return whole
}

func (r *Result) brokenChecks() []Check {
	return slices.DeleteFunc(slices.Clone(r.Thresholds), func(c Check) bool { return c.Passed })
}

func (r *Result) rule() ruling {
	if len(r.Runs) == 0 {
		return ruling{Incomplete, "the result holds no run"}
	}
	limits := passed
	if broken := r.brokenChecks(); len(broken) > 0 {
		names := fold.Map(broken, func(c Check) string { return c.Name })
		why := fmt.Sprintf("%d of %s did not hold: %s", len(broken), figure.Counted(len(r.Thresholds), "threshold"), figure.Some(names, 1))
		if broken[0].failsOnLosses() {
			why += ", since " + broken[0].Note
		}
		limits = ruling{ThresholdFailed, why}
	}
	return worst(r.ruleOnRuns(), limits, r.ruleOnWhole())
}

func (c *Comparison) rule() ruling {
	sides := worst(c.Base.Result.ruleOnRuns().in("the base"), c.Candidate.Result.ruleOnRuns().in("the candidate"))
	unjudged := slices.IndexFunc(c.Warnings, func(w result.Warning) bool { return w.Code == warnNotJudged })
	switch {
	case sides.outcome != Passed:
		return sides
	case unjudged >= 0:
		return ruling{Incomplete, "there is no verdict: " + c.Warnings[unjudged].Message}
	case c.Verdict == Regressed:
		return ruling{Regression, "the candidate regressed in " + nameRegressed(c.Gates)}
	case c.leaning() != "":
		return ruling{Unproven, "the runs lean to a large regression in " + c.leaning()}
	case c.Strict && c.Verdict != WithinTolerance:
		return ruling{Unproven, "the candidate was not shown to be within tolerance, which --strict asks for"}
	}
	return passed
}

// nameRegressed names the first few gates that regressed.
func nameRegressed(gates []Gate) string {
	regressed := slices.DeleteFunc(slices.Clone(gates), func(g Gate) bool { return g.Verdict != Regressed })
	return figure.Some(fold.Map(regressed, Gate.Name), 3)
}

func (t *Trend) rule() ruling {
	newest := t.Newest.ruleOnRuns().in("the newest result")
	if t.Verdict != Regressed {
		return newest
	}
	return worst(newest, ruling{Regression, "the newest result regressed in " + nameRegressed(fold.Map(t.Gates, func(g TrendGate) Gate { return g.Gate }))})
}

// alarm is the ruling on the first step that was unsafe to go on from: its server was inconsistent, or a threshold stopped its load.
func (s *Search) alarm() ruling {
	for i, step := range s.Steps {
		if r := step.Result.ruleOnRuns(); r.outcome.Failed() {
			return r.in("step %d", i+1)
		}
	}
	return passed
}

func (s *Search) rule() ruling {
	switch alarm := s.alarm(); {
	case s.Interrupted || len(s.Steps) == 0:
		return ruling{Interrupted, "the search stopped early"}
	case alarm.outcome != Passed || s.Best >= 0:
		return alarm
	}
	none := ruling{ThresholdFailed, "no load held"}
	return worst(none, s.Steps[len(s.Steps)-1].Result.ruleOnRuns().in("%s", none.why))
}

func (s *Sweep) rule() ruling {
	if s.Interrupted {
		return ruling{Interrupted, "the sweep stopped early, with " + figure.Counted(len(s.Points), "point")}
	}
	whole, alike := passed, map[Outcome]int{}
	for _, point := range s.Points {
		own := point.Result.rule().in("at %s", s.Label(point))
		whole = worst(whole, own)
		alike[own.outcome]++
	}
	if whole.outcome == ThresholdFailed {
		whole.why = fmt.Sprintf("a threshold failed at %d of %s", alike[ThresholdFailed], figure.Counted(len(s.Points), "point"))
	}
	return whole
}

// Outcome sums up all the runs, and the thresholds.
func (r *Result) Outcome() Outcome { return r.rule().outcome }

// Outcome is that of the verdict, unless a side's runs outrank it.
func (c *Comparison) Outcome() Outcome { return c.rule().outcome }

// Outcome is Passed if a load held. Steps that fail are how a search finds its answer.
func (s *Search) Outcome() Outcome { return s.rule().outcome }

// Outcome is that of the point that fared worst.
func (s *Sweep) Outcome() Outcome { return s.rule().outcome }

// Outcome is that of the verdict, unless the newest result's runs outrank it.
func (t *Trend) Outcome() Outcome { return t.rule().outcome }

// Why returns the reason for doc's outcome, as a sentence in the style of an error's. It is empty for Passed.
func Why(doc Document) string { return doc.rule().why }

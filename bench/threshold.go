package bench

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// checkLimit judges a limit on each of the selections that its threshold covers, and returns the worst.
func checkLimit(t profiles.Threshold, l profiles.Limit, covered []measure.Selection) Check {
	relation := " <= "
	if l.AtLeast {
		relation = " >= "
	}
	blank := Check{Name: string(l.Metric) + relation + l.Text + narrowing(t), Metric: string(l.Metric), Timing: t.Timing, Unit: l.Unit, Limit: l.Value}
	if len(covered) == 0 {
		return blank.with(l, measure.Reading{})
	}
	metric := measure.Find(l.Metric)
	return slices.MaxFunc(fold.Map(covered, func(s measure.Selection) Check {
		c := blank.with(l, metric.Against(s, l.Value))
		if t.Upstream && !c.Passed {
			c.Note = strings.TrimSuffix("the worst is "+s.Words()+"; "+c.Note, "; ")
		}
		return c
	}), compareChecks)
}

func (c Check) with(l profiles.Limit, r measure.Reading) Check {
	c.Observed, c.Samples, c.Unbounded = r.Value, r.Samples, r.Unbounded
	within := r.Value <= l.Value
	if l.AtLeast {
		within = r.Value >= l.Value
	}
	switch {
	case r.Samples == 0:
		c.Note = cmp.Or(r.Note, "no sample matches it")
	case r.Unbounded || r.Broken || !within:
		c.Note = r.Note
	default:
		c.Passed = true
	}
	return c
}

// excess is how far the figure lies on the wrong side of the limit.
func (c Check) excess() float64 {
	if measure.Find(c.Metric).HigherIsBetter {
		return c.Limit - c.Observed
	}
	return c.Observed - c.Limit
}

// failsOnLosses reports whether a check fails although its figure is inside the limit.
func (c Check) failsOnLosses() bool {
	return c.Samples > 0 && c.Note != "" && !c.Unbounded && c.excess() <= 0
}

// compareChecks puts the worse of two outcomes of one limit last.
func compareChecks(a, b Check) int {
	gravity := func(c Check) int {
		switch {
		case c.Passed:
			return 0
		case c.Samples == 0:
			return 3
		case c.Unbounded:
			return 2
		}
		return 1
	}
	return cmp.Or(gravity(a)-gravity(b), cmp.Compare(a.excess(), b.excess()))
}

// checkRun returns one Check for each limit of each threshold.
func checkRun(profile *profiles.Profile, run result.Run) []Check {
	checks := []Check{}
	for i, t := range profile.Spec.Thresholds {
		covered := measure.Covered(profile, &run, t)
		for _, l := range t.Limits() {
			c := checkLimit(t, l, covered)
			if stop := run.Aborted; stop != nil && stop.Threshold == i && stop.Metric == c.Metric {
				c.Passed, c.Note = false, "it stopped the load: "+stop.Evidence
			}
			checks = append(checks, c)
		}
	}
	return checks
}

// worstChecks keeps, of each limit, the outcome that is worse. It leaves its arguments as they are.
func worstChecks(a, b []Check) []Check {
	worst := slices.Clone(a)
	for i := range worst {
		if compareChecks(b[i], a[i]) > 0 {
			worst[i] = b[i]
		}
	}
	return worst
}

// checkRuns returns one Check for each limit, on the run in which it fared worst. There must be a run.
func checkRuns(profile *profiles.Profile, runs []result.Run) []Check {
	checks := checkRun(profile, runs[0])
	for _, run := range runs[1:] {
		checks = worstChecks(checks, checkRun(profile, run))
	}
	return checks
}

func narrowing(t profiles.Threshold) string {
	var parts []string
	for _, by := range [][2]string{
		{"clients", t.Clients}, {"verb", string(t.Verb)}, {"class", string(t.Class)}, {"stage", t.Stage}, {"objects", t.Objects}, {"timing", t.Timing},
		{"after", t.After},
	} {
		if by[1] != "" {
			parts = append(parts, by[0]+" "+by[1])
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

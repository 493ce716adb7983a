package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Pool joins results of one set-up into one side of a comparison. Each result's
// label, such as its file, names it in an error.
func Pool(label string, parts ...Side) (Side, error) {
	if len(parts) == 0 {
		return Side{}, fmt.Errorf("%s holds no result", label)
	}
	first := parts[0]
	pooled := *first.Result
	pooled.Runs, pooled.Labels, pooled.Target = nil, sharedLabels(parts), mergeTargets(pooled.Target, parts)
	pooled.Tool.Version = distinct(parts, func(r *Result) string { return r.Tool.Version })
	source := runSources{}
	for _, part := range parts {
		if err := checkSide(part); err != nil {
			return Side{}, err
		}
		if difference := setupDifference(first.Result, part.Result); difference != "" {
			return Side{}, fmt.Errorf("%s and %s cannot be pooled: %s; each side must repeat one set-up", first.Label, part.Label, difference)
		}
		if err := source.add(part); err != nil {
			return Side{}, err
		}
		if part.Result.Host != first.Result.Host {
			pooled.Host.Name = severalHosts
		}
		pooled.Runs = append(pooled.Runs, part.Result.Runs...)
	}
	pooled.Thresholds = checkRuns(&pooled.Profile, pooled.Runs)
	return Side{Label: label, Result: &pooled}, nil
}

const severalHosts = "(several)"

// runSources holds the label of the result that each run came from, by the run's ID.
type runSources map[string]string

func (s runSources) add(part Side) error {
	for _, run := range part.Result.Runs {
		if other, repeated := s[run.ID]; repeated {
			return fmt.Errorf("the run %s is in both %s and %s; counting it twice would overstate the evidence", run.ID, other, part.Label)
		}
		s[run.ID] = part.Label
	}
	return nil
}

func sharedLabels(parts []Side) map[string]string {
	return fold.Shared(fold.Map(parts, func(part Side) map[string]string { return part.Result.Labels }))
}

// Compare judges saved results. It refuses sides that did not run the same load
// on the same kind of target; the clients' QPS and burst may differ.
func Compare(base, candidate Side, rule Rule) (*Comparison, error) {
	if difference := workDifference(base.Result, candidate.Result, true); difference != "" {
		return nil, fmt.Errorf("%s and %s cannot be compared: %s; run the same profile, with the same flags, on both", base.Label, candidate.Label, difference)
	}
	return CompareSetups(base, candidate, nil, rule)
}

// CompareSetups is Compare for sides that were made to differ, in any way. pairing is nil unless their runs were made in pairs.
func CompareSetups(base, candidate Side, pairing *Pairing, rule Rule) (*Comparison, error) {
	if err := cmp.Or(checkSide(base), checkSide(candidate)); err != nil {
		return nil, err
	}
	c, a, b := newComparison(base, candidate, rule), base.Result, candidate.Result
	shared := ShareAProcess(a, b)
	if shared {
		a, b, c.Warnings = a.withoutMemory(), b.withoutMemory(), append(c.Warnings, sharedMemory)
	}
	gates, verdict, err := rule.judge(a, b, pairing)
	switch {
	case err != nil && shared && !slices.Contains(rule.Gates, allGates):
		return nil, fmt.Errorf("%w (%s)", err, sharedMemory.Message)
	case err != nil:
		return nil, err
	}
	c.Gates, c.Verdict, c.Pairing = gates, verdict, pairing
	c.warnOfEarlierMemory()
	return c, nil
}

// warnOfEarlierMemory says when most of a change in memory was there before the load. A server keeps what earlier loads took.
func (c *Comparison) warnOfEarlierMemory() {
	for _, g := range c.Gates {
		metric := measure.Find(g.Metric)
		if metric.Role != measure.Cost || g.Verdict != Regressed && !g.Improved {
			continue
		}
		atStart := func(side Side) float64 { return metric.Read(measure.Whole(&side.Result.Runs[0])).AtStart }
		if a, b := atStart(c.Base), atStart(c.Candidate); a > 0 && b > 0 && (b-a)/(g.Candidate-g.Base) > 0.5 {
			c.Warnings = append(c.Warnings, result.Warning{Code: "memory-differed", Message: fmt.Sprintf(
				"the servers already used %s and %s when their first runs began, so the change in %s may come from earlier loads or other users",
				g.Unit.Format(a), g.Unit.Format(b), metric.Heading)})
		}
	}
}

const warnNotJudged = "not-judged"

// Unjudged keeps two sides that cannot be judged, with the reason, so that their runs are not lost.
func Unjudged(base, candidate Side, rule Rule, reason error) *Comparison {
	c := newComparison(base, candidate, rule)
	c.Warnings = append(c.Warnings, result.Warning{Code: warnNotJudged, Message: reason.Error()})
	return c
}

// Failed reports whether the comparison should fail a build.
func (c *Comparison) Failed() bool {
	return c.Outcome().Failed() || c.Strict && c.Verdict != WithinTolerance
}

func newComparison(base, candidate Side, rule Rule) *Comparison {
	c := &Comparison{
		APIVersion: profiles.APIVersion, Kind: comparisonKind, Verdict: NoVerdict, Strict: rule.Strict, Alpha: alpha,
		Gates: []Gate{}, Warnings: []result.Warning{}, Base: base, Candidate: candidate,
	}
	warn := func(code, format string, args ...any) {
		c.Warnings = append(c.Warnings, result.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	a, b := base.Result, candidate.Result
	c.Base.Name, c.Candidate.Name = distinguish(a, b)
	if a.Host != b.Host || a.Host.Name == severalHosts {
		warn("hosts-differ", "the runs were made on different hosts (%s and %s), and no test repairs drift between machines", a.Host.describe(), b.Host.describe())
	}
	if len(a.Runs) > 0 && len(b.Runs) > 0 && a.Runs[0].Transport != b.Runs[0].Transport && a.Tool == b.Tool {
		warn("transports-differ", "the load was sent with the transports %s and %s, whose own time differs", a.Runs[0].Transport, b.Runs[0].Transport)
	}
	if a.Tool != b.Tool {
		warn("tools-differ", "the runs were measured by cpload %s and %s", a.Tool.Version, b.Tool.Version)
	}
	if a.Target.Kind != b.Target.Kind {
		warn("targets-differ", "one side is the bundled core, whose figures do not describe Kubernetes")
	}
	if difference := loadDifference(a.Profile, b.Profile, false); difference != "" {
		warn("profiles-differ", "%s", difference)
	}
	if slices.ContainsFunc(a.Runs, func(run result.Run) bool {
		return slices.ContainsFunc(b.Runs, func(other result.Run) bool { return other.ID == run.ID })
	}) {
		warn("shared-runs", "some runs are on both sides, which hides any difference")
	}
	return c
}

func (h Host) describe() string {
	return fmt.Sprintf("%s, %s/%s, %d CPUs", h.Name, h.OS, h.Arch, h.CPUs)
}

func checkWhole(side Side) error {
	if len(side.Result.Runs) == 0 {
		return fmt.Errorf("%s holds no run", side.Label)
	}
	if side.Result.isShard() {
		return fmt.Errorf("%s is one shard of a run; merge them all first", side.Label)
	}
	return nil
}

func checkSide(side Side) error {
	if err := checkWhole(side); err != nil {
		return err
	}
	for i, run := range side.Result.Runs {
		if run.Status != result.Complete {
			return fmt.Errorf("run %d of %s is %s (%s), so it cannot be judged; run it again", i+1, side.Label, run.Status, ruleOnRun(run).why)
		}
	}
	return nil
}

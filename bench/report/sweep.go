package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

func sweepPage(s *bench.Sweep) *page.Page {
	parts := fold.Map(s.Points, func(point bench.Point) bench.Side { return bench.Side{Label: s.Label(point), Result: point.Result} })
	p := newPage("sweep", sweepVerdict(s), fold.Map(parts, func(part bench.Side) *bench.Result { return part.Result })...)
	p.Field("Varied", plain.Of(join(", ", s.Flags...)))
	p.Add(points(s), spectra("", parts), warnings(warningsAcross(parts...)))
	for _, part := range parts {
		if runs := part.Result.Runs; len(runs) > 0 {
			p.Add(timeline(part.Label+when(len(runs) > 1, ", first run"), runs[0], page.Appendix))
		}
	}
	return p
}

func points(s *bench.Sweep) page.Section {
	t := page.NewTable(page.Names(s.Flags...), page.Figures("offered", "achieved", "p50", "p99", "throttle p99", "not ok", "rejected"), page.Names("thresholds"))
	var broken []string
	for _, point := range s.Points {
		all := result.Pool(point.Result.Runs...)
		sum, l := all.Totals, all.Totals.Latency
		t.Add(cells(point.Values...), cells(offered(sum, all.MeasuredSeconds), achieved(sum, all.MeasuredSeconds), reading(l.Total, l.Total.P50Ms)), []cell{
			strong.Of(reading(l.Total, l.Total.P99Ms)), plain.Of(reading(l.Throttle, l.Throttle.P99Ms)),
			bad.Unless0(sum.Failed + sum.Unsent), caution.Unless0(sum.Rejections.Total()), pointOutcome(point.Result),
		})
		for _, c := range point.Result.Thresholds {
			broken = append(broken, when(!c.Passed, []string{c.Name})...)
		}
	}
	notes := fold.Map(fold.By(broken, func(name string) string { return name }), func(same []string) cell {
		return plain.Of(same[0] + " failed at " + figure.Counted(len(same), "point") + ".")
	})
	return page.Section{Title: "Points", Aside: "throttle is the wait behind the client's own qps limit", Table: t, Notes: notes}
}

func pointOutcome(r *bench.Result) cell {
	if r.Outcome() == bench.ThresholdFailed {
		return bad.Of("FAIL")
	}
	return verdictOf(r, page.Verdict{Word: cmp.Or(when(len(r.Thresholds) > 0, good.Of("pass")), faint.Of("none"))}).Word
}

// keptUp reports whether every run achieved 95% of what it offered. Thresholds alone can hold while a backlog grows.
func keptUp(r *bench.Result) bool {
	return !slices.ContainsFunc(r.Runs, func(run result.Run) bool {
		return 20*(run.Totals.Succeeded-run.Totals.SucceededLate) < 19*run.Totals.Offered
	})
}

func sweepVerdict(s *bench.Sweep) page.Verdict {
	passed := nothingJudged
	if slices.ContainsFunc(s.Points, func(p bench.Point) bool { return len(p.Result.Thresholds) > 0 }) {
		passed = page.Verdict{Word: good.Of("PASSED"), Text: fmt.Sprintf("Every threshold held at %d of %s.", len(s.Points), figure.Counted(len(s.Points), "point"))}
	}
	v := verdictOf(s, passed)
	first := slices.IndexFunc(s.Points, func(p bench.Point) bool {
		return p.Result.Outcome() == bench.Passed && len(p.Result.Thresholds) > 0 && keptUp(p.Result)
	})
	if first >= 0 && s.Outcome() == bench.ThresholdFailed {
		v.Text += " The first to pass and keep up with its load is " + s.Label(s.Points[first]) + "."
	}
	return v
}

package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/styled"
	"github.com/cpload/kubectl-cpload/load/result"
)

// footprints has a row for each run that had a subject. Several sides are told apart by their labels.
func footprints(sides ...bench.Side) page.Section {
	metrics := slices.DeleteFunc(slices.Clone(measure.Catalogue), func(m measure.Metric) bool { return !m.OfSubject })
	t := page.NewTable(page.Names("set-up", "program"), page.Figures("objects"),
		page.Figures(fold.Map(metrics, func(m measure.Metric) string { return m.Heading })...))
	var notes []cell
	for _, side := range sides {
		notes = append(notes, lateWork(side)...)
		for _, run := range side.Result.Runs {
			if run.Subject == nil {
				continue
			}
			t.Add(cells(side.Label, run.Subject.Program, figure.Count(run.Subject.Objects)), fold.Map(metrics, func(m measure.Metric) cell {
				switch r := m.Against(measure.Whole(&run), math.Inf(1)); {
				case r.Samples == 0:
					return plain.Of(unmeasured)
				case r.Unbounded:
					return caution.Of(">" + m.Unit.Format(r.Value))
				default:
					return plain.Of(m.Unit.Format(r.Value))
				}
			}))
		}
	}
	t.Drop("set-up", len(sides) == 1)
	return page.Section{Title: "Subject", Aside: "in each run; calls leave out watches and leader election", Table: t, Notes: notes}
}

// lateWork explains a subject that worked at a flat rate until long after the load, which may be too short to show a growing backlog.
func lateWork(side bench.Side) []cell {
	const leastLateSeconds = 5
	for _, run := range side.Result.Runs {
		if s := run.Subject; s != nil && s.FlatCallsPerSecond != nil && s.LoadSeconds > run.MeasuredSeconds+leastLateSeconds {
			late := "the work went on for " + figure.Seconds(s.LoadSeconds-run.MeasuredSeconds) + " after the load"
			return []cell{caution.Of(styled.Sentence(join(": ", side.Label, late)) + s.Pace())}
		}
	}
	return nil
}

func subjectCalls(s *result.Subject) page.Section {
	if s == nil {
		return page.Section{}
	}
	phases := []result.SubjectPhase{result.PhaseStartUp, result.PhaseUnmeasured, result.PhaseLoad, result.PhaseIdle, result.PhaseCleanUp}
	t := page.NewTable(page.Names("verb", "resource"), page.Figures("start-up", "unmeasured", "load", "idle", "clean-up", "per object", "unchanged", "bytes"),
		page.Names("not ok"))
	count := func(calls []result.SubjectCall, phase result.SubjectPhase) int64 {
		return result.AddCalls(slices.DeleteFunc(slices.Clone(calls), func(c result.SubjectCall) bool { return c.Phase != phase })).Count
	}
	rows := result.ByRequest(slices.DeleteFunc(slices.Clone(s.Calls), func(c result.SubjectCall) bool { return c.Verb == "watch" && c.Code == 200 }))
	slices.SortStableFunc(rows, func(a, b []result.SubjectCall) int {
		return cmp.Compare(count(b, result.PhaseLoad), count(a, result.PhaseLoad))
	})
	for _, same := range rows {
		sum, underLoad := result.AddCalls(same), count(same, result.PhaseLoad)
		perObject := when(s.Objects > 0 && underLoad > 0 && sum.IsWork(), figure.Number.Format(float64(underLoad)/float64(max(s.Objects, 1))))
		t.Add(cells(sum.Verb, sum.Resource), fold.Map(phases, func(p result.SubjectPhase) cell { return plain.Of(figure.Count(count(same, p))) }),
			[]cell{strong.Of(perObject), caution.Unless0(sum.Unchanged), plain.Of(figure.Size(sum.Bytes)), caution.Of(refusals(same))})
	}
	t.Drop("unmeasured", count(s.Calls, result.PhaseUnmeasured) == 0)
	t.Drop("clean-up", count(s.Calls, result.PhaseCleanUp) == 0)
	return page.Section{Title: "The subject's calls", Table: t}
}

// refusals reads like "409: 12, 404: 1".
func refusals(calls []result.SubjectCall) string {
	codes := map[int]int64{}
	for _, c := range calls {
		if c.Code == 0 || c.Code >= 400 {
			codes[c.Code] += c.Count
		}
	}
	return join(", ", fold.Map(figure.LargestFirst(codes), func(code int) string {
		return cmp.Or(when(code == 0, "no answer"), strconv.Itoa(code)) + ": " + figure.Count(codes[code])
	})...)
}

func subjectWatches(s *result.Subject) page.Section {
	if s == nil {
		return page.Section{}
	}
	t := page.NewTable(page.Names("resource", "scope"), page.Figures("opened", "bytes"))
	for _, w := range s.Watches {
		scope := join(", ", cmp.Or(when(w.AllNamespaces, "cluster"), "namespace"), when(w.Selects != "", "with a selector"), when(w.MetadataOnly, "metadata only"))
		t.Add(cells(w.Resource, scope, figure.Count(w.Opened), figure.Size(w.Bytes)))
	}
	return page.Section{Title: "The subject's watches", Rank: page.Detail, Table: t}
}

// othersRequests stands in for a subject's calls where a run awaits a controller that it did not start.
func othersRequests(runs []result.Run) page.Section {
	const mostRows = 10
	if len(runs) == 0 || runs[0].Subject != nil || len(runs[0].Lifecycle) == 0 || runs[0].Shard != nil {
		return page.Section{}
	}
	t := page.NewTable(page.Names("verb", "resource"), page.Figures("about"))
	others := runs[0].OthersRequests()
	for _, requests := range others[:min(len(others), mostRows)] {
		t.Add(cells(requests.Verb, requests.Resource, figure.Count(requests.Count)))
	}
	aside := "what the server counted beyond ours" + when(len(runs) > 1, " in the first run") + ": everyone's, not only your controller's"
	return page.Section{Title: "Other requests", Aside: aside, Rank: page.Detail, Table: t}
}

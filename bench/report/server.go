package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

func meanTime(t result.ServerTiming) string { return figure.Millis(t.MeanMs) }

func headings(columns []page.Column) []string {
	return fold.Map(columns, func(c page.Column) string { return c.Heading })
}

var costColumns = page.Figures("CPUs", "CPU/request", "memory", "at peak")

// costCells has the memory at the start or, from a result that lacks that, at the end.
func costCells(s result.ServerStage) []cell {
	return append(cells(
		known(s.CPUSeconds, func(used float64) string {
			return cmp.Or(when(s.Seconds > 0, figure.ThreeDigits(used/s.Seconds)), unmeasured)
		}),
		known(s.CPUSecondsPerRequest, func(each float64) string { return figure.Millis(1000 * each) }),
		known(cmp.Or(s.StartMemoryBytes, s.MemoryBytes), figure.Size),
	), strong.Of(known(s.PeakMemoryBytes, figure.Size)))
}

// byStageAndReplica pools the runs.
func byStageAndReplica(runs []result.Run) []result.ServerStage {
	return fold.Map(fold.By(measure.Servers(runs...), func(s result.ServerStage) [2]string { return [2]string{s.Stage, s.Endpoint} }),
		func(same []result.ServerStage) result.ServerStage { return result.MergeServers(same...) })
}

func server(all *result.Run, runs []result.Run) page.Section {
	details := page.Figures("etcd", "slowest webhook", "closed watches", "database")
	t := page.NewTable(page.Names("stage", "endpoint"), costColumns, details)
	for _, s := range byStageAndReplica(runs) {
		// A write waits for all its webhooks, so the slowest says more than their mean.
		var slowest *result.ServerTiming
		for _, hook := range s.Webhooks {
			if slowest == nil || hook.MeanMs > slowest.MeanMs {
				slowest = &hook
			}
		}
		t.Add(cells(s.Stage, host(s.Endpoint)), costCells(s),
			cells(known(s.Etcd, meanTime), known(slowest, meanTime), known(s.TerminatedWatchers, figure.Count), known(s.DatabaseBytes, figure.Size))).
			Notes = []string{when(slowest != nil, "the slowest webhook is "+cmp.Or(slowest, new(result.ServerTiming)).Name)}
	}
	t.DropEmpty(slices.Concat([]string{"endpoint"}, headings(costColumns), headings(details))...)
	if len(t.Columns) == 1 { // it has only the stages' names
		return page.Section{}
	}
	whole := result.MergeServers(measure.Servers(runs...)...)
	s := page.Section{Title: "Server", Aside: "its own metrics, of all its users; times are means", Rank: page.Detail, Table: t}
	if scrapes, ms := scrapeCost(whole); scrapes > 0 {
		s.Aside += fmt.Sprintf("; %s cost it up to %s", figure.Counted(scrapes, "scrape"), figure.Millis(ms))
	}
	if len(whole.Objective) > 0 && !slices.ContainsFunc(whole.Objective, missed) {
		note := plain.Of("Upstream's objective held, with a p99 of ")
		if slices.ContainsFunc(whole.Objective, func(o result.ServerObjective) bool {
			ours := ourTimes(all, o.Kind).Worst(measure.P99)
			return ours.Unbounded || ours.Value > o.LimitMs
		}) {
			note = caution.Of("Upstream's objective held only by the server's own timing, which leaves out stalls, queues and the network. Its p99 was ")
		}
		note.Raw += join(", ", fold.Map(whole.Objective, func(o result.ServerObjective) string {
			ours := ourTimes(all, o.Kind)
			return serversP99(o) + " for " + o.Kind + when(ours.Expected() > 0, " (ours "+percentile(ours, measure.P99)+")")
		})...) + "."
		s.Notes = []cell{note}
	}
	return s
}

// scrapeCost counts once a scrape that ends one stage and begins the next.
func scrapeCost(s result.ServerStage) (scrapes int, ms float64) {
	for _, same := range fold.By(s.Samples, func(sample result.ServerSample) [2]float64 { return [2]float64{sample.AtSeconds, sample.ScrapeMs} }) {
		scrapes, ms = scrapes+1, ms+same[0].ScrapeMs
	}
	return scrapes, ms
}

func missed(o result.ServerObjective) bool { return o.Worst().Missed() }

func serversP99(o result.ServerObjective) string {
	ms := o.Worst().P99AtMostMs
	return cmp.Or(when(ms > 0, "≤"+millisTick(ms)), unmeasured)
}

func ourTimes(all *result.Run, kind string) measure.Waits {
	var own []result.Stats
	for _, s := range all.Series {
		if kind == string(s.Class) || kind == string(s.Verb) {
			s.Latency = result.Latency{Total: s.Latency.Total, Rejected: s.Latency.Rejected}
			own = append(own, s.Stats)
		}
	}
	return measure.OfRequests(result.MergeStats(own...))
}

// objective is in plain sight only if it was missed.
func objective(all *result.Run, runs []result.Run) page.Section {
	s := page.Section{
		Title: "Upstream's objective", Aside: "the server's p99 covers all users, without queues, webhooks or network", Rank: page.Appendix,
		Table: page.NewTable(page.Names("", "requests"), page.Figures("limit", "over it", "of", "server's p99", "our p99")),
	}
	for _, o := range result.MergeServers(measure.Servers(runs...)...).Objective {
		outcome := good.Of("met")
		if missed(o) {
			outcome, s.Rank = bad.Of("missed"), page.Detail
		}
		worst := o.Worst()
		s.Table.Add([]cell{outcome}, cells(o.Kind+when(len(o.Calls) > 0, ", at worst "+worst.Name), millisTick(o.LimitMs),
			figure.Count(worst.Over), figure.Count(worst.Count), serversP99(o), percentile(ourTimes(all, o.Kind), measure.P99)))
	}
	return s
}

func waitMs(level result.ServerLevel) float64 {
	return cmp.Or(level.Wait, new(result.ServerTiming)).MeanMs
}

// longestWait returns the zero level if none of them has a wait.
func longestWait(levels []result.ServerLevel) (longest result.ServerLevel) {
	for _, level := range levels {
		if level.Wait != nil && waitMs(level) >= waitMs(longest) {
			longest = level
		}
	}
	return longest
}

// priorityLevels is in plain sight only if a level refused requests or kept them waiting.
func priorityLevels(runs []result.Run) page.Section {
	const noticeableMs = 10
	s := page.Section{
		Title: "Priority levels", Aside: "as the server counts them, for all its users", Rank: page.Appendix,
		Table: page.NewTable(page.Names("stage", "endpoint", "level"), page.Figures("served", "APF wait", "429s", "peak seats", "seat limit")),
	}
	for _, stage := range byStageAndReplica(runs) {
		peaks := map[string]int64{}
		for _, sample := range stage.Samples {
			for _, level := range sample.Levels {
				peaks[level.Name] = max(peaks[level.Name], level.SeatsInUse)
			}
		}
		for _, level := range stage.PriorityLevels {
			var refused int64
			for _, n := range level.Rejected {
				refused += n
			}
			if refused > 0 || waitMs(level) >= noticeableMs {
				s.Rank = page.Detail
			}
			peak, sampled := peaks[level.Name]
			s.Table.Add(cells(stage.Stage, host(stage.Endpoint), level.Name, known(level.Wait, func(t result.ServerTiming) string { return figure.Count(t.Count) }), known(level.Wait, meanTime)),
				[]cell{caution.Unless0(refused)}, cells(known(when(sampled, &peak), figure.Count), known(level.SeatLimit, figure.Count)))
		}
	}
	s.Table.DropEmpty("endpoint", "peak seats", "seat limit")
	return s
}

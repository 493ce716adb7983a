package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

func resultPage(r *bench.Result) *page.Page {
	all := result.Pool(r.Runs...)
	p := newPage("run", resultVerdict(r, all), bench.Side{Result: r})
	p.Subtitle, p.Tiles = join(" · ", p.Subtitle, "measured: "+measuredTime(r)), headline(all)
	p.Field("Measured", plain.Of(measuredTime(r)+when(all.Transport != "", ", with the "+string(all.Transport)+" transport")))
	if len(r.Runs) > 0 && r.Runs[0].Shard != nil {
		shard := r.Runs[0].Shard
		p.Field("Shard", caution.Of(fmt.Sprintf("%d/%d: only a part of the load; merge the shards to judge it", shard.Index, shard.Count)))
	}
	p.Add(violations("", all), diagnosis(r.Runs), warnings(all.Warnings), thresholds("", r.Thresholds),
		againstSource(r, all),
		requests(all), latency(all), lifecycles(all, r.Runs), keepingUp(all, r.Runs), stragglers(all), endpoints(all), consistency(all), behaviours(all))
	p.Add(footprints(bench.Side{Result: r}), subjectCalls(all.Subject), subjectWatches(all.Subject), othersRequests(r.Runs))
	for i, run := range r.Runs {
		p.Add(timeline(when(len(r.Runs) > 1, fmt.Sprintf("run %d of %d", i+1, len(r.Runs))), run, when(i > 0, page.Appendix)))
	}
	// A quick question is answered by the above, and by whatever went wrong.
	aside := func(s page.Section) page.Section {
		s.Rank = cmp.Or(when(r.Quick, page.Appendix), s.Rank)
		return s
	}
	p.Short = r.Quick
	p.Add(stages(all), eachSeries(all), when(len(r.Runs) > 1, eachRun(page.Detail, bench.Side{Result: r})), workers(r.Runs), events(r.Runs),
		aside(timeSpent(all.Totals.Latency)), rejections("", all), unsent(all.Totals), aside(flowControl(all, r.Runs)), watches(all),
		aside(server(all, r.Runs)), aside(priorityLevels(r.Runs)), aside(objective(all, r.Runs)), upkeep(all))
	return p
}

func measuredTime(r *bench.Result) string {
	var seconds float64
	for _, run := range r.Runs {
		seconds += run.MeasuredSeconds
	}
	text := cmp.Or(when(seconds > 0, figure.Seconds(seconds)), "nothing") + when(len(r.Runs) > 1, fmt.Sprintf(" in %d runs, pooled", len(r.Runs)))
	if len(r.Runs) > 0 && !r.Runs[0].StartedAt.IsZero() {
		text += ", from " + r.Runs[0].StartedAt.UTC().Format("2006-01-02 15:04:05 UTC")
	}
	return text
}

func headline(all *result.Run) (tiles []page.Tile) {
	add := func(label string, value cell, detail string) {
		tiles = append(tiles, page.Tile{Label: label, Value: value, Detail: detail})
	}
	if t, times := all.Totals, measure.OfRequests(all.Totals); t.Offered > 0 {
		lost, rejected := t.Failed+t.Unsent, t.Rejections.Total()
		add("Achieved", plain.Of(achieved(t, all.MeasuredSeconds)), "of "+offered(t, all.MeasuredSeconds)+" offered")
		add("Latency p50", plain.Of(percentile(times, measure.P50)), "mean "+mean(t.Latency.Total))
		add("Latency p99", plain.Of(percentile(times, measure.P99)), "max "+percentile(times, measure.Max))
		add("Failed or unsent", when(lost > 0, bad).Of(figure.Share(lost, t.Offered)), figure.Count(lost)+" of "+figure.Counted(t.Offered, "request"))
		add("Rejected", when(rejected > 0, caution).Of(figure.Share(rejected, t.Attempts)), figure.Count(rejected)+" of "+figure.Counted(t.Attempts, "attempt"))
	}
	if w := result.MergeWatches(all.Watches...); w.Lag.Count > 0 {
		add("Watch lag p99", when(w.Missed > 0, bad).Of(percentile(measure.OfWatches(w), measure.P99)), when(missesKnown(w), figure.Counted(w.Missed, "event")+" missed"))
	}
	if l, found := slowestAwait(all); found {
		add("Time to "+l.Name+" p99", when(l.Unfinished > 0, bad).Of(percentile(measure.OfLifecycle(l), measure.P99)), figure.Count(l.Unfinished)+" never got there")
	}
	return tiles
}

func timeline(aside string, run result.Run, rank page.Rank) page.Section {
	return page.Section{Title: "Over time", Aside: aside, Rank: rank, Charts: func() []chart.Drawing { return append(overTime(run), serverOverTime(run)...) }}
}

// eachRun has a column for the sides' labels if there are several.
func eachRun(rank page.Rank, sides ...bench.Side) page.Section {
	t := page.NewTable(page.Names("side"), page.Figures("run"), page.Names("id", "status"), paceColumns)
	for _, side := range sides {
		for i, run := range side.Result.Runs {
			t.Add(cells(side.Label, strconv.Itoa(i+1), run.ID), []cell{statusCell(run.Status)}, pace(run.Totals, run.MeasuredSeconds))
		}
	}
	t.Drop("side", len(sides) == 1)
	return page.Section{Title: "Runs", Rank: rank, Table: t}
}

func workers(runs []result.Run) page.Section {
	t := page.NewTable(page.Figures("worker"), page.Names("status"), page.Figures("offered", "attempts", "lateness p99", "CPU", "of CPUs"))
	for _, run := range runs {
		for _, w := range run.Workers {
			health := cells(figure.Count(w.Offered), figure.Count(w.Attempts), figure.Millis(w.ScheduleP99Ms), figure.Millis(1000*w.CPUSeconds), strconv.Itoa(w.CPUs))
			if w.Status == result.Lost {
				health = slices.Repeat(cells(unmeasured), len(health))
			}
			t.Add([]cell{plain.Of(strconv.Itoa(w.Index)), statusCell(w.Status)}, health)
		}
	}
	return page.Section{Title: "Workers", Aside: "lateness is the generator's own", Rank: page.Detail, Table: t}
}

func endpoints(all *result.Run) page.Section {
	t := page.NewTable(page.Names("endpoint"), page.Figures("requests", "rejected"), paceColumns)
	for _, e := range all.Endpoints {
		t.Add(cells(host(e.URL), figure.Count(e.Offered)), []cell{caution.Unless0(e.Rejections.Total())}, pace(e.Stats, all.MeasuredSeconds))
	}
	t.Drop("offered", true)
	return page.Section{Title: "Endpoints", Aside: "the requests that were sent to each replica", Table: t, Charts: func() []chart.Drawing {
		return spectrum("By endpoint", "latency", fold.Map(all.Endpoints, func(e result.Endpoint) curve { return curve{host(e.URL), e.Latency.Total} }))
	}}
}

func host(url string) string { return strings.TrimPrefix(url, "https://") }

func moment(seconds float64) string { return strconv.FormatFloat(seconds, 'f', 2, 64) + " s" }

func events(runs []result.Run) page.Section {
	t := page.NewTable(page.Figures("run", "at"), page.Names("event"))
	for i, run := range runs {
		for _, event := range run.Events {
			t.Add(cells(strconv.Itoa(i+1), moment(event.AtSeconds), event.Text))
		}
	}
	return page.Section{Title: "Events", Aside: "timed from the start of the load", Rank: page.Detail, Table: t}
}

func watches(all *result.Run) page.Section {
	t := page.NewTable(page.Names("clients"), page.Figures("opened", "events", "missed", "restarts", "expired", "lag p50", "lag p90", "lag p99", "lag max"))
	var curves []curve
	for _, w := range all.Watches {
		missed := bad.Unless0(w.Missed)
		if !missesKnown(w) {
			missed.Raw = unmeasured
		}
		t.Add(cells(w.Clients, figure.Count(w.Opened), figure.Count(w.Events)), []cell{missed, caution.Unless0(w.Restarts), caution.Unless0(w.Expired)}, spread(measure.OfWatches(w)))
		curves = append(curves, curve{w.Clients, w.Lag})
	}
	return page.Section{
		Title: "Watches", Aside: "lag runs from sending a write to receiving its event", Rank: page.Detail, Table: t,
		Charts: func() []chart.Drawing { return spectrum("Watch lag", "by group", curves) },
	}
}

func upkeep(all *result.Run) page.Section {
	t := page.NewTable(page.Names("objects"), page.Figures("capacity", "created", "deleted"))
	for _, pool := range all.Pools {
		if pool.Created+pool.Deleted > 0 {
			t.Add(cells(pool.Objects, figure.Count(pool.Capacity), figure.Count(pool.Created), figure.Count(pool.Deleted)))
		}
	}
	return page.Section{Title: "Pool upkeep", Aside: "unmeasured requests that kept the data set at its size", Rank: page.Detail, Table: t}
}

// missesKnown is false where a count of 0 would only mean that events were not counted.
func missesKnown(w result.WatchStats) bool {
	return w.Missed > 0 || w.Expected > 0 && w.Uncounted.Count == 0
}

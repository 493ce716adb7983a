package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
)

func writeTable(w io.Writer, doc bench.Document, s Style) error {
	p := &page{style: s}
	p.rule(p.document(doc))
	_, err := io.WriteString(w, p.out.String())
	return err
}

// document sets out all of doc but its ruling, which ends a terminal's summary and opens one in Markdown.
func (p *page) document(doc bench.Document) ruling {
	switch d := doc.(type) {
	case *bench.Comparison:
		p.comparison(d)
		return comparisonRuling(d)
	case *bench.Search:
		p.search(d)
		return searchRuling(d)
	case *bench.Sweep:
		p.sweep(d)
		return sweepRuling(d)
	}
	r := doc.(*bench.Result)
	p.result(r)
	return resultRuling(r)
}

func (p *page) result(r *bench.Result) {
	all := pool(r.Runs)
	p.header(r, all.seconds)
	judged := func() {
		p.diagnosis(r.Runs)
		p.warnings(all.warnings)
		p.thresholds(r.Thresholds)
	}
	if p.markdown {
		judged()
	}
	p.requests(all)
	p.latency(all)
	p.behaviours(all)
	p.folded("More detail", func() {
		p.stages(all)
		p.runs(r.Runs)
		p.workers(r.Runs)
		p.events(r.Runs)
		p.timeSpent(all.totals.Latency)
		p.rejections(all)
		p.unsent(all.totals)
		p.flowControl(all.flows)
		p.watches(all.watches)
		p.server(r.Runs)
		p.upkeep(all.pools)
	})
	if !p.markdown {
		judged()
	}
}

func (p *page) header(r *bench.Result, seconds float64) {
	p.setup(r)
	measured := "nothing"
	if seconds > 0 {
		measured = span(seconds)
	}
	if len(r.Runs) > 1 {
		measured += fmt.Sprintf(" in %d runs, pooled", len(r.Runs))
	}
	if len(r.Runs) > 0 && !r.Runs[0].StartedAt.IsZero() {
		measured += ", from " + r.Runs[0].StartedAt.UTC().Format("2006-01-02 15:04:05 UTC")
	}
	p.field("Measured", cell{text: measured})
	if len(r.Runs) > 0 && r.Runs[0].Shard != nil {
		shard := r.Runs[0].Shard
		p.field("Shard", cell{fmt.Sprintf("%d/%d: only a part of the load; merge the shards to judge it", shard.Index, shard.Count), caution})
	}
	p.field("Status", statusCell(worstStatus(r.Runs)))
}

func worstStatus(runs []result.Run) result.Status {
	var worst result.Status
	for _, run := range runs {
		if worst == "" || worst == result.Complete || run.Status == result.Interrupted {
			worst = run.Status
		}
	}
	return worst
}

func statusCell(s result.Status) cell {
	switch s {
	case result.Complete:
		return cell{string(s), good}
	case result.Interrupted:
		return cell{string(s), caution}
	}
	return cell{string(s), bad}
}

func (p *page) requests(all pooled) {
	t := all.totals
	if t.Offered == 0 {
		return
	}
	p.section("Requests", "")
	headline := fmt.Sprintf("Offered %s, achieved %s", offered(t, all.seconds), achieved(t, all.seconds))
	if all.seconds > 0 {
		p.note(strong, headline+" ("+share(t.Succeeded-t.SucceededLate, t.Offered)+")")
	}
	p.grid(figures("offered", "succeeded", "failed", "unsent", "attempts", "rejected", "received"), [][]cell{{
		{text: count(t.Offered)}, {text: count(t.Succeeded)}, alarming(t.Failed, bad), alarming(t.Unsent, bad),
		{text: count(t.Attempts)}, alarming(t.Rejections.Total(), caution), {text: size(t.Bytes)},
	}})
	if t.SucceededLate > 0 {
		p.note(faint, "The achieved rate leaves out "+counted(t.SucceededLate, "request")+" that succeeded after measured time.")
	}
}

func spread(h result.Histogram) []cell {
	return []cell{
		{text: reading(h, h.P50Ms)}, {text: reading(h, h.P90Ms)}, {reading(h, h.P99Ms), strong}, {text: reading(h, h.MaxMs)},
	}
}

var spreadColumns = figures("p50", "p90", "p99", "max")

func (p *page) latency(all pooled) {
	if all.totals.Offered == 0 {
		return
	}
	row := func(clients, verb string, s result.Stats) []cell {
		return slices.Concat(
			cells(clients, verb, count(s.Offered), achieved(s, all.seconds)),
			[]cell{alarming(s.Failed+s.Unsent, bad)}, spread(s.Latency.Total))
	}
	var rows [][]cell
	for _, group := range groupBy(all.series, func(s result.Series) string { return s.Clients }) {
		for _, series := range groupBy(group, func(s result.Series) string { return string(s.Verb) }) {
			rows = append(rows, row(series[0].Clients, string(series[0].Verb), mergeSeries(series)))
		}
	}
	if len(rows) != 1 {
		total := row("all", "", all.totals)
		total[0].tone = strong
		rows = append(rows, total)
	}
	p.section("Latency", "from when a request was due to its last byte")
	p.grid(slices.Concat(names("clients", "verb"), figures("requests", "achieved", "not ok"), spreadColumns), rows)
}

var paceColumns = slices.Concat(figures("offered", "achieved", "not ok"), spreadColumns)

func pace(s result.Stats, seconds float64) []cell {
	return slices.Concat(cells(offered(s, seconds), achieved(s, seconds)),
		[]cell{alarming(s.Failed+s.Unsent, bad)}, spread(s.Latency.Total))
}

func (p *page) stages(all pooled) {
	stages := groupBy(all.series, func(s result.Series) string { return s.Stage })
	if len(stages) < 2 {
		return
	}
	var rows [][]cell
	for _, series := range stages {
		name := series[0].Stage
		seconds, length := all.stageSeconds[name], unmeasured
		if seconds > 0 {
			length = span(seconds)
		}
		// A backlog that empties in the next stage does not show that this one was kept up with.
		stats := mergeSeries(series)
		stats.SucceededLate = stats.SucceededAfterStage
		rows = append(rows, append(cells(name, length), pace(stats, seconds)...))
	}
	p.section("Stages", "a request counts in the stage in which it was due")
	p.grid(slices.Concat(names("stage"), figures("time"), paceColumns), rows)
}

func (p *page) runs(runs []result.Run) {
	if len(runs) < 2 {
		return
	}
	var rows [][]cell
	for i, run := range runs {
		rows = append(rows, append([]cell{{text: strconv.Itoa(i + 1)}, {text: run.ID}, statusCell(run.Status)},
			pace(run.Totals, run.MeasuredSeconds)...))
	}
	p.section("Runs", "")
	p.grid(slices.Concat(figures("run"), names("id", "status"), paceColumns), rows)
}

const flowAside = "where Priority and Fairness put the requests"

var flowColumns = slices.Concat(names("clients", "flow schema", "priority level"), figures("attempts", "rejected", "share"))

func flowRows(flows []result.FlowStats) (rows [][]cell) {
	for _, same := range groupBy(flows, func(f result.FlowStats) [3]string {
		return [3]string{f.Clients, f.FlowSchema, f.PriorityLevel}
	}) {
		var attempts, rejected int64
		for _, f := range same {
			attempts += f.Attempts
			rejected += f.Rejected
		}
		f := same[0]
		rows = append(rows, append(cells(f.Clients, f.FlowSchema, f.PriorityLevel, count(attempts)),
			alarming(rejected, caution), cell{text: share(rejected, attempts)}))
	}
	return rows
}

func (p *page) flowControl(flows []result.FlowStats) {
	if rows := flowRows(flows); len(rows) > 0 {
		p.section("Flow control", flowAside)
		p.grid(flowColumns, rows)
	}
}

func (p *page) watches(watches []result.WatchStats) {
	var rows [][]cell
	for _, same := range groupBy(watches, func(w result.WatchStats) string { return w.Clients }) {
		w := result.MergeWatches(same...)
		missed := alarming(w.Missed, bad)
		if w.Expected == 0 && w.Missed == 0 {
			missed.text = unmeasured
		}
		rows = append(rows, append(cells(same[0].Clients, count(w.Opened), count(w.Events)),
			missed, alarming(w.Restarts, caution), alarming(w.Expired, caution),
			cell{text: reading(w.Lag, w.Lag.P50Ms)}, cell{reading(w.Lag, w.Lag.P99Ms), strong}, cell{text: reading(w.Lag, w.Lag.MaxMs)}))
	}
	if len(rows) == 0 {
		return
	}
	p.section("Watches", "lag runs from sending a write to receiving its event")
	p.grid(append(names("clients"),
		figures("opened", "events", "missed", "restarts", "expired", "lag p50", "lag p99", "lag max")...), rows)
}

func (p *page) upkeep(pools []result.PoolStats) {
	var rows [][]cell
	for _, same := range groupBy(pools, func(s result.PoolStats) string { return s.Objects }) {
		var created, deleted int64
		for _, s := range same {
			created += s.Created
			deleted += s.Deleted
		}
		if created+deleted > 0 {
			rows = append(rows, cells(same[0].Objects, count(int64(same[0].Capacity)), count(created), count(deleted)))
		}
	}
	if len(rows) == 0 {
		return
	}
	p.section("Pool upkeep", "unmeasured requests that kept the data set at its size")
	p.grid(append(names("objects"), figures("capacity", "created", "deleted")...), rows)
}

func (p *page) warnings(warnings []result.Warning) {
	if len(warnings) == 0 {
		return
	}
	p.section("Warnings", "")
	for _, w := range warnings {
		p.item(cell{indent + "! ", caution}, cell{text: w.Message + " [" + w.Code + "]"})
	}
}

package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/load/result"
)

func (p *htmlPage) result(r *bench.Result) {
	all := pool(r.Runs)
	p.Kind, p.Title, p.Subtitle = "run", r.Profile.Metadata.Name, join(" · ", htmlTarget(r.Target), htmlMeasuredTime(r))
	p.Verdict = htmlRuling(resultRuling(r))
	p.headline(all)
	for _, c := range r.Thresholds {
		if !c.Passed {
			p.Notices = append(p.Notices, htmlNotice{"bad", "Did not hold", c.Name + ": " + join(". ", htmlIf(c.Samples > 0, "observed "+observed(c)), c.Note)})
		}
	}
	p.diagnosis(r.Runs)
	p.warn(all.warnings)
	p.spectrum(all)
	for i, run := range r.Runs {
		s := htmlSection{Title: "Over time", Charts: htmlOverTime(run), Folded: i > 0}
		for _, event := range run.Events {
			s.Notes = append(s.Notes, "At "+moment(event)+": "+event.Text+".")
		}
		if len(r.Runs) > 1 {
			s.Aside = fmt.Sprintf("run %d of %d", i+1, len(r.Runs))
		}
		p.add(s)
	}
	p.timeSpent(all.totals.Latency)
	p.thresholds("Thresholds", r.Thresholds)
	p.series(all)
	p.runs("Runs", r.Runs)
	p.workers(r.Runs)
	p.rejections("Rejections", all)
	p.unsent(all.totals)
	p.flowControl(all.flows)
	p.watches(all.watches)
	p.behaviours(all)
	p.server(r.Runs)
	p.setups([]string{""}, r)
}

func htmlTarget(t bench.Target) string {
	switch {
	case t.Kind != bench.Core:
		return join(", ", join(" at ", t.Context, t.Server), t.Version)
	case t.Modelled:
		return "the bundled core, with a modelled service time (these figures describe it, not Kubernetes)"
	}
	return "the bundled core (these figures describe it, not Kubernetes)"
}

func htmlMeasuredTime(r *bench.Result) string {
	var seconds float64
	for _, run := range r.Runs {
		seconds += run.MeasuredSeconds
	}
	if seconds <= 0 {
		return "nothing measured"
	}
	if len(r.Runs) > 1 {
		return fmt.Sprintf("%s measured in %d runs, pooled", span(seconds), len(r.Runs))
	}
	return span(seconds) + " measured"
}

func htmlIf(condition bool, s string) string {
	if condition {
		return s
	}
	return ""
}

func (p *htmlPage) headline(all pooled) {
	t, h := all.totals, all.totals.Latency.Total
	if t.Offered > 0 {
		lost, rejected := t.Failed+t.Unsent, t.Rejections.Total()
		p.Figures = []htmlFigure{
			{"Achieved", achieved(t, all.seconds), "of " + offered(t, all.seconds) + " offered", ""},
			{"Latency p50", reading(h, h.P50Ms), "mean " + mean(h), ""},
			{"Latency p99", reading(h, h.P99Ms), "max " + reading(h, h.MaxMs), ""},
			{"Failed or unsent", share(lost, t.Offered), count(lost) + " of " + counted(t.Offered, "request"), htmlIf(lost > 0, "bad")},
			{"Rejected", share(rejected, t.Attempts), count(rejected) + " of " + counted(t.Attempts, "attempt"), htmlIf(rejected > 0, "caution")},
		}
	}
	if w := result.MergeWatches(all.watches...); w.Lag.Count > 0 {
		missed := htmlIf(w.Expected+w.Missed > 0, counted(w.Missed, "event")+" missed")
		p.Figures = append(p.Figures, htmlFigure{"Watch lag p99", millis(w.Lag.P99Ms), missed, htmlIf(w.Missed > 0, "bad")})
	}
}

func (p *htmlPage) spectrum(all pooled) {
	by := func(heading string, key func(result.Series) string) []chart.Drawing {
		var curves []htmlCurve
		for _, same := range groupBy(all.series, key) {
			curves = append(curves, htmlCurve{key(same[0]), mergeSeries(same).Latency.Total})
		}
		return htmlSpectrum(heading, "latency", curves)
	}
	s := htmlSection{
		Title: "Latency spectrum", Aside: "from when a request was due to its last byte",
		Charts: by("By group", func(s result.Series) string { return s.Clients }),
	}
	if verb := func(s result.Series) string { return string(s.Verb) }; len(groupBy(all.series, verb)) > 1 {
		s.Charts = append(s.Charts, by("By verb", verb)...)
	}
	if n := all.totals.Latency.Rejected.Count; n > 0 {
		s.Notes = []string{"The percentiles leave out " + counted(n, "refused request") + "."}
	}
	p.add(s)
}

func (p *htmlPage) timeSpent(l result.Latency) {
	parts := []part{
		{name: "server", meaning: "the server and the network", Histogram: l.Server},
		{name: "throttle", meaning: "the client's own qps limit", Histogram: l.Throttle},
		{name: "backoff", meaning: "pauses between retries", Histogram: l.Backoff},
		{name: "pool", meaning: "waiting for a free object", Histogram: l.Pool},
		{name: "schedule", meaning: "cpload's own lateness", Histogram: l.Schedule},
	}
	var sum float64
	for _, part := range parts {
		sum += part.weight()
	}
	if l.Total.Count == 0 || sum == 0 {
		return
	}
	var rows [][]cell
	for _, part := range parts {
		rows = append(rows, []cell{
			{part.name, strong}, {part.meaning, faint}, {text: mean(part.Histogram)}, {text: reading(part.Histogram, part.P99Ms)},
			{text: percent(part.weight() / sum * 100)},
		})
	}
	table := htmlGrid(slices.Concat(names("part", ""), figures("mean", "p99", "share"), names("")), rows)
	for i, part := range parts {
		table.Rows[i].Bar = &chart.Box{Width: chart.Percent(part.weight() / sum * 100), Class: htmlLook(min(i, 1))}
	}
	p.add(htmlSection{Title: "Where the time went", Aside: "the means add up to " + mean(l.Total) + " a request", Table: table})
}

func (p *htmlPage) thresholds(heading string, checks []bench.Check) {
	var rows [][]cell
	for _, c := range checks {
		outcome := cell{"pass", good}
		if !c.Passed {
			outcome = cell{"FAIL", bad}
		}
		rows = append(rows, append(cells(c.Name, observed(c), count(c.Samples)), outcome))
	}
	table := htmlGrid(append(names("limit"), figures("observed", "samples", "outcome")...), rows)
	for i, c := range checks {
		if c.Note != "" {
			table.Rows[i].Quotes = []string{c.Note}
		}
	}
	p.add(htmlSection{Title: heading, Table: table})
}

func (p *htmlPage) series(all pooled) {
	var rows [][]cell
	for _, same := range groupBy(all.series, func(s result.Series) [4]string { return [4]string{s.Stage, s.Clients, string(s.Verb), s.Objects} }) {
		s, stats := same[0], mergeSeries(same)
		// A backlog that empties in the next stage does not show that this one was kept up with.
		stats.SucceededLate = stats.SucceededAfterStage
		rows = append(rows, append(cells(s.Stage, s.Clients, string(s.Verb), s.Objects, count(stats.Offered)), pace(stats, all.stageSeconds[s.Stage])...))
	}
	if len(rows) > 1 {
		rows = append(rows, slices.Concat([]cell{{"all", strong}}, cells("", "", "", count(all.totals.Offered)), pace(all.totals, all.seconds)))
	}
	p.add(htmlSection{
		Title: "Requests", Aside: "a request counts in the stage in which it was due",
		Table: htmlGrid(slices.Concat(names("stage", "clients", "verb", "objects"), figures("requests"), paceColumns), rows),
	})
}

func (p *htmlPage) runs(heading string, runs []result.Run) {
	if len(runs) < 2 {
		return
	}
	var rows [][]cell
	for i, run := range runs {
		rows = append(rows, slices.Concat(cells(strconv.Itoa(i+1), run.ID), []cell{statusCell(run.Status)}, pace(run.Totals, run.MeasuredSeconds)))
	}
	p.add(htmlSection{Title: heading, Table: htmlGrid(append(names("run", "id", "status"), paceColumns...), rows)})
}

func (p *htmlPage) rejections(heading string, all pooled) {
	const mostSamples = 3
	ofRequests, ofWatches := all.totals.Rejections, result.MergeWatches(all.watches...).Rejections
	causes := largestFirst(htmlAddRejections(ofRequests, ofWatches))
	var rows [][]cell
	for _, cause := range causes {
		codes, _ := evidence(all.causes, cause)
		n := ofRequests[cause]
		rows = append(rows, append([]cell{{string(cause), caution}}, cells(codes, count(n), share(n, all.totals.Attempts), count(ofWatches[cause]))...))
	}
	s := htmlSection{
		Title: heading, Aside: "failed attempts, with those that a retry made good",
		Table: htmlGrid(append(names("cause", "codes"), figures("attempts", "share", "of watches")...), rows),
	}
	for _, detail := range all.causes {
		for _, sample := range detail.Samples {
			i := slices.Index(causes, detail.Cause)
			if i >= 0 && len(s.Table.Rows[i].Quotes) < mostSamples && !slices.Contains(s.Table.Rows[i].Quotes, sample) {
				s.Table.Rows[i].Quotes = append(s.Table.Rows[i].Quotes, sample)
			}
		}
	}
	if h := all.totals.Latency.Rejected; h.Count > 0 {
		s.Notes = []string{fmt.Sprintf("%s refused, after p50 %s, p99 %s, max %s.", count(h.Count), millis(h.P50Ms), millis(h.P99Ms), millis(h.MaxMs))}
	}
	p.add(s)
}

func (p *htmlPage) unsent(s result.Stats) {
	var rows [][]cell
	for _, reason := range largestFirst(s.UnsentBy) {
		n := s.UnsentBy[reason]
		rows = append(rows, []cell{{reason, caution}, {unsentMeanings[reason], faint}, {text: count(n)}, {text: share(n, s.Offered)}})
	}
	p.add(htmlSection{
		Title: "Unsent", Aside: "requests that never reached the server",
		Table: htmlGrid(append(names("reason", ""), figures("requests", "share")...), rows),
	})
}

func (p *htmlPage) flowControl(flows []result.FlowStats) {
	p.add(htmlSection{Title: "Flow control", Aside: flowAside, Table: htmlGrid(flowColumns, flowRows(flows))})
}

func (p *htmlPage) watches(watches []result.WatchStats) {
	var rows [][]cell
	var curves []htmlCurve
	for _, same := range groupBy(watches, func(w result.WatchStats) string { return w.Clients }) {
		w := result.MergeWatches(same...)
		missed := alarming(w.Missed, bad)
		if w.Expected == 0 && w.Missed == 0 {
			missed.text = unmeasured
		}
		rows = append(rows, slices.Concat(cells(same[0].Clients, count(w.Opened), count(w.Events)),
			[]cell{missed, alarming(w.Restarts, caution), alarming(w.Expired, caution)}, spread(w.Lag)))
		curves = append(curves, htmlCurve{same[0].Clients, w.Lag})
	}
	p.add(htmlSection{
		Title: "Watches", Aside: "lag runs from sending a write to receiving its event", Charts: htmlSpectrum("Watch lag", "by group", curves),
		Table: htmlGrid(append(names("clients"),
			figures("opened", "events", "missed", "restarts", "expired", "lag p50", "lag p90", "lag p99", "lag max")...), rows),
	})
}

// setups says what ran, with a column for each result.
func (p *htmlPage) setups(headings []string, results ...*bench.Result) {
	var rows [][]cell
	field := func(label string, read func(*bench.Result) string) {
		row := []cell{{label, faint}}
		for _, r := range results {
			row = append(row, cell{text: read(r)})
		}
		if slices.ContainsFunc(row[1:], func(c cell) bool { return c.text != "" }) {
			rows = append(rows, row)
		}
	}
	field("Profile", func(r *bench.Result) string { return r.Profile.Metadata.Name })
	field("Overrides", func(r *bench.Result) string {
		var overrides []string
		for _, name := range slices.Sorted(maps.Keys(r.Overrides)) {
			overrides = append(overrides, name+"="+r.Overrides[name])
		}
		return join(", ", overrides...)
	})
	field("Target", func(r *bench.Result) string { return htmlTarget(r.Target) })
	field("User", func(r *bench.Result) string { return r.Target.User })
	field("Namespace", func(r *bench.Result) string { return r.Target.Namespace })
	field("Started", func(r *bench.Result) string {
		if len(r.Runs) == 0 || r.Runs[0].StartedAt.IsZero() {
			return ""
		}
		return r.Runs[0].StartedAt.UTC().Format("2006-01-02 15:04:05 UTC")
	})
	field("Time", htmlMeasuredTime)
	field("Host", func(r *bench.Result) string {
		return join(", ", r.Host.Name, join("/", r.Host.OS, r.Host.Arch), htmlIf(r.Host.CPUs > 0, counted(int64(r.Host.CPUs), "CPU")))
	})
	field("Tool", func(r *bench.Result) string { return join(" ", r.Tool.Name, r.Tool.Version) })
	table := htmlGrid(append(names(""), names(headings...)...), rows)
	if join("", headings...) == "" {
		table.Head = nil
	}
	p.add(htmlSection{Title: "What ran", Table: table})
}

package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/styled"
	"github.com/cpload/kubectl-cpload/load/result"
)

func requests(all *result.Run) page.Section {
	t, seconds := all.Totals, all.MeasuredSeconds
	s := page.Section{Title: "Requests", Table: page.NewTable(page.Figures("offered", "succeeded", "failed", "unsent", "attempts", "rejected", "received"))}
	if t.Offered == 0 {
		return s
	}
	s.Aside = when(seconds > 0, fmt.Sprintf("offered %s, achieved %s (%s)", offered(t, seconds), achieved(t, seconds), figure.Share(t.Succeeded-t.SucceededLate, t.Offered)))
	s.Table.Add(cells(figure.Count(t.Offered), figure.Count(t.Succeeded)), []cell{
		bad.Unless0(t.Failed), bad.Unless0(t.Unsent), plain.Of(figure.Count(t.Attempts)), caution.Unless0(t.Rejections.Total()), plain.Of(figure.Size(t.Bytes)),
	})
	if 100*t.SucceededLate > t.Offered {
		s.Notes = []cell{faint.Of("The achieved rate leaves out " + figure.Counted(t.SucceededLate, "request") + " that succeeded after measured time.")}
	}
	return s
}

func byStage(s result.Series) string { return s.Stage }

// addSeries adds up series, with the time for which they were being sent.
func addSeries(run *result.Run, series []result.Series) (sum result.Stats, seconds float64) {
	sum = result.MergeStats(fold.Map(series, func(s result.Series) result.Stats { return s.Stats })...)
	stages := fold.By(series, byStage)
	for _, stage := range stages {
		seconds += slices.Max(fold.Map(stage, run.StageSeconds))
	}
	if len(stages) == 1 {
		// A backlog that empties in the next stage does not show that this one was kept up with.
		sum.SucceededLate = sum.SucceededAfterStage
	}
	return sum, seconds
}

// stagesApart reports whether the main table has rows for each stage. It does if that adds only a few, or
// if a group joins or leaves, which is when stages are meant to be compared. Otherwise the appendix has them.
func stagesApart(all *result.Run) bool {
	stages := len(fold.By(all.Series, byStage))
	pooled := fold.By(all.Series, func(s result.Series) [2]string { return [2]string{s.Clients, string(s.Verb)} })
	comesAndGoes := slices.ContainsFunc(fold.By(all.Series, func(s result.Series) string { return s.Clients }),
		func(group []result.Series) bool { return len(fold.By(group, byStage)) < stages })
	return stages > 1 && ((stages-1)*len(pooled) <= 4 || stages <= 3 && comesAndGoes)
}

// seriesTable has a row for each group and verb, and for each stage and set if they are kept apart.
func seriesTable(all *result.Run, stagesApart, setsApart bool) page.Table {
	t := page.NewTable(page.Names("stage", "clients", "verb", "objects"), page.Figures("requests"), paceColumns)
	add := func(names []cell, sum result.Stats, seconds float64) {
		t.Add(names, cells(figure.Count(sum.Offered)), pace(sum, seconds))
	}
	key := func(s result.Series) [4]string {
		return [4]string{when(stagesApart, s.Stage), s.Clients, string(s.Verb), when(setsApart, s.Objects)}
	}
	for _, stage := range fold.By(all.Series, func(s result.Series) string { return key(s)[0] }) {
		byGroup := slices.Concat(fold.By(stage, func(s result.Series) string { return s.Clients })...)
		rows := fold.By(byGroup, key)
		for _, same := range rows {
			names := key(same[0])
			sum, seconds := addSeries(all, same)
			add(cells(names[:]...), sum, seconds)
		}
		if len(rows) > 1 && len(stage) < len(all.Series) {
			sum, seconds := addSeries(all, stage)
			add([]cell{plain.Of(stage[0].Stage), strong.Of("all"), {}, {}}, sum, seconds)
		}
	}
	if len(t.Rows) > 1 {
		add([]cell{when(stagesApart, strong.Of("all")), strong.Of("all"), {}, {}}, all.Totals, all.MeasuredSeconds)
	}
	t.DropEmpty("stage", "objects")
	t.Drop("offered", true) // requests says the same
	return t
}

func latency(all *result.Run) page.Section {
	return when(all.Totals.Offered > 0, page.Section{
		Title: "Latency", Aside: "from when a request was due to its last byte", Table: seriesTable(all, stagesApart(all), false),
		Notes: when(measure.OfRequests(all.Totals).Unended > 0, []cell{faint.Of("A figure with > falls among requests that ran out of time or were never sent.")}),
		Charts: func() []chart.Drawing {
			by := func(key func(result.Series) string) []curve {
				return fold.Map(fold.By(all.Series, key), func(same []result.Series) curve {
					return curve{key(same[0]), result.MergeHistograms(fold.Map(same, func(s result.Series) result.Histogram { return s.Latency.Total })...)}
				})
			}
			groups, verbs := by(func(s result.Series) string { return s.Clients }), by(func(s result.Series) string { return string(s.Verb) })
			return append(spectrum("By group", "latency", groups), spectrum("By verb", "latency", when(len(verbs) > 1, verbs))...)
		},
	})
}

// eachSeries is there only if the main table has pooled some.
func eachSeries(all *result.Run) page.Section {
	alike := fold.By(all.Series, func(s result.Series) [3]string { return [3]string{s.Stage, s.Clients, string(s.Verb)} })
	if len(alike) == len(all.Series) && (stagesApart(all) || len(fold.By(all.Series, byStage)) < 2) {
		return page.Section{}
	}
	return page.Section{Title: "Each series", Rank: page.Appendix, Table: seriesTable(all, true, true)}
}

func stages(all *result.Run) page.Section {
	t := page.NewTable(page.Names("stage"), page.Figures("time"), paceColumns)
	for _, same := range fold.By(all.Series, byStage) {
		sum, seconds := addSeries(all, same)
		t.Add(cells(same[0].Stage, cmp.Or(when(seconds > 0, figure.Seconds(seconds)), unmeasured)), pace(sum, seconds))
	}
	rank := cmp.Or(when(stagesApart(all), page.Appendix), page.Detail)
	return when(len(t.Rows) > 1, page.Section{Title: "Stages", Aside: "a request counts in the stage in which it was due", Rank: rank, Table: t})
}

// part is one of the things that a request waits for.
type part struct {
	name, meaning string
	// finding is what to conclude when this part is the largest, unless that is as it should be.
	finding string
	result.Histogram
}

// partsOf returns the parts of a latency in the order in which a request meets them.
func partsOf(l result.Latency) []part {
	return []part{
		{"schedule", "cpload's own lateness", "Most time went to cpload's own lateness in sending, not to the server.", l.Schedule},
		{"throttle", "the client's own qps limit", "Most time went to the client's own rate limit, not to the server: raise qps and burst.", l.Throttle},
		{"backoff", "pauses between retries", "Most time went to pauses before retrying: see the rejections.", l.Backoff},
		{"pool", "waiting for a free object", "Most time went to waiting for an object that was free to write: raise count or pool.", l.Pool},
		{"credentials", "the credential plugin", "Most time went to the kubeconfig's credential plugin, not to the server.", l.Credentials},
		{"server", "the server and the network", "", l.Server},
	}
}

// weight is the part's mean. A mean is rounded to a microsecond, so one that
// reads zero may still hold some time.
func (p part) weight() float64 {
	if p.MeanMs == 0 && p.Count > 0 {
		return min(p.MaxMs/float64(p.Count), 0.0005)
	}
	return p.MeanMs
}

func timeSpent(l result.Latency) page.Section {
	parts := partsOf(l)
	var sum float64
	for _, p := range parts {
		sum += p.weight()
	}
	if l.Total.Count == 0 || sum == 0 {
		return page.Section{}
	}
	t := page.NewTable(page.Names("part", ""), page.Figures("mean", "p99", "share"))
	for _, p := range slices.Backward(parts) {
		// These two answer the usual question even when they are zero.
		if p.weight() > 0 || p.name == "server" || p.name == "throttle" {
			row := t.Add([]cell{plain.Of(p.name), faint.Of(p.meaning)}, cells(mean(p.Histogram), reading(p.Histogram, p.P99Ms), figure.Percent(p.weight()/sum*100)))
			row.Bar = &page.Bar{Share: p.weight() / sum, Tone: cmp.Or(when(p.name == "server", styled.Title), caution)}
		}
	}
	largest := slices.MaxFunc(parts, func(a, b part) int { return cmp.Compare(a.weight(), b.weight()) })
	if largest.weight() <= sum/2 {
		largest.finding = "No one part took most of the time; the largest was " + largest.meaning + "."
	}
	return page.Section{
		Title: "Where the time went", Aside: "the means add up to " + mean(l.Total) + " a request", Rank: page.Detail, Table: t,
		Notes: when(largest.finding != "", cells(largest.finding)),
	}
}

package report

import (
	"encoding/csv"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/load/result"
)

// writeCSV writes one table. A figure that was not measured is an empty cell.
func writeCSV(w io.Writer, doc bench.Document) error {
	var rows [][]string
	switch d := doc.(type) {
	case *bench.Result:
		rows = seriesRecords(d)
	case *bench.Comparison:
		rows = gateRecords(d)
	case *bench.Search:
		rows = stepRecords(d)
	case *bench.Trend:
		rows = trendRecords(d)
	case *bench.Sweep:
		rows = pointRecords(d)
	}
	for _, row := range rows {
		for i, text := range row {
			row[i] = inertCell(text)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

var (
	negativeNumber = regexp.MustCompile(`^-[0-9]+(\.[0-9]+)?$`)
	// Where the list separator is a semicolon, a spreadsheet starts a cell after each.
	formulaStart = regexp.MustCompile(`(^|;)([ "]*[-=+@])`)
)

// inertCell puts an apostrophe before what a spreadsheet would run. Tabs and line ends are spelled out first.
func inertCell(text string) string {
	if negativeNumber.MatchString(text) {
		return text
	}
	return formulaStart.ReplaceAllString(safetext.Line(text), "$1'$2")
}

func csvInt(n int64) string { return strconv.FormatInt(n, 10) }

// csvFloat keeps nine digits, which drops the noise of arithmetic and no measured one.
func csvFloat(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return ""
	}
	return strconv.FormatFloat(figure.Round(v, 9), 'f', -1, 64)
}

func csvOptional[N int64 | float64](v *N, format func(N) string) string {
	if v == nil {
		return ""
	}
	return format(*v)
}

func csvMillis(h result.Histogram, figures ...float64) []string {
	record := make([]string, len(figures))
	for i, ms := range figures {
		if h.Count > 0 {
			record[i] = csvFloat(ms)
		}
	}
	return record
}

var (
	statsHeadings = strings.Fields(`seconds offered succeeded failed unsent attempts rejected bytes offered_per_s achieved_per_s
		mean_ms p50_ms p90_ms p99_ms p999_ms max_ms server_p99_ms throttle_p99_ms backoff_p99_ms pool_p99_ms schedule_p99_ms`)
	watchHeadings = strings.Fields("watch_events watch_missed watch_lag_p50_ms watch_lag_p99_ms")
	// A new column goes last, so that the others keep their places.
	serverHeadings = strings.Fields(`server_cpus server_cpu_ms_per_request server_start_memory_bytes server_peak_memory_bytes
		apf_level apf_wait_ms objective_mutating_p99_ms objective_get_p99_ms objective_list_p99_ms scrape_ms`)
	awaitHeadings   = strings.Fields("await await_after await_expected await_unfinished await_p50_ms await_p99_ms await_lag_p99_ms")
	pooledHeadings  = slices.Concat(statsHeadings, watchHeadings, serverHeadings, awaitHeadings, []string{"violations"})
	subjectHeadings = strings.Fields("stage clients verb objects timing after threshold")
)

func statsRecord(s result.Stats, seconds float64) []string {
	l, h := s.Latency, s.Latency.Total
	rates := []string{"", ""}
	if seconds > 0 {
		rates = []string{csvFloat(float64(s.Offered) / seconds), csvFloat(s.Achieved(seconds))}
	}
	return slices.Concat(
		[]string{
			csvFloat(seconds), csvInt(s.Offered), csvInt(s.Succeeded), csvInt(s.Failed), csvInt(s.Unsent),
			csvInt(s.Attempts), csvInt(s.Rejections.Total()), csvInt(s.Bytes),
		},
		rates, csvMillis(h, h.MeanMs, h.P50Ms, h.P90Ms, h.P99Ms, h.P999Ms, h.MaxMs,
			l.Server.P99Ms, l.Throttle.P99Ms, l.Backoff.P99Ms, l.Pool.P99Ms, l.Schedule.P99Ms))
}

func watchRecord(watches ...result.WatchStats) []string {
	if len(watches) == 0 {
		return make([]string, len(watchHeadings))
	}
	w, missed := result.MergeWatches(watches...), ""
	if missesKnown(w) {
		missed = csvInt(w.Missed)
	}
	return append([]string{csvInt(w.Events), missed}, csvMillis(w.Lag, w.Lag.P50Ms, w.Lag.P99Ms)...)
}

// serverRecord gives the wait of the one among levels in which it was longest.
func serverRecord(s result.ServerStage, levels []result.ServerLevel) []string {
	level := longestWait(levels)
	record := []string{
		csvOptional(s.CPUSeconds, func(used float64) string { return csvFloat(used / s.Seconds) }),
		csvOptional(s.CPUSecondsPerRequest, func(each float64) string { return csvFloat(1000 * each) }),
		csvOptional(s.StartMemoryBytes, csvInt), csvOptional(s.PeakMemoryBytes, csvInt),
		level.Name, when(level.Wait != nil, csvFloat(waitMs(level))),
	}
	for _, kind := range []string{"mutating", "get", "list"} {
		i := slices.IndexFunc(s.Objective, func(o result.ServerObjective) bool { return o.Kind == kind && o.P99AtMostMs > 0 })
		if record = append(record, ""); i >= 0 {
			record[len(record)-1] = csvFloat(s.Objective[i].P99AtMostMs)
		}
	}
	scrapes, ms := scrapeCost(s)
	return append(record, when(scrapes > 0, csvFloat(ms)))
}

func awaitRecord(l result.Lifecycle, found bool) []string {
	if !found {
		return make([]string, len(awaitHeadings))
	}
	return slices.Concat([]string{l.Name, string(l.After), csvInt(l.Expected), when(l.Unfinished > 0 || l.Uncounted.Count == 0, csvInt(l.Unfinished))},
		csvMillis(l.Latency, l.Latency.P50Ms, l.Latency.P99Ms), csvMillis(l.Lag, l.Lag.P99Ms))
}

func pooledRecord(r *bench.Result) []string {
	all, server := result.Pool(r.Runs...), result.MergeServers(measure.Servers(r.Runs...)...)
	return slices.Concat(statsRecord(all.Totals, all.MeasuredSeconds), watchRecord(all.Watches...), serverRecord(server, server.PriorityLevels),
		awaitRecord(slowestAwait(all)), []string{when(all.Consistency != nil, csvInt(all.Consistency.Violated()))})
}

// seriesRecords has no row of totals, so that the sum of a column of counts is right. A series has the server's figures of its stage.
func seriesRecords(r *bench.Result) [][]string {
	rows := [][]string{slices.Concat(strings.Fields("profile run run_id status stage clients verb class objects"), statsHeadings, watchHeadings, serverHeadings, awaitHeadings)}
	noStats, noServer, noAwait := make([]string, len(statsHeadings)), make([]string, len(serverHeadings)), make([]string, len(awaitHeadings))
	for i, run := range r.Runs {
		key := []string{r.Profile.Metadata.Name, strconv.Itoa(i + 1), run.ID, string(run.Status)}
		servers := map[string]result.ServerStage{}
		for _, same := range fold.By(measure.Servers(run), func(s result.ServerStage) string { return s.Stage }) {
			servers[same[0].Stage] = result.MergeServers(same...)
		}
		for _, s := range run.Series {
			s.SucceededLate = s.SucceededAfterStage // the rate is the stage's own
			own := fold.Map(run.FlowControl, func(f result.FlowStats) result.ServerLevel {
				return when(f.Clients == s.Clients, servers[s.Stage].Level(f.PriorityLevel))
			})
			rows = append(rows, slices.Concat(key, []string{s.Stage, s.Clients, string(s.Verb), string(s.Class), s.Objects},
				statsRecord(s.Stats, run.StageSeconds(s)), watchRecord(), serverRecord(servers[s.Stage], own), noAwait))
		}
		for _, w := range run.Watches {
			rows = append(rows, slices.Concat(key, []string{"", w.Clients, "watch", "", ""}, noStats, watchRecord(w), noServer, noAwait))
		}
		for _, l := range run.Lifecycle {
			rows = append(rows, slices.Concat(key, []string{"", "", "await", "", l.Objects}, noStats, watchRecord(), noServer, awaitRecord(l, true)))
		}
	}
	return rows
}

func subjectRecord(g bench.Gate) []string {
	return []string{g.Stage, g.Clients, string(g.Verb), g.Objects, g.Timing, string(g.After), g.Threshold}
}

// trendRecords has a row for each value of each gate. The newest has the gate's verdict.
func trendRecords(t *bench.Trend) [][]string {
	rows := [][]string{slices.Concat(strings.Fields("point name started_at version gate unit value shift verdict"), subjectHeadings)}
	for _, g := range t.Gates {
		values := g.Values
		if g.Threshold != "" {
			values = []bench.TrendValue{{Point: len(t.Points) - 1, Value: g.Candidate}}
		}
		for _, v := range values {
			point, shift := t.Points[v.Point], slices.ContainsFunc(g.Shifts, func(s bench.TrendShift) bool { return s.Point == v.Point })
			rows = append(rows, append([]string{
				strconv.Itoa(v.Point + 1), point.Name, point.StartedAt.UTC().Format(time.RFC3339), point.Version, g.Metric, string(g.Unit),
				csvFloat(v.Value), strconv.FormatBool(shift), when(v.Point == len(t.Points)-1, string(g.Verdict)),
			}, subjectRecord(g.Gate)...))
		}
	}
	return rows
}

func gateRecords(c *bench.Comparison) [][]string {
	rows := [][]string{append(strings.Fields("base_label candidate_label gate unit base candidate change_as change low high tolerated detectable p verdict note improved"), subjectHeadings...)}
	for _, g := range c.Gates {
		median := func(v float64, runs []float64) string {
			if isMissing(g, runs) {
				return ""
			}
			return csvFloat(v)
		}
		changeAs := "ratio"
		if g.Unit == bench.Percent {
			changeAs = "points"
		}
		rows = append(rows, append([]string{
			c.Base.Label, c.Candidate.Label, g.Metric, string(g.Unit), median(g.Base, g.BaseRuns), median(g.Candidate, g.CandidateRuns),
			changeAs, csvOptional(g.Change, csvFloat), csvOptional(g.Low, csvFloat), csvOptional(g.High, csvFloat), csvFloat(g.Tolerated),
			csvOptional(g.Detectable, csvFloat), csvOptional(g.P, csvFloat), string(g.Verdict), g.Note, strconv.FormatBool(g.Improved),
		}, subjectRecord(g)...))
	}
	return rows
}

func stepRecords(s *bench.Search) [][]string {
	rows := [][]string{slices.Concat(strings.Fields("step scale held best gave_way reason"), pooledHeadings, []string{"param"})}
	for i, step := range s.Steps {
		rows = append(rows, slices.Concat([]string{
			strconv.Itoa(i + 1), csvFloat(step.Scale), strconv.FormatBool(step.Held), strconv.FormatBool(i == s.Best), string(step.GaveWay), step.Reason,
		}, pooledRecord(step.Result), []string{s.Param}))
	}
	return rows
}

func pointRecords(s *bench.Sweep) [][]string {
	rows := [][]string{slices.Concat(s.Flags, []string{"runs", "outcome"}, pooledHeadings)}
	for _, point := range s.Points {
		r := point.Result
		rows = append(rows, slices.Concat(point.Values, []string{strconv.Itoa(len(r.Runs)), string(r.Outcome())}, pooledRecord(r)))
	}
	return rows
}

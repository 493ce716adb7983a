package report

import (
	"encoding/csv"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cpload/kubectl-cpload/bench"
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

// inertCell puts an apostrophe before what a spreadsheet would run. Text has already spelled out tabs and line ends.
func inertCell(text string) string {
	if negativeNumber.MatchString(text) {
		return text
	}
	return formulaStart.ReplaceAllString(Text(text), "$1'$2")
}

func csvInt(n int64) string { return strconv.FormatInt(n, 10) }

// csvFloat keeps nine digits, which drops the noise of arithmetic and no measured one.
func csvFloat(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return ""
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 9, 64), 64) // just formatted
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func csvOptional(v *float64) string {
	if v == nil {
		return ""
	}
	return csvFloat(*v)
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
	if w.Expected > 0 {
		missed = csvInt(w.Missed)
	}
	return append([]string{csvInt(w.Events), missed}, csvMillis(w.Lag, w.Lag.P50Ms, w.Lag.P99Ms)...)
}

func pooledRecord(r *bench.Result) []string {
	all := result.Pool(r.Runs...)
	return append(statsRecord(all.Totals, all.MeasuredSeconds), watchRecord(all.Watches...)...)
}

// seriesRecords has no row of totals, so that a column's sum is right.
func seriesRecords(r *bench.Result) [][]string {
	rows := [][]string{slices.Concat(strings.Fields("profile run run_id status stage clients verb class objects"), statsHeadings, watchHeadings)}
	for i, run := range r.Runs {
		key := []string{r.Profile.Metadata.Name, strconv.Itoa(i + 1), run.ID, string(run.Status)}
		for _, s := range run.Series {
			s.SucceededLate = s.SucceededAfterStage // the rate is the stage's own
			rows = append(rows, slices.Concat(key, []string{s.Stage, s.Clients, string(s.Verb), string(s.Class), s.Objects},
				statsRecord(s.Stats, run.StageSeconds(s)), watchRecord()))
		}
		for _, w := range run.Watches {
			rows = append(rows, slices.Concat(key, []string{"", w.Clients, "watch", "", ""}, make([]string, len(statsHeadings)), watchRecord(w)))
		}
	}
	return rows
}

func gateRecords(c *bench.Comparison) [][]string {
	rows := [][]string{strings.Fields("base_label candidate_label gate unit base candidate change_as change low high tolerated detectable p verdict note")}
	for _, g := range c.Gates {
		median := func(v float64, runs []float64) string {
			if latencyIsMissing(g, runs) {
				return ""
			}
			return csvFloat(v)
		}
		changeAs := "ratio"
		if g.Unit == bench.Percent {
			changeAs = "points"
		}
		rows = append(rows, []string{
			c.Base.Label, c.Candidate.Label, g.Metric, string(g.Unit), median(g.Base, g.BaseRuns), median(g.Candidate, g.CandidateRuns),
			changeAs, csvOptional(g.Change), csvOptional(g.Low), csvOptional(g.High), csvFloat(g.Tolerated),
			csvOptional(g.Detectable), csvOptional(g.P), string(g.Verdict), g.Note,
		})
	}
	return rows
}

func stepRecords(s *bench.Search) [][]string {
	rows := [][]string{slices.Concat(strings.Fields("step scale held best gave_way reason"), statsHeadings, watchHeadings)}
	for i, step := range s.Steps {
		rows = append(rows, append([]string{
			strconv.Itoa(i + 1), csvFloat(step.Scale), strconv.FormatBool(step.Held), strconv.FormatBool(i == s.Best), string(step.GaveWay), step.Reason,
		}, pooledRecord(step.Result)...))
	}
	return rows
}

func pointRecords(s *bench.Sweep) [][]string {
	rows := [][]string{slices.Concat(s.Flags, []string{"runs", "outcome"}, statsHeadings, watchHeadings)}
	for _, point := range s.Points {
		r := point.Result
		rows = append(rows, slices.Concat(point.Values, []string{strconv.Itoa(len(r.Runs)), string(r.Outcome())}, pooledRecord(r)))
	}
	return rows
}

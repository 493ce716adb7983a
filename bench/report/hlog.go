package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
)

// logEntry is one line of an interval log. Its start is on its run's clock.
type logEntry struct {
	tag            string
	start, seconds float64
	result.Histogram
}

// writeIntervalLog writes HdrHistogram's log format. The untagged lines are the
// timeline, and hold each request once; tagged lines cut the same requests other ways.
//
// The library's writer is not used, as it cuts the start time to a whole second.
func writeIntervalLog(w io.Writer, r *bench.Result) error {
	var out strings.Builder
	out.WriteString("#[Histogram log format version 1.3]\n#[Values are in microseconds, and Interval_Max is in milliseconds]\n")
	var origin time.Time
	if len(r.Runs) > 0 {
		origin = slices.MinFunc(r.Runs, func(a, b result.Run) int { return a.StartedAt.Compare(b.StartedAt) }).StartedAt.Truncate(time.Millisecond)
		epoch := float64(origin.UnixMilli()) / 1000
		fmt.Fprintf(&out, "#[StartTime: %.3f (seconds since epoch), %s]\n", epoch, origin.UTC().Format(time.UnixDate))
		fmt.Fprintf(&out, "#[BaseTime: %.3f (seconds since epoch)]\n", epoch)
	}
	out.WriteString(`"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"` + "\n")
	for _, run := range r.Runs {
		fmt.Fprintf(&out, "#[Run %s: %s]\n", token(run.ID), token(string(run.Status)))
		offset := run.StartedAt.Sub(origin).Seconds()
		for _, e := range logEntries(run) {
			// Only the JSON form has an encoding for an empty histogram.
			data, err := e.MarshalJSON()
			if err != nil {
				return err
			}
			if e.tag != "" {
				fmt.Fprintf(&out, "Tag=%s,", e.tag)
			}
			// Base64 that was read from a file may be broken into lines.
			encoded := strings.Join(strings.Fields(gjson.GetBytes(data, "hdr").Str), "")
			fmt.Fprintf(&out, "%.3f,%.3f,%.3f,%s\n", offset+e.start, e.seconds, e.MaxMs, encoded)
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// logEntries are in order of their starts, since readers stop at the first line past the range that they want.
func logEntries(run result.Run) []logEntry {
	var entries []logEntry
	var length float64
	for _, interval := range run.Timeline {
		entries = append(entries, logEntry{"", interval.StartSeconds, interval.Seconds, interval.Latency})
		length = interval.StartSeconds + interval.Seconds
	}
	tagged := func(start, seconds float64, h result.Histogram, path ...string) {
		for i, name := range path {
			path[i] = token(name)
		}
		if h.Count > 0 {
			entries = append(entries, logEntry{strings.Join(path, "/"), start, seconds, h})
		}
	}
	for _, s := range run.Series {
		stage, l := stageOfSeries(run, s), s.Latency
		for _, p := range append([]part{{name: "total", Histogram: l.Total}}, append(partsOf(l), part{name: "rejected", Histogram: l.Rejected})...) {
			if p.name == "credentials" && p.MaxMs == 0 { // most kubeconfigs have no plugin
				continue
			}
			tagged(stage.StartSeconds, stage.Seconds, p.Histogram, s.Stage, s.Clients, string(s.Verb), string(s.Class), s.Objects, p.name)
		}
	}
	for _, watch := range run.Watches {
		tagged(0, length, watch.Lag, watch.Clients, "watch-lag")
	}
	for _, l := range run.Lifecycle {
		tagged(0, length, l.Latency, l.Objects, l.Name, string(l.After), "await")
	}
	slices.SortStableFunc(entries, func(a, b logEntry) int { return cmp.Compare(a.start, b.start) })
	return entries
}

func stageOfSeries(run result.Run, s result.Series) result.StageSpan {
	if i := slices.IndexFunc(run.Stages, func(stage result.StageSpan) bool { return stage.Name == s.Stage }); i >= 0 {
		return run.Stages[i]
	}
	return result.StageSpan{}
}

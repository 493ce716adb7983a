package report

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"regexp"

	"golang.org/x/perf/benchfmt"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/load/result"
)

// processorsSuffix is the end of a name, as in qps=-1, that benchstat would take for GOMAXPROCS.
var processorsSuffix = regexp.MustCompile(`-([0-9]*)$`)

// writeBenchmarks writes one line for each complete run, since the run is the sample.
func writeBenchmarks(w io.Writer, doc bench.Document) error {
	var parts []bench.Side // labelled with the end of the benchmark's name
	switch d := doc.(type) {
	case *bench.Result:
		parts = []bench.Side{{Result: d}}
	case *bench.Comparison:
		parts = []bench.Side{{Label: "/side=base", Result: d.Base.Result}, {Label: "/side=candidate", Result: d.Candidate.Result}}
	case *bench.Sweep:
		for _, point := range d.Points {
			part := bench.Side{Result: point.Result}
			for i, flag := range d.Flags {
				part.Label += "/" + token(flag) + "=" + token(point.Values[i])
			}
			parts = append(parts, part)
		}
	}
	var out bytes.Buffer
	out.WriteString("Unit goodput-req/s better=higher\n")
	writer := benchfmt.NewWriter(&out)
	for _, part := range parts {
		r := part.Result
		// benchstat compares only lines whose settings agree, so these are just what makes figures incomparable.
		var config []benchfmt.Config
		for _, setting := range [][2]string{{"goos", r.Host.OS}, {"goarch", r.Host.Arch}, {"target", string(r.Target.Kind)}} {
			config = append(config, benchfmt.Config{Key: setting[0], Value: []byte(token(setting[1])), File: true})
		}
		name := benchfmt.Name(processorsSuffix.ReplaceAllString("Cpload/profile="+token(r.Profile.Metadata.Name)+part.Label, "%2D$1"))
		for _, run := range r.Runs {
			if run.Status != result.Complete {
				fmt.Fprintf(&out, "# The run %s is %s, and is left out.\n", token(run.ID), token(string(run.Status)))
				continue
			}
			if err := writer.Write(&benchfmt.Result{Config: config, Name: name, Iters: int(run.Totals.Offered), Values: benchmarkValues(run)}); err != nil {
				return err
			}
		}
	}
	_, err := w.Write(out.Bytes())
	return err
}

// benchmarkValues leaves out a figure that has no sample.
func benchmarkValues(run result.Run) []benchfmt.Value {
	var values []benchfmt.Value
	add := func(samples int64, value float64, unit string) {
		if samples > 0 {
			values = append(values, benchfmt.Value{Value: math.Round(value*1e6) / 1e6, Unit: unit})
		}
	}
	t, h, lag := run.Totals, run.Totals.Latency.Total, result.MergeWatches(run.Watches...).Lag
	add(h.Count, h.MeanMs/1000, "sec/op")
	add(h.Count, h.P50Ms/1000, "p50-sec")
	add(h.Count, h.P90Ms/1000, "p90-sec")
	add(h.Count, h.P99Ms/1000, "p99-sec")
	values = append(values, benchfmt.Value{Value: math.Round(t.Achieved(run.MeasuredSeconds)*1e6) / 1e6, Unit: "goodput-req/s"})
	add(t.Attempts, measure.PercentOf(t.Rejections.Total(), t.Attempts), "rejected-%")
	add(t.Offered, measure.PercentOf(t.Failed+t.Unsent, t.Offered), "failed-%")
	add(lag.Count, lag.P99Ms/1000, "watch-lag-p99-sec")
	cpu := measure.CPUPerRequest(run)
	add(int64(math.Ceil(cpu)), cpu/1000, "server-cpu-sec/op")
	peak, scrapes := measure.PeakMemory(run, "")
	add(scrapes, float64(peak), "server-peak-B")
	for _, l := range run.Lifecycle {
		name := token(l.Objects) + "." + token(l.Name) + "." + token(string(l.After))
		add(l.Expected, l.Latency.P50Ms/1000, name+"-p50-sec")
		add(l.Expected, l.Latency.P99Ms/1000, name+"-p99-sec")
		add(l.Expected, measure.PercentOf(l.Unfinished, l.Expected), name+"-unfinished-%")
	}
	return values
}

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
	"github.com/cpload/kubectl-cpload/profiles"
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
			values := benchmarkValues(run)
			if len(values) == 0 {
				fmt.Fprintf(&out, "# The run %s has none of these figures, and is left out.\n", token(run.ID))
				continue
			}
			if err := writer.Write(&benchfmt.Result{Config: config, Name: name, Iters: int(run.Totals.Offered), Values: values}); err != nil {
				return err
			}
		}
	}
	_, err := w.Write(out.Bytes())
	return err
}

// benchmarkValues leaves out a figure that has no sample.
func benchmarkValues(run result.Run) (values []benchfmt.Value) {
	add := func(prefix string, m measure.Metric, s measure.Selection) {
		r := m.Read(s)
		if m.Unit == bench.Milliseconds {
			r.Value /= 1000
		}
		if r.Samples > 0 {
			values = append(values, benchfmt.Value{Value: math.Round(r.Value*1e6) / 1e6, Unit: prefix + m.Benchmark})
		}
	}
	for _, m := range measure.Catalogue {
		if m.Benchmark != "" && m.Name != measure.Unfinished {
			add("", m, measure.Whole(&run))
		}
	}
	for _, s := range measure.Timed(&run) {
		for _, name := range when(s.After != "", []profiles.Metric{profiles.P50, profiles.P99, measure.Unfinished}) {
			add(token(s.Objects)+"."+token(s.Timing)+"."+token(string(s.After))+"-", measure.Find(name), s)
		}
	}
	return values
}

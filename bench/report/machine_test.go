package report

import (
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/result"
)

func TestJUnitAgreesWithTheExitCode(t *testing.T) {
	fast := func(status result.Status) *bench.Result {
		r := steadyResult("r", 2, 10, time.Millisecond, 0)
		r.Runs[1].Status = status
		return r
	}
	docs := textDocuments(t, unchanged)
	held, failed := docs["search"].(*bench.Search).Steps[:1], docs["search"].(*bench.Search).Steps[1:2]
	passing := []bench.Point{{Result: fast(result.Complete)}}
	side := bench.Side{Result: fast(result.Interrupted)}
	strict, same := bench.DefaultRule(), comparisonOf(t, 5, 10*time.Millisecond, false)
	for i := range same.Candidate.Result.Runs { // a series too noisy to tell, which the verdict does not need
		same.Candidate.Result.Runs[i].Series[0].Latency.Total.P50Ms *= float64(i+1) / 3
	}
	strict.Strict = true
	within, err := bench.Compare(same.Base, same.Candidate, strict)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		doc           bench.Document
		failed, erred bool
	}{
		"passed":                          {doc: fast(result.Complete)},
		"a threshold failed":              {doc: docs["result"], failed: true},
		"invalid":                         {doc: fast(result.Invalid), erred: true},
		"interrupted":                     {doc: fast(result.Interrupted), erred: true},
		"regressed":                       {doc: docs["comparison"], failed: true},
		"within, strict":                  {doc: within},
		"an unjudged gate, strict":        {doc: comparisonOf(t, 5, 10*time.Millisecond, true), failed: true},
		"inconclusive":                    {doc: comparisonOf(t, 5, 11*time.Millisecond, false)},
		"inconclusive, strict":            {doc: comparisonOf(t, 5, 11*time.Millisecond, true), failed: true},
		"one run":                         {doc: comparisonOf(t, 1, 20*time.Millisecond, false)},
		"one run, strict":                 {doc: comparisonOf(t, 1, 20*time.Millisecond, true), failed: true},
		"not judged":                      {doc: bench.Unjudged(side, side, bench.DefaultRule(), errors.New("stopped")), erred: true},
		"a load held":                     {doc: docs["search"]},
		"no load held":                    {doc: &bench.Search{Best: -1, Steps: failed}, failed: true},
		"search stopped":                  {doc: &bench.Search{Interrupted: true, Steps: held}, erred: true},
		"every point passed":              {doc: &bench.Sweep{Points: passing}},
		"a point failed":                  {doc: docs["sweep"], failed: true},
		"a violation":                     {doc: docs["replicas"], failed: true},
		"a history whose step was mended": {doc: trendOf(t, unchanged, 1/1.5)},
		"a doubled night":                 {doc: docs["trend"], failed: true},
		"sweep stopped":                   {doc: &bench.Sweep{Points: passing, Interrupted: true}, erred: true},
	} {
		if got := readJUnit(t, c.doc); got.Tests == 0 || got.Failures > 0 != c.failed || got.Errors > 0 != c.erred || (c.doc.Outcome() == bench.Passed) != (!c.failed && !c.erred) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

// readLog returns the histograms of each tag.
func readLog(t *testing.T, doc bench.Document) map[string][]*hdr.Histogram {
	t.Helper()
	byTag := map[string][]*hdr.Histogram{}
	for reader := hdr.NewHistogramLogReader(strings.NewReader(written(t, "hlog", doc))); ; {
		h, err := reader.NextIntervalHistogram()
		if err != nil {
			t.Fatal(err)
		}
		if h == nil {
			return byTag
		}
		byTag[h.Tag()] = append(byTag[h.Tag()], h)
	}
}

func TestTheIntervalLogKeepsTimesAndCountsEachRequestOnce(t *testing.T) {
	r := steadyResult("r", 2, 30, time.Millisecond, 0)
	for i := range r.Runs {
		run := &r.Runs[i]
		run.StartedAt = run.StartedAt.Add(time.Duration(i)*time.Minute + 250*time.Millisecond)
		run.Stages[0].StartSeconds, run.Stages[0].Seconds = 1, 1.5
		run.Timeline = []result.Interval{
			{Seconds: 1}, {StartSeconds: 1, Seconds: 1, Latency: steps(20, time.Millisecond)}, {StartSeconds: 2, Seconds: 0.5, Latency: steps(10, time.Millisecond)},
		}
	}
	log, start := readLog(t, r), r.Runs[0].StartedAt.UnixMilli()
	for tag, want := range map[string]string{
		"":                          "0 in 0-1000, 20 in 1000-2000, 10 in 2000-2500, 0 in 60000-61000, 20 in 61000-62000, 10 in 62000-62500",
		"main/operator/get///total": "30 in 1000-2500, 30 in 61000-62500",
	} {
		var got []string
		for _, h := range log[tag] {
			got = append(got, fmt.Sprintf("%d in %d-%d", h.TotalCount(), h.StartTimeMs()-start, h.EndTimeMs()-start))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("tag %q of %q: got %q, want %s", tag, slices.Collect(maps.Keys(log)), got, want)
		}
	}
}

func TestEachCompleteRunIsOneSample(t *testing.T) {
	r := steadyResult("r", 3, 100, 10*time.Millisecond, 0)
	r.Runs[1].Status = result.Invalid
	results := readBenchmarks(t, r)
	if len(results) != 2 {
		t.Fatalf("got %d samples, want 2", len(results))
	}
	p99, _ := results[1].Value("p99-sec")
	goodput, _ := results[1].Value("goodput-req/s")
	if want := r.Runs[2].Totals.Latency.Total.P99Ms; figure.Millis(p99*1000) != figure.Millis(want) || goodput != 10 || results[1].Iters != 100 {
		t.Errorf("got %+v, want 100 requests at 10/s with a p99 of %v ms", results[1], want)
	}
}

func TestJUnitHasTheAttributesThatReadersExpect(t *testing.T) {
	var read struct {
		Skipped *int `xml:"skipped,attr"`
		Suite   struct {
			Seconds float64 `xml:"time,attr"`
			Skipped *int    `xml:"skipped,attr"`
		} `xml:"testsuite"`
	}
	err := xml.Unmarshal([]byte(written(t, JUnit, steadyResult("r", 2, 10, time.Millisecond, 0))), &read)
	if err != nil || read.Skipped != nil || read.Suite.Skipped == nil || read.Suite.Seconds != 20 {
		t.Errorf("got %+v, %v", read, err)
	}
}

func TestTheEndOfANameIsNotTakenForGOMAXPROCS(t *testing.T) {
	r := steadyResult("r", 1, 10, time.Millisecond, 0)
	sweep := &bench.Sweep{Flags: []string{"qps"}, Points: []bench.Point{{Values: []string{"-1"}, Result: r}, {Values: []string{"pool-8"}, Result: r}}}
	for i, read := range readBenchmarks(t, sweep) {
		_, parts := read.Name.Parts()
		if last, _ := url.PathUnescape(string(parts[len(parts)-1])); last != "/qps="+sweep.Points[i].Values[0] {
			t.Errorf("benchstat reads the parts %q", parts)
		}
	}
}

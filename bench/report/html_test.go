package report

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/load/result"
)

// htmlSamples has a document of each kind, in which each name and message went through text.
func htmlSamples(t *testing.T, text func(string) string) map[string]bench.Document {
	r := troubled(text)
	r.Host.Name, r.Tool.Version = text("host"), text("v1")
	run := &r.Runs[0]
	for i := range 20 {
		run.Timeline = append(run.Timeline, result.Interval{
			StartSeconds: float64(i), Seconds: 1, Offered: 200, Succeeded: 195, Failed: 5,
			Rejections: result.Rejections{result.Cause(text("apf")): 5}, Latency: steps(10, time.Second),
		})
	}
	run.Stages[1].StartSeconds = 10
	gate := bench.Gate{
		Metric: "p99", Subject: bench.Subject{Clients: text("writers")}, Unit: bench.Milliseconds, Base: 10, Candidate: 15, Change: new(1.5), Low: new(1.4), High: new(1.6),
		Tolerated: 1.1, Verdict: bench.Regressed, Note: text("note"),
	}
	limit, reason := bench.Limit(text("latency")), text("reason")
	return map[string]bench.Document{
		"result": r, "replicas": replicas(text), "trend": trendOf(t, text, 2),
		"comparison": &bench.Comparison{
			Verdict: bench.Regressed, Gates: []bench.Gate{gate}, Warnings: run.Warnings,
			Base: bench.Side{Label: text("old"), Result: r}, Candidate: bench.Side{Label: text("new"), Result: r},
		},
		"search": &bench.Search{GaveWay: limit, Reason: reason, Steps: []bench.Step{
			{Scale: 1, Offered: 123, Achieved: 123, Held: true, Result: r},
			{Scale: 2, Offered: 246, Achieved: 150, GaveWay: limit, Reason: reason, Result: r},
		}},
		"sweep": &bench.Sweep{Flags: []string{text("qps")}, Points: []bench.Point{{Values: []string{text("5")}, Result: r}}},
	}
}

func htmlParsed(t *testing.T, doc bench.Document) (source string, root *html.Node) {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, doc, HTML); err != nil {
		t.Fatal(err)
	}
	root, err := html.Parse(strings.NewReader(out.String()))
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), root
}

// htmlContent returns the elements in order, with their attributes' names, and the text.
func htmlContent(root *html.Node) (elements []string, text string) {
	var b strings.Builder
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			b.WriteString(n.Data)
		}
		if n.Type == html.ElementNode {
			elements = append(elements, n.Data)
			for _, a := range n.Attr {
				elements = append(elements, "@"+a.Key)
			}
		}
	}
	return elements, b.String()
}

func TestHTMLKeepsNamesAsText(t *testing.T) {
	const attack = `"'></title></svg><script>alert(1)</script><img src=x onerror=y>&amp;` + "\x1b[2J\u202e\xff"
	// Causes are matched by name, and long labels thin an axis out, so the harmless pages get a suffix too.
	harmless := htmlSamples(t, func(s string) string { return s + strings.Repeat("-", len(attack)) })
	for kind, doc := range htmlSamples(t, func(s string) string { return s + attack }) {
		source, root := htmlParsed(t, doc)
		_, tame := htmlParsed(t, harmless[kind])
		got, text := htmlContent(root)
		if want, _ := htmlContent(tame); !slices.Equal(got, want) {
			t.Errorf("%s: a name changed the page's elements or attributes", kind)
		}
		if !strings.Contains(text, safetext.Line(attack)) || strings.ContainsAny(source, "\x1b\u202e\ufffd") {
			t.Errorf("%s: the name is not shown as visible text", kind)
		}
	}
}

func TestHTMLNeedsNothingButItsOwnStyleSheet(t *testing.T) {
	for kind, doc := range htmlSamples(t, unchanged) {
		source, root := htmlParsed(t, doc)
		if again, _ := htmlParsed(t, doc); again != source {
			t.Errorf("%s: the same document gave two pages", kind)
		}
		elements, _ := htmlContent(root)
		for _, outside := range []string{"script", "link", "img", "@src", "@href", "@style"} {
			if slices.Contains(elements, outside) {
				t.Errorf("%s has a %s", kind, outside)
			}
		}
		var policy, style string
		for n := range root.Descendants() {
			switch {
			case n.Type != html.ElementNode:
			case n.Data == "style":
				style = n.FirstChild.Data
			case n.Data == "meta" && n.Attr[0].Val == "Content-Security-Policy":
				policy = n.Attr[1].Val
			}
		}
		sum := sha256.Sum256([]byte(style))
		if !strings.HasPrefix(policy, "default-src 'none';") || !strings.Contains(policy, base64.StdEncoding.EncodeToString(sum[:])) {
			t.Errorf("%s: the policy %q does not allow just the style sheet", kind, policy)
		}
	}
}

func TestHTMLShowsTheFigures(t *testing.T) {
	samples := htmlSamples(t, unchanged)
	for kind, wanted := range map[string][]string{
		"result":     {"FAILED", "of 200.0/s offered", "100 of 4,000 requests", "every ConfigMap needs an owner", "Watch lag", "qps=50", "few-samples"},
		"comparison": {"REGRESSED", "15.0ms", "+40.0% to +60.0%", "+10.0%"},
		"search":     {"123.0/s held", "latency: reason", "Rejections at step 2"},
		"replicas":   {"INCONSISTENT", "Backlog", "The server's memory", "Seats in use", "audit ID 6f1c", "By endpoint"},
		"trend":      {"REGRESSED", "build=4", "regressed"},
		"sweep":      {"qps=5", "FAIL"},
	} {
		_, root := htmlParsed(t, samples[kind])
		_, text := htmlContent(root)
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("%s does not say %q", kind, want)
			}
		}
	}
}

func TestHTMLOfNextToNothing(t *testing.T) {
	one := runOf("one", result.Series{Stage: "main", Stats: served(1, 0, 0)})
	one.Timeline = []result.Interval{{Seconds: 1, Offered: 1, Succeeded: 1, Latency: steps(1, 0)}}
	refused := runOf("refused", result.Series{Stats: result.Stats{Offered: 1, Failed: 1}})
	refused.MeasuredSeconds, refused.Stages[0].Seconds = 0, 0
	refused.Timeline = []result.Interval{{Offered: 1, Failed: 1, Rejections: result.Rejections{result.CauseAPF: 1}}}
	docs := []bench.Document{&bench.Search{Best: -1, Interrupted: true}, &bench.Sweep{Interrupted: true}}
	for _, runs := range [][]result.Run{nil, {{Status: result.Interrupted}}, {one}, {refused}} {
		r := resultOf(bench.Target{}, runs...)
		side := bench.Side{Result: r}
		docs = append(docs, r,
			&bench.Comparison{Base: side, Candidate: side, Gates: []bench.Gate{{}, {Unit: bench.Percent, Change: new(0.0)}}},
			&bench.Search{Best: -1, Steps: []bench.Step{{Result: r}}}, &bench.Search{Steps: []bench.Step{{Held: true, Result: r}}},
			&bench.Sweep{Points: []bench.Point{{Result: r}}})
	}
	nonsense := regexp.MustCompile(`\bNaN|\bInf\b|%!|ZgotmplZ|(width|height)="-`)
	for i, doc := range append(docs, slices.Collect(maps.Values(htmlSamples(t, unchanged)))...) {
		if source, _ := htmlParsed(t, doc); nonsense.MatchString(source) {
			t.Errorf("document %d, a %T, holds %q", i, doc, nonsense.FindString(source))
		}
	}
}

func TestHTMLSpectrumEndsAtTheSlowestSample(t *testing.T) {
	for _, n := range []int{1, 9, 999, 20_000} {
		h := result.MergeHistograms(steps(n-1, time.Millisecond), result.NewHistogram(time.Second))
		points := tailPoints(h)
		if last := points[len(points)-1]; last.Y != h.MaxMs || math.Abs(math.Pow(10, last.X)-float64(n+1)) > 1e-6 {
			t.Errorf("%d samples end at %+v", n, last)
		}
	}
}

func TestHTMLRatesCountOnlyMeasuredTime(t *testing.T) {
	// An even 100/s, measured from half-way through one interval to half-way through another.
	run := result.Run{
		Totals: result.Stats{Offered: 200},
		Stages: []result.StageSpan{{Seconds: 1.5}, {Measured: true, StartSeconds: 1.5, Seconds: 2}},
		Timeline: []result.Interval{
			{Seconds: 1}, {StartSeconds: 1, Seconds: 1, Offered: 50, Succeeded: 50},
			{StartSeconds: 2, Seconds: 1, Offered: 100, Succeeded: 100}, {StartSeconds: 3, Seconds: 0.5, Offered: 50, Succeeded: 50},
		},
	}
	for _, trace := range overTime(run)[0].Traces {
		if len(trace.Dots) != 3 {
			t.Errorf("%s has %d points, want 3", trace.Name, len(trace.Dots))
		}
		for _, dot := range trace.Dots {
			if dot.Label != trace.Name+" 100.0/s" {
				t.Errorf("got %q, want 100/s", dot.Label)
			}
		}
	}
}

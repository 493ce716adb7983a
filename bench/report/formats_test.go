package report

import (
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"html"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markup "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/perf/benchfmt"
	"pgregory.net/rapid"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// reports keeps what has been written, since pooling histograms is most of these tests' time.
var reports = map[[2]any]string{}

// written must not be given a document that has changed since it last was.
func written(t rapid.TB, format Format, doc bench.Document) string {
	t.Helper()
	if text, found := reports[[2]any{format, doc}]; found {
		return text
	}
	var out strings.Builder
	if err := Write(&out, doc, format); err != nil {
		t.Fatalf("%s: %v", format, err)
	}
	reports[[2]any{format, doc}] = out.String()
	return out.String()
}

// steadyResult has runs of n requests in 10 s, each run a little slower than the last.
func steadyResult(name string, runs, n int, server, throttle time.Duration) *bench.Result {
	r := resultOf(bench.Target{Kind: bench.Core, User: "cpload"})
	for i := range runs {
		stats := served(n, server+server*time.Duration(i)/100, throttle)
		r.Runs = append(r.Runs, runOf(name+strconv.Itoa(i), result.Series{Stage: "main", Clients: "operator", Verb: profiles.Get, Stats: stats}))
	}
	h := r.Runs[0].Totals.Latency.Total
	r.Thresholds = []bench.Check{{Name: "p99 <= 100ms", Metric: "p99", Unit: bench.Milliseconds, Limit: 100, Observed: h.P99Ms, Samples: h.Count, Passed: h.P99Ms <= 100}}
	return r
}

func comparisonOf(t rapid.TB, runs int, candidate time.Duration, strict bool) *bench.Comparison {
	rule := bench.DefaultRule()
	rule.Gates, rule.Strict = append(rule.Gates, "p999"), strict
	c, err := bench.Compare(
		bench.Side{Label: "before.json", Result: steadyResult("a", runs, 1000, 10*time.Millisecond, 0)},
		bench.Side{Label: "after.json", Result: steadyResult("b", runs, 1000, candidate, 0)}, rule)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c
}

// textDocuments has one document of each kind. Each name and message in them goes through text.
func textDocuments(t rapid.TB, text func(string) string) map[string]bench.Document {
	named := func(r *bench.Result) *bench.Result {
		r.Profile.Metadata.Name, r.Thresholds[0].Name = text("example"), text(r.Thresholds[0].Name)
		return r
	}
	c := comparisonOf(t, 5, 15*time.Millisecond, false)
	c.Base.Label, c.Candidate.Label = text(c.Base.Label), text(c.Candidate.Label)
	for i, g := range c.Gates {
		if g.Clients != "" {
			c.Gates[i].Clients = text(g.Clients)
		}
	}
	c.Base.Name, c.Candidate.Name = text("v1.32.3"), text("v1.34.3")
	c.Warnings = []result.Warning{{Code: "hosts-differ", Message: text("the runs were made on different hosts")}}
	named(c.Base.Result)

	reason := text("the threshold p99 <= 100ms failed, with the time going to the server")
	search := &bench.Search{MaxScale: 64, Best: 3, Confirmed: true, Low: new(14.08), High: new(14.77), GaveWay: bench.LimitLatency, Reason: reason}
	for _, step := range []struct{ n, ms int }{{100, 20}, {200, 400}, {141, 60}, {141, 62}} {
		s := bench.Step{Scale: float64(step.n) / 100, Offered: float64(step.n) / 10, Achieved: float64(step.n) / 10, Held: step.ms < 100}
		if s.Result = named(steadyResult("s", 1, step.n, time.Duration(step.ms)*time.Millisecond, 0)); !s.Held {
			s.GaveWay, s.Reason = bench.LimitLatency, reason
		}
		search.Steps = append(search.Steps, s)
	}

	sweep := bench.NewSweep([]string{text("qps"), "burst"})
	for i, qps := range []string{"5", "20", "-1"} {
		wait := []time.Duration{4 * time.Second, 50 * time.Millisecond, 0}[i]
		sweep.Points = append(sweep.Points, bench.Point{Values: []string{text(qps), "10"}, Result: named(steadyResult("p", 2, 100, 5*time.Millisecond, wait))})
		sweep.Points[i].Result.Runs[0].Server = []result.ServerStage{serverStage(text, "", int64(i+2)<<28)}
	}
	return map[string]bench.Document{"result": troubled(text), "replicas": replicas(text), "comparison": c, "search": search, "sweep": sweep, "trend": trendOf(t, text, 2)}
}

// styleSheet matches what every page has alike, and another test checks.
var styleSheet = regexp.MustCompile(`(?s)<style>.*</style>|sha256-[^"]*`)

func TestGoldenFormats(t *testing.T) {
	for kind, doc := range textDocuments(t, unchanged) {
		for format, extension := range map[Format]string{
			"table": ".txt", "markdown": ".md", "csv": ".csv", "html": ".html", "junit": ".xml", "hlog": ".hlog", "benchfmt": ".bench",
		} {
			if Check(doc, format) != nil {
				continue
			}
			got, path := styleSheet.ReplaceAllString(written(t, format, doc), ""), "testdata/"+kind+extension
			if kind == "result" {
				path = "testdata/troubled" + extension
			}
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || got != string(want) {
				t.Errorf("the output differs from %s (%v); -update rewrites it:\n%s", path, err, got)
			}
		}
	}
}

func TestCheckNamesTheFormatsThatFit(t *testing.T) {
	for _, format := range allFormats {
		if err := Check(new(bench.Result), format); err != nil {
			t.Error(err)
		}
	}
	for format, want := range map[Format]string{
		"xml":  `there is no format "xml"; choose from table, json, yaml, markdown, csv, junit, html`,
		"hlog": "a search cannot be written as hlog; choose from table, json, yaml, markdown, csv, junit, html",
	} {
		if err := Check(new(bench.Search), format); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

var (
	htmlComment = regexp.MustCompile(`<!--.*?-->`)
	htmlElement = regexp.MustCompile(`<[^>]*>`)
)

// renderMarkdown lets raw HTML through, so that any which we failed to escape shows.
func renderMarkdown(t rapid.TB, source string) (tags []string, text string) {
	var out strings.Builder
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markup.WithUnsafe()))
	if err := parser.Convert([]byte(source), &out); err != nil {
		t.Fatalf("%v", err)
	}
	page := htmlComment.ReplaceAllString(out.String(), "")
	return htmlElement.FindAllString(page, -1), html.UnescapeString(htmlElement.ReplaceAllString(page, ""))
}

func readCSV(t *testing.T, text string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

type readCases struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Cases    []struct {
		Name    string   `xml:"name,attr"`
		Class   string   `xml:"classname,attr"`
		Failure []string `xml:"failure"`
		Error   []string `xml:"error"`
		Output  string   `xml:"system-out"`
	} `xml:"testsuite>testcase"`
}

func readJUnit(t *testing.T, doc bench.Document) readCases {
	t.Helper()
	var read readCases
	if err := xml.Unmarshal([]byte(written(t, "junit", doc)), &read); err != nil {
		t.Fatal(err)
	}
	failures, errs := 0, 0
	for _, c := range read.Cases {
		failures, errs = failures+len(c.Failure), errs+len(c.Error)
	}
	if read.Tests != len(read.Cases) || read.Failures != failures || read.Errors != errs {
		t.Errorf("the counts are not those of the cases: %+v", read)
	}
	return read
}

func readBenchmarks(t *testing.T, doc bench.Document) (results []*benchfmt.Result) {
	t.Helper()
	for reader := benchfmt.NewReader(strings.NewReader(written(t, "benchfmt", doc)), "out"); reader.Scan(); {
		switch record := reader.Result().(type) {
		case *benchfmt.Result:
			results = append(results, record.Clone())
		case *benchfmt.SyntaxError:
			t.Error(record)
		}
	}
	return results
}

func TestHostileTextStaysTextForEachParser(t *testing.T) {
	harmless := textDocuments(t, unchanged)
	// shape is what a name must not change: the elements, rows, cases, benchmarks and tags that a reader finds.
	shape := func(t *testing.T, doc bench.Document) string {
		tags, _ := renderMarkdown(t, written(t, Markdown, doc))
		counts := []int{len(readCSV(t, written(t, CSV, doc))), readJUnit(t, doc).Tests}
		if Check(doc, Benchfmt) == nil {
			counts = append(counts, len(readBenchmarks(t, doc)))
		}
		if Check(doc, HLog) == nil {
			counts = append(counts, len(readLog(t, doc)))
		}
		return fmt.Sprint(counts, tags)
	}
	shapes := map[string]string{}
	for kind, doc := range harmless {
		shapes[kind] = shape(t, doc)
	}
	for _, attack := range []string{
		"=cmd()|' /C calc'!A0", "<script>alert(1)</script> a|b \\| `c` *d* &amp; ]]>", "\x1b[2J\r\n# h\nBenchmarkX 1 2 ns/op\n\u202e\xff",
		"@team ![i](https://a.example/b) www.example.com me@example.com ~~s~~", "- x;=1+1", "1. x", "\t+1",
	} {
		for kind, doc := range textDocuments(t, func(s string) string { return attack + s }) {
			t.Run(kind, func(t *testing.T) {
				shown := safetext.Line(attack)
				for _, format := range []Format{"table", "markdown", "csv", "junit", "hlog", "benchfmt"} {
					if Check(doc, format) == nil && strings.ContainsAny(written(t, format, doc), neverPrinted) {
						t.Errorf("%s holds a control character of %q", format, attack)
					}
				}

				if got := shape(t, doc); got != shapes[kind] {
					t.Errorf("%q changed a report's shape to\n%s\nfrom\n%s", attack, got, shapes[kind])
				}
				_, text := renderMarkdown(t, written(t, Markdown, doc))
				rows := readCSV(t, written(t, CSV, doc))
				if !strings.Contains(text, shown) || !strings.Contains(fmt.Sprint(readJUnit(t, doc)), shown) ||
					!strings.Contains(fmt.Sprint(rows), strings.ReplaceAll(shown, ";=", ";'=")) {
					t.Errorf("%q was lost", attack)
				}
				for _, cell := range slices.Concat(rows...) {
					if _, err := strconv.ParseFloat(cell, 64); err != nil && strings.IndexAny(cell, "=+-@\t\r") == 0 {
						t.Errorf("a spreadsheet would run %q", cell)
					}
				}
			})
		}
	}
}

func TestEveryTableFits(t *testing.T) {
	texts := rapid.SliceOfN(hostile, 20, 20)
	for seed := range 4 {
		drawn, i := texts.Example(seed), 0
		for _, doc := range textDocuments(t, func(string) string { i++; return drawn[i%len(drawn)] }) {
			fits(t, written(t, Table, doc))
		}
	}
}

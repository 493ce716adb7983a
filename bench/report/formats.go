package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

// Format is a way to write a document. Its value is the name that -o takes.
type Format string

// The formats.
const (
	// Table is the summary for a terminal, in 100 columns. Its last line is the whole verdict.
	Table Format = "table"
	// JSON and YAML hold the whole document, and [bench.Read] opens them.
	JSON Format = "json"
	YAML Format = "yaml"
	// Markdown is in GitHub's dialect.
	Markdown Format = "markdown"
	CSV      Format = "csv"
	JUnit    Format = "junit"
	// HTML is one page with charts, which needs no script and no other file.
	HTML Format = "html"
	// HLog is HdrHistogram's interval log.
	HLog Format = "hlog"
	// Benchfmt is Go's benchmark format, which benchstat reads.
	Benchfmt Format = "benchfmt"
)

var allFormats = []Format{Table, JSON, YAML, Markdown, CSV, JUnit, HTML, HLog, Benchfmt}

// Formats lists those in which a document of this kind, which may be empty, can be written.
func Formats(kind bench.Document) []Format {
	_, formats := formatsFor(kind)
	return formats
}

// formatsFor returns what a kind of document is called, and the formats that can hold it.
func formatsFor(kind bench.Document) (name string, formats []Format) {
	without := func(unfit ...Format) []Format {
		return slices.DeleteFunc(slices.Clone(allFormats), func(format Format) bool { return slices.Contains(unfit, format) })
	}
	// An interval log is one timeline of one set-up, and a search's steps or a trend's points are not samples of one benchmark.
	switch kind.(type) {
	case *bench.Comparison:
		return "comparison", without(HLog)
	case *bench.Search:
		return "search", without(HLog, Benchfmt)
	case *bench.Trend:
		return "trend", without(HLog, Benchfmt)
	case *bench.Sweep:
		return "sweep", without(HLog)
	case *bench.Usage:
		return "usage report", without(CSV, JUnit, HLog, Benchfmt)
	}
	return "result", without()
}

// Check says whether a document of this kind, which may be empty, can be written in the format.
func Check(kind bench.Document, format Format) error {
	name, fitting := formatsFor(kind)
	choices := strings.Join(fold.Map(fitting, func(f Format) string { return string(f) }), ", ")
	switch {
	case slices.Contains(fitting, format):
		return nil
	case slices.Contains(allFormats, format):
		return fmt.Errorf("a %s cannot be written as %s; choose from %s", name, format, choices)
	}
	return fmt.Errorf("there is no format %q; choose from %s", format, choices)
}

// Write writes doc in the format, with no escape codes.
func Write(w io.Writer, doc bench.Document, format Format) error {
	return Style{}.Write(w, doc, format)
}

// Style says how a Table may look. The other formats ignore it.
type Style struct {
	// Color allows colour and weight.
	Color bool
}

// Write writes doc in the format.
func (s Style) Write(w io.Writer, doc bench.Document, format Format) error {
	if err := Check(doc, format); err != nil {
		return err
	}
	switch format {
	case JSON:
		return writeJSON(w, doc)
	case YAML:
		return writeYAML(w, doc)
	}
	doc = bench.Shown(doc)
	switch format {
	case CSV:
		return writeCSV(w, doc)
	case JUnit:
		return writeJUnit(w, doc)
	case HLog:
		return writeIntervalLog(w, doc.(*bench.Result))
	case Benchfmt:
		return writeBenchmarks(w, doc)
	}
	var text string
	var err error
	switch p := pageOf(doc); format {
	case Markdown:
		text = p.Markdown()
	case HTML:
		if text, err = p.HTML(); err != nil {
			return fmt.Errorf("turning the result into HTML: %w", err)
		}
	default:
		text = p.Terminal(s.Color)
	}
	_, err = io.WriteString(w, text)
	return err
}

// pageOf returns the one list of sections that Table, Markdown and HTML all render.
func pageOf(doc bench.Document) *page.Page {
	switch d := doc.(type) {
	case *bench.Comparison:
		return comparisonPage(d)
	case *bench.Search:
		return searchPage(d)
	case *bench.Trend:
		return trendPage(d)
	case *bench.Sweep:
		return sweepPage(d)
	case *bench.Usage:
		return usagePage(d)
	}
	return resultPage(doc.(*bench.Result))
}

// token makes a name one word for formats that have no quoting. It encodes
// bytes as a URL does, so that names that differ stay different.
func token(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '.' || c == '_' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

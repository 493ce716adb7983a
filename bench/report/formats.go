package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench"
)

// Formats lists the names that Write takes.
func Formats() []string {
	return []string{"table", "json", "yaml", "markdown", "csv", "junit", "html", "hlog", "benchfmt"}
}

// formatsFor returns what a kind of document is called, and the formats that can hold it.
func formatsFor(kind bench.Document) (name string, formats []string) {
	without := func(unfit ...string) []string {
		return slices.DeleteFunc(Formats(), func(format string) bool { return slices.Contains(unfit, format) })
	}
	// An interval log is one timeline of one set-up, and a search's steps are not samples of one benchmark.
	switch kind.(type) {
	case *bench.Comparison:
		return "comparison", without("hlog")
	case *bench.Search:
		return "search", without("hlog", "benchfmt")
	case *bench.Sweep:
		return "sweep", without("hlog")
	}
	return "result", Formats()
}

// Check says whether a document of this kind, which may be empty, can be written in the format.
func Check(format string, kind bench.Document) error {
	name, fitting := formatsFor(kind)
	switch {
	case slices.Contains(fitting, format):
		return nil
	case slices.Contains(Formats(), format):
		return fmt.Errorf("a %s cannot be written as %s; choose from %s", name, format, strings.Join(fitting, ", "))
	}
	return fmt.Errorf("there is no format %q; choose from %s", format, strings.Join(fitting, ", "))
}

// Write writes doc in the format. Only a table heeds the style.
func Write(w io.Writer, format string, doc bench.Document, style Style) error {
	if err := Check(format, doc); err != nil {
		return err
	}
	switch format {
	case "json":
		return JSON(w, doc)
	case "yaml":
		return YAML(w, doc)
	case "markdown":
		return writeMarkdown(w, doc)
	case "csv":
		return writeCSV(w, doc)
	case "junit":
		return writeJUnit(w, doc)
	case "html":
		return writeHTML(w, doc)
	case "hlog":
		return writeIntervalLog(w, doc.(*bench.Result))
	case "benchfmt":
		return writeBenchmarks(w, doc)
	}
	return writeTable(w, doc, style)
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

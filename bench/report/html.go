package report

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // the template and its style sheet
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/load/result"
)

var (
	//go:embed html.tmpl
	htmlSource string
	//go:embed html.css
	htmlStyle string
)

var htmlTemplate = sync.OnceValue(func() *template.Template {
	// A browser hashes the style sheet after turning CRLF, as from a Windows checkout, into LF.
	style := strings.ReplaceAll(htmlStyle, "\r\n", "\n")
	sum := sha256.Sum256([]byte(style))
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text":  Text,
		"style": func() template.CSS { return template.CSS(style) },
		"policy": func() string {
			return "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
		},
	}).Parse(htmlSource))
})

// htmlPage is a whole report. All its text is raw: the template makes it safe.
type htmlPage struct {
	Kind, Title, Subtitle string
	Verdict               htmlNotice
	Figures               []htmlFigure
	// Notices is what to know before reading any chart.
	Notices  []htmlNotice
	Sections []htmlSection
}

type htmlNotice struct{ Class, Lead, Text string }

func htmlRuling(r ruling) htmlNotice { return htmlNotice{htmlTones[r.word.tone], r.word.text, r.text} }

type htmlFigure struct{ Label, Value, Detail, Class string }

// htmlSection shows those of its parts that are set, in this order.
type htmlSection struct {
	Title, Aside string
	// Folded sections open on a click.
	Folded bool
	Charts []chart.Drawing
	Gates  []htmlGate
	Table  htmlTable
	Notes  []string
}

type htmlTable struct {
	Head []htmlCell
	Rows []htmlRow
}

type htmlRow struct {
	Cells []htmlCell
	// Bar is a share, drawn after the cells.
	Bar *chart.Box
	// Quotes are messages, shown under the row.
	Quotes []string
}

type htmlCell struct{ Text, Class string }

var htmlTones = [...]string{faint: "faint", strong: "strong", title: "strong", good: "good", caution: "caution", bad: "bad"}

func htmlGrid(cols []column, rows [][]cell) htmlTable {
	var t htmlTable
	align := map[bool]string{true: "figure", false: "name"}
	for _, col := range cols {
		t.Head = append(t.Head, htmlCell{col.heading, align[col.figure]})
	}
	for _, row := range rows {
		var out htmlRow
		for i, c := range row {
			out.Cells = append(out.Cells, htmlCell{c.text, join(" ", align[cols[i].figure], htmlTones[c.tone])})
		}
		t.Rows = append(t.Rows, out)
	}
	return t
}

// add leaves out a section that has nothing to show.
func (p *htmlPage) add(s htmlSection) {
	if len(s.Charts)+len(s.Gates)+len(s.Table.Rows) > 0 {
		p.Sections = append(p.Sections, s)
	}
}

func (p *htmlPage) warn(warnings []result.Warning) {
	for _, w := range warnings {
		p.Notices = append(p.Notices, htmlNotice{"caution", "Warning", w.Message + " [" + w.Code + "]"})
	}
}

func writeHTML(w io.Writer, doc bench.Document) error {
	var p htmlPage
	switch d := doc.(type) {
	case *bench.Result:
		p.result(d)
	case *bench.Comparison:
		p.comparison(d)
	case *bench.Search:
		p.search(d)
	case *bench.Sweep:
		p.sweep(d)
	default:
		return fmt.Errorf("a %T has no HTML report", doc)
	}
	var out bytes.Buffer
	if err := htmlTemplate().Execute(&out, p); err != nil {
		return fmt.Errorf("turning the result into HTML: %w", err)
	}
	_, err := out.WriteTo(w)
	return err
}

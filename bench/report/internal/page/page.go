// Package page is a report before it has a form: a verdict and a list of sections.
// It renders them for a terminal, as Markdown and as HTML.
//
// All text in a Page is raw. Each renderer makes all of it safe, so no section can forget to.
package page

import (
	"slices"

	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/styled"
)

// Page is a whole report.
type Page struct {
	// Kind, Title, Subtitle and Tiles head an HTML page. They repeat what the rest says.
	Kind, Title, Subtitle string
	Tiles                 []Tile

	Verdict Verdict
	// Short says that the page fits one screen, where a terminal need not give the verdict twice.
	Short bool
	// Setup says what ran, and where.
	Setup    []Field
	Sections []Section
}

// Verdict is the one word that sums a document up, and why.
type Verdict struct {
	Word styled.Text
	Text string
}

// Tile is a headline figure.
type Tile struct {
	Label  string
	Value  styled.Text
	Detail string
}

// Field is one line of a set-up. A minor one is shown only in HTML.
type Field struct {
	Label string
	Value styled.Text
	Minor bool
}

// Rank says how prominent a section is.
type Rank int

const (
	// Main sections are in plain sight everywhere.
	Main Rank = iota
	// Judging sections stand next to the verdict: last in a terminal, and first elsewhere.
	Judging
	// Detail is folded away in Markdown, which is often a comment on a pull request.
	Detail
	// Appendix is also folded away in HTML, and left out of a terminal.
	Appendix
	// Drawn is only in HTML, as it draws what other sections say.
	Drawn
)

// Section shows those of its parts that are set, in this order.
type Section struct {
	Title, Aside string
	Rank         Rank
	// Charts is called only for HTML, since drawing decodes many histograms.
	Charts func() []chart.Drawing
	Table  Table
	Items  []styled.Text
	Notes  []styled.Text
}

func (s Section) hasText() bool { return len(s.Table.Rows)+len(s.Items)+len(s.Notes) > 0 }

// Add appends sections. One that has nothing to show is never rendered.
func (p *Page) Add(sections ...Section) { p.Sections = append(p.Sections, sections...) }

// Field adds a line to the set-up, unless its value is empty.
func (p *Page) Field(label string, value styled.Text) {
	if value.Raw != "" {
		p.Setup = append(p.Setup, Field{Label: label, Value: value})
	}
}

// ranked returns, in the page's order, the sections of any of the ranks that have more than charts.
func (p *Page) ranked(ranks ...Rank) []Section {
	return slices.DeleteFunc(slices.Clone(p.Sections), func(s Section) bool { return !s.hasText() || !slices.Contains(ranks, s.Rank) })
}

// Table is a grid of cells.
type Table struct {
	Columns []Column
	Rows    []Row
}

// Column is a column of names, set to the left, or of figures, set to the right and kept whole.
type Column struct {
	Heading string
	Figure  bool
}

// Names returns columns of names.
func Names(headings ...string) []Column {
	return fold.Map(headings, func(h string) Column { return Column{h, false} })
}

// Figures returns columns of figures.
func Figures(headings ...string) []Column {
	return fold.Map(headings, func(h string) Column { return Column{h, true} })
}

// Row has a cell for each column.
type Row struct {
	Cells []styled.Text
	// Notes are shown under the row. Outside HTML, only the first is.
	Notes []string
	// Bar is drawn after the cells, and Estimate too if the page is HTML.
	Bar      *Bar
	Estimate *chart.Estimate
}

// Bar is a share from 0 to 1.
type Bar struct {
	Share float64
	Tone  styled.Tone
}

// NewTable returns a table with no rows yet.
func NewTable(columns ...[]Column) Table { return Table{Columns: slices.Concat(columns...)} }

// Add appends a row, and returns it until the next is added.
func (t *Table) Add(cells ...[]styled.Text) *Row {
	t.Rows = append(t.Rows, Row{Cells: slices.Concat(cells...)})
	return &t.Rows[len(t.Rows)-1]
}

// Drop removes the column with the heading, if the condition holds.
func (t *Table) Drop(heading string, condition bool) {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Heading == heading }); condition && i >= 0 {
		t.Columns = slices.Delete(t.Columns, i, i+1)
		for j, row := range t.Rows {
			t.Rows[j].Cells = slices.Delete(row.Cells, i, i+1)
		}
	}
}

// DropEmpty removes those of the named columns in which no row has more than a dash.
func (t *Table) DropEmpty(headings ...string) {
	for i, column := range slices.Backward(slices.Clone(t.Columns)) {
		t.Drop(column.Heading, slices.Contains(headings, column.Heading) &&
			!slices.ContainsFunc(t.Rows, func(r Row) bool { return r.Cells[i].Raw != "" && r.Cells[i].Raw != figure.Unmeasured }))
	}
}

func (r Row) firstNote() string {
	if len(r.Notes) == 0 {
		return ""
	}
	return r.Notes[0]
}

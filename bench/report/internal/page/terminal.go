package page

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
	"github.com/charmbracelet/x/ansi"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/internal/styled"
)

const (
	width  = 100
	indent = "  "
	gutter = "  "
	// narrowestName is as far as a column of names gives way to the figures.
	narrowestName = 5
	barWidth      = 20
)

// Terminal lays the page out within 100 columns. Only the last line may be longer: it is
// the whole verdict, for those who read nothing else. Without color there is no escape code.
func (p *Page) Terminal(color bool) string {
	t := terminal{color: color}
	word := p.Verdict.Word.Tone.Of(p.Verdict.Word.Raw + gutter)
	if !p.Short {
		t.paragraph(word, styled.Plain.Of(p.Verdict.Text))
		t.line("")
	}
	for _, f := range p.Setup {
		if !f.Minor {
			t.paragraph(styled.Faint.Of(fmt.Sprintf("%-11s", f.Label)), f.Value)
		}
	}
	for _, s := range slices.Concat(p.ranked(Main, Detail), p.ranked(Judging)) {
		t.section(s)
	}
	t.line("")
	t.line(word.Paint(color) + safetext.Line(p.Verdict.Text))
	return t.out.String()
}

type terminal struct {
	color bool
	out   strings.Builder
}

func (t *terminal) line(s string) { t.out.WriteString(strings.TrimRight(s, " ") + "\n") }

// paragraph wraps text, with lead hanging before its first line.
func (t *terminal) paragraph(lead, text styled.Text) {
	margin, used := lead.Paint(t.color), ansi.StringWidth(lead.Raw)
	for line := range strings.SplitSeq(wrap(safetext.Line(text.Raw), width-used), "\n") {
		t.line(margin + text.Tone.Of(line).Paint(t.color))
		margin = strings.Repeat(" ", used)
	}
}

// wrap breaks at spaces only. ansi.Wrap would also break a flag or a name at its hyphens.
func wrap(text string, columns int) string {
	const standIn = "\u2011" // the hyphen that does not break
	return strings.ReplaceAll(ansi.Hardwrap(ansi.Wrap(strings.ReplaceAll(text, "-", standIn), columns, ""), columns, false), standIn, "-")
}

func (t *terminal) section(s Section) {
	t.line("")
	if s.Aside == "" {
		t.line(styled.Title.Of(s.Title).Paint(t.color))
	} else {
		t.paragraph(styled.Title.Of(s.Title+gutter), styled.Faint.Of(s.Aside))
	}
	if len(s.Table.Rows) > 0 {
		t.table(s.Table)
	}
	for _, item := range s.Items {
		bullet := styled.Faint.Of(indent + "- ")
		if item.Tone != styled.Plain {
			bullet = item.Tone.Of(indent + "! ")
		}
		t.paragraph(bullet, styled.Plain.Of(item.Raw))
	}
	for _, note := range s.Notes {
		t.paragraph(styled.Plain.Of(indent), note)
	}
}

// table wraps long names within their columns. A mark in the margin tells where each row begins, so that notes can go between.
func (t *terminal) table(grid Table) {
	const mark = ">"
	columns := slices.Concat(Figures(mark), grid.Columns, Figures(""))
	rows := [][]string{fold.Map(columns, func(c Column) string { return styled.Faint.Of(c.Heading).Paint(t.color) })}
	rows[0][0] = mark
	for _, row := range grid.Rows {
		cells := fold.Map(row.Cells, func(c styled.Text) string { return c.Tone.Of(styled.Shorten(c.Raw, 2*width)).Paint(t.color) })
		rows = append(rows, slices.Concat([]string{mark}, cells, []string{row.Bar.text().Paint(t.color)}))
	}
	styles := columnStyles(columns, rows)
	laid := table.New().Rows(rows...).Width(width).FitContent().StyleFunc(func(_, column int) lipgloss.Style { return styles[column] }).
		BorderTop(false).BorderBottom(false).BorderLeft(false).BorderRight(false).BorderColumn(false)
	for i, lines := range strings.Split("\n"+laid.String(), "\n"+mark)[1:] {
		for line := range strings.SplitSeq(" "+lines, "\n") {
			t.line(line)
		}
		if i > 0 && grid.Rows[i-1].firstNote() != "" {
			// The end of a server's message tends to hold its reason.
			t.paragraph(styled.Plain.Of(indent+indent), styled.Faint.Of(styled.Shorten(grid.Rows[i-1].firstNote(), 2*width-30)))
		}
	}
}

// columnStyles fixes the widths of figures, so that only names give way, unless the figures alone are too wide.
// The first column is the margin, and the last holds bars.
func columnStyles(columns []Column, rows [][]string) []lipgloss.Style {
	styles, widths, needed := make([]lipgloss.Style, len(columns)), make([]int, len(columns)), 0
	for i, column := range columns {
		widths[i] = slices.Max(fold.Map(rows, func(row []string) int { return ansi.StringWidth(row[i]) }))
		if widths[i] > 0 && i > 0 {
			styles[i] = styles[i].PaddingLeft(min(i, len(gutter)))
		}
		if widths[i] += styles[i].GetPaddingLeft(); column.Figure {
			needed += widths[i]
		} else {
			needed += len(gutter) + narrowestName
		}
	}
	for i, column := range columns {
		if column.Figure && i < len(columns)-1 {
			styles[i] = styles[i].Align(lipgloss.Right)
		}
		if i == 0 || column.Figure && needed <= width {
			styles[i] = styles[i].Width(widths[i])
		}
	}
	return styles
}

// text draws the bar. It is full only for all, and empty only for none.
func (b *Bar) text() styled.Text {
	if b == nil {
		return styled.Text{}
	}
	filled := min(max(int(math.Round(b.Share*barWidth)), 0), barWidth)
	if filled == barWidth && b.Share < 1 {
		filled--
	}
	if filled == 0 && b.Share > 0 {
		return b.Tone.Of("▏")
	}
	return b.Tone.Of(strings.Repeat("█", filled))
}

package report

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
)

const (
	pageWidth = 100
	indent    = "  "
	gutter    = "  "
	// narrowestName is as far as a column of names gives way to the figures.
	narrowestName = 5
)

// tone is why a piece of text stands out. The words always say it too.
type tone int

const (
	plain tone = iota
	faint
	strong
	title
	good
	caution
	bad
)

// Only the terminal's own palette is used, so that light and dark themes both read well.
var tones = [...]lipgloss.Style{
	faint:   lipgloss.NewStyle().Faint(true),
	strong:  lipgloss.NewStyle().Bold(true),
	title:   lipgloss.NewStyle().Bold(true).Foreground(lipgloss.Cyan),
	good:    lipgloss.NewStyle().Foreground(lipgloss.Green),
	caution: lipgloss.NewStyle().Foreground(lipgloss.Yellow),
	bad:     lipgloss.NewStyle().Bold(true).Foreground(lipgloss.Red),
}

func (s Style) paint(t tone, text string) string {
	if !s.Color || t == plain || text == "" {
		return text
	}
	return tones[t].Render(text)
}

// cell is raw text. A page makes all that it is given safe, so no section can forget to.
type cell struct {
	text string
	tone tone
}

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = text
	}
	return row
}

// alarming is a count that should be zero.
func alarming(n int64, t tone) cell {
	if n == 0 {
		t = faint
	}
	return cell{count(n), t}
}

// column is a column of a grid. Figures are set to the right and kept whole;
// names are set to the left and shortened to fit.
type column struct {
	heading string
	figure  bool
}

func names(headings ...string) []column   { return headed(headings, false) }
func figures(headings ...string) []column { return headed(headings, true) }

func headed(headings []string, figure bool) []column {
	out := make([]column, len(headings))
	for i, heading := range headings {
		out[i] = column{heading, figure}
	}
	return out
}

// page lays text out within pageWidth columns, or as Markdown.
type page struct {
	style    Style
	markdown bool
	out      strings.Builder
}

func (p *page) line(s string) {
	p.out.WriteString(strings.TrimRight(s, " "))
	p.out.WriteByte('\n')
}

// section starts a section. Its heading and aside are ours, and short.
func (p *page) section(heading, aside string) {
	if p.markdown {
		p.markdownSection(heading, aside)
		return
	}
	p.line("")
	p.line(p.style.paint(title, heading) + gutter + p.style.paint(faint, aside))
}

// paragraph wraps text, with lead, which is ours, hanging before its first line.
func (p *page) paragraph(lead, text cell) {
	if p.markdown {
		p.markdownBlock(markdownText(text.text))
		return
	}
	margin, width := p.style.paint(lead.tone, lead.text), columns(lead.text)
	for _, line := range wrap(Text(text.text), pageWidth-width) {
		p.line(margin + p.style.paint(text.tone, line))
		margin = strings.Repeat(" ", width)
	}
}

func (p *page) note(t tone, text string) { p.paragraph(cell{text: indent}, cell{text, t}) }

// item is a paragraph that is one of a list.
func (p *page) item(lead, text cell) {
	if p.markdown {
		p.markdownItem(lead, text)
		return
	}
	p.paragraph(lead, text)
}

func (p *page) grid(cols []column, rows [][]cell) { p.notedGrid(cols, rows, nil, "") }

// notedGrid is a grid in which a row may have a note, which is set after margin on a line of its own.
func (p *page) notedGrid(cols []column, rows [][]cell, notes []string, margin string) {
	if p.markdown {
		p.markdownGrid(cols, rows, notes)
		return
	}
	lines := p.layOut(cols, rows)
	p.line(lines[0])
	for i, line := range lines[1:] {
		p.line(line)
		if i < len(notes) && notes[i] != "" {
			p.paragraph(cell{text: margin}, cell{notes[i], faint})
		}
	}
}

// layOut returns the headings, then one string for each row.
func (p *page) layOut(cols []column, rows [][]cell) []string {
	safe := make([][]cell, len(rows)+1)
	for _, col := range cols {
		safe[0] = append(safe[0], cell{Text(col.heading), faint})
	}
	for i, row := range rows {
		for _, c := range row {
			safe[i+1] = append(safe[i+1], cell{Text(c.text), c.tone})
		}
	}
	widths := fit(cols, safe)
	lines := make([]string, len(safe))
	for i, row := range safe {
		lines[i] = p.row(cols, widths, row)
	}
	return lines
}

// fit sizes the columns, taking room from the widest names first.
func fit(cols []column, rows [][]cell) []int {
	widths := make([]int, len(cols))
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], min(columns(c.text), pageWidth-len(indent)))
		}
	}
	excess := len(indent) + len(gutter)*(len(cols)-1) - pageWidth
	for _, width := range widths {
		excess += width
	}
	for ; excess > 0; excess-- {
		room := slices.Clone(widths)
		for i, col := range cols {
			if col.figure {
				room[i] = 0
			}
		}
		widest := slices.Max(room)
		if widest <= narrowestName {
			break
		}
		widths[slices.Index(room, widest)]--
	}
	return widths
}

// row goes on to a second line when the figures alone are too wide, rather than cut one.
func (p *page) row(cols []column, widths []int, row []cell) string {
	var b strings.Builder
	b.WriteString(indent)
	used := len(indent)
	for i, c := range row {
		switch {
		case i == 0:
		case used+len(gutter)+widths[i] > pageWidth:
			b.WriteString("\n" + indent)
			used = len(indent)
		default:
			b.WriteString(gutter)
			used += len(gutter)
		}
		text := shorten(c.text, widths[i])
		padding := strings.Repeat(" ", widths[i]-columns(text))
		if cols[i].figure {
			b.WriteString(padding + p.style.paint(c.tone, text))
		} else {
			b.WriteString(p.style.paint(c.tone, text) + padding)
		}
		used += widths[i]
	}
	return b.String()
}

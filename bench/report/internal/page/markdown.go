package page

import (
	"regexp"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/internal/styled"
)

// Markdown returns the page in GitHub's dialect.
func (p *Page) Markdown() string {
	var setup []string
	for _, f := range p.Setup {
		if !f.Minor {
			setup = append(setup, "- **"+f.Label+":** "+markdownText(f.Value.Raw))
		}
	}
	blocks := []string{"### cpload: " + p.Verdict.Word.Raw, markdownText(p.Verdict.Text), strings.Join(setup, "\n")}
	blocks = append(blocks, markdownSections(slices.Concat(p.ranked(Judging), p.ranked(Main)))...)
	if folded := markdownSections(p.ranked(Detail, Appendix)); len(folded) > 0 {
		blocks = slices.Concat(blocks, []string{"<details><summary>More detail</summary>"}, folded, []string{"</details>"})
	}
	// The last empty line keeps a report that is appended to this one out of its table.
	return strings.Join(slices.DeleteFunc(blocks, func(block string) bool { return block == "" }), "\n\n") + "\n\n"
}

func markdownSections(sections []Section) (blocks []string) {
	for _, s := range sections {
		blocks = append(blocks, "#### "+markdownText(s.Title))
		if s.Aside != "" {
			blocks = append(blocks, "_"+markdownText(styled.Sentence(s.Aside))+"_")
		}
		items := fold.Map(s.Items, func(item styled.Text) string { return "- " + markdownText(item.Raw) })
		blocks = append(blocks, markdownTable(s.Table), strings.Join(items, "\n"))
		blocks = append(blocks, fold.Map(s.Notes, func(note styled.Text) string { return markdownText(note.Raw) })...)
	}
	return blocks
}

func markdownTable(t Table) string {
	if len(t.Rows) == 0 {
		return ""
	}
	columns := t.Columns
	if slices.ContainsFunc(t.Rows, func(r Row) bool { return r.firstNote() != "" }) {
		columns = slices.Concat(columns, Names("note"))
	}
	lines := [][]string{
		fold.Map(columns, func(c Column) string { return markdownText(c.Heading) }),
		fold.Map(columns, func(c Column) string { return map[bool]string{true: "--:", false: ":--"}[c.Figure] }),
	}
	for _, row := range t.Rows {
		lines = append(lines, append(fold.Map(row.Cells, markdownCell), markdownText(row.firstNote()))[:len(columns)])
	}
	return strings.Join(fold.Map(lines, func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }), "\n")
}

func markdownCell(c styled.Text) string {
	text := markdownText(c.Raw)
	if text != "" && (c.Tone == styled.Bad || c.Tone == styled.Strong) {
		return "**" + text + "**"
	}
	return text
}

var (
	markdownEscapes = strings.NewReplacer(
		"&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`,
		"[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`, "#", `\#`,
	)
	// Links, mentions, references and emoji are found in rendered text, where no escape is left. A comment splits them.
	markdownLinkStart  = regexp.MustCompile(`(?i)(@|#|www)([^ ])|(:)([a-z/+-])`)
	markdownListMarker = regexp.MustCompile(`^([0-9]+)([.)](?: |$))|^()([-+=](?:[-= ]|$))`)
)

// markdownText makes s one line that renders as itself, in a paragraph, a list or a table.
func markdownText(s string) string {
	s = markdownEscapes.Replace(strings.TrimSpace(safetext.Line(s)))
	// A match uses up the character that could start the next one.
	for range 2 {
		s = markdownLinkStart.ReplaceAllStringFunc(s, func(match string) string {
			parts := markdownLinkStart.FindStringSubmatch(match)
			if parts[2] == "<" {
				return match
			}
			return parts[1] + parts[3] + "<!-- -->" + parts[2] + parts[4]
		})
	}
	if s == figure.Unmeasured {
		return "–"
	}
	return markdownListMarker.ReplaceAllString(s, `$1$3\$2$4`)
}

package report

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench"
)

// writeMarkdown writes the terminal's summary in GitHub's dialect, with the ruling first.
func writeMarkdown(w io.Writer, doc bench.Document) error {
	p := &page{markdown: true}
	r := p.document(doc)
	// The last empty line keeps a report that is appended to this one out of its table.
	_, err := io.WriteString(w, "### cpload: "+r.word.text+"\n\n"+markdownText(r.text)+"\n\n"+p.out.String()+"\n")
	return err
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
	s = markdownEscapes.Replace(strings.TrimSpace(Text(s)))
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
	if s == unmeasured {
		return "–"
	}
	return markdownListMarker.ReplaceAllString(s, `$1$3\$2$4`)
}

func markdownCell(c cell) string {
	text := markdownText(c.text)
	if text != "" && (c.tone == bad || c.tone == strong) {
		return "**" + text + "**"
	}
	return text
}

func (p *page) markdownBlock(block string) {
	if p.out.Len() > 0 {
		p.line("")
	}
	p.line(block)
}

func (p *page) markdownSection(heading, aside string) {
	p.markdownBlock("#### " + heading)
	if aside != "" {
		p.markdownBlock("_" + markdownText(strings.ToUpper(aside[:1])+aside[1:]) + "._")
	}
}

func (p *page) markdownItem(lead, text cell) {
	item := "- " + markdownText(text.text)
	if label := strings.Trim(lead.text, " !"); label != "" {
		item = "- **" + label + ":** " + markdownText(text.text)
	}
	written := strings.TrimSuffix(p.out.String(), "\n")
	if strings.HasPrefix(written[strings.LastIndexByte(written, '\n')+1:], "- ") {
		p.line(item)
	} else {
		p.markdownBlock(item)
	}
}

func (p *page) markdownGrid(cols []column, rows [][]cell, notes []string) {
	noted := join("", notes...) != ""
	if noted {
		cols = slices.Concat(cols, names("note"))
	}
	line := func(texts []string) string { return "| " + strings.Join(texts, " | ") + " |" }
	var headings, rules []string
	for _, col := range cols {
		rule := ":--"
		if col.figure {
			rule = "--:"
		}
		headings, rules = append(headings, markdownText(col.heading)), append(rules, rule)
	}
	p.markdownBlock(line(headings))
	p.line(line(rules))
	for i, row := range rows {
		texts := make([]string, len(cols))
		for j, c := range row {
			texts[j] = markdownCell(c)
		}
		if noted {
			texts[len(cols)-1] = markdownText(notes[i])
		}
		p.line(line(texts))
	}
}

// folded hides what sections writes behind a summary, which is ours. A terminal shows it all.
func (p *page) folded(summary string, sections func()) {
	if !p.markdown {
		sections()
		return
	}
	before := p.out.String()
	p.out.Reset()
	sections()
	inside := p.out.String()
	p.out.Reset()
	p.out.WriteString(before)
	if inside != "" {
		p.markdownBlock("<details><summary>" + summary + "</summary>\n\n" + inside + "\n</details>")
	}
}

// Package styled is text for a terminal: made safe, and coloured by why it stands out.
package styled

import (
	"strings"
	"unicode/utf8"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/safetext"
)

// Tone is why a piece of text stands out. The words always say it too.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Faint
	Strong
	Title
	Good
	Caution
	Bad
)

// Only the terminal's own palette is used, so that light and dark themes both read well.
var looks = [...]lipgloss.Style{
	Faint:   lipgloss.NewStyle().Faint(true),
	Strong:  lipgloss.NewStyle().Bold(true),
	Title:   lipgloss.NewStyle().Bold(true).Foreground(lipgloss.Cyan),
	Good:    lipgloss.NewStyle().Foreground(lipgloss.Green),
	Caution: lipgloss.NewStyle().Foreground(lipgloss.Yellow),
	Bad:     lipgloss.NewStyle().Bold(true).Foreground(lipgloss.Red),
}

// Text is raw text with its tone. Whatever shows it makes it safe.
type Text struct {
	Raw  string
	Tone Tone
}

// Of returns raw in the tone.
func (t Tone) Of(raw string) Text { return Text{raw, t} }

// Unless0 returns a count that should be zero, in the tone if it is not.
func (t Tone) Unless0(n int64) Text {
	if n == 0 {
		t = Faint
	}
	return t.Of(figure.Count(n))
}

// Paint returns the safe text, with escape codes only if color is set.
func (t Text) Paint(color bool) string {
	if !color || t.Tone == Plain || t.Raw == "" {
		return safetext.Line(t.Raw)
	}
	return looks[t.Tone].Render(safetext.Line(t.Raw))
}

// Shorten makes a name safe, and cuts its middle out if it is wider than width,
// since alike names tend to differ at their ends.
func Shorten(name string, width int) string {
	name = safetext.Line(name)
	excess := ansi.StringWidth(name) - width
	if excess <= 0 {
		return name
	}
	start := ansi.Truncate(name, width/2, "") + "…"
	return ansi.Truncate(start+ansi.TruncateLeft(name, excess+ansi.StringWidth(start), ""), width, "…")
}

// Sentence gives text in the style of an error a capital and a full stop.
func Sentence(text string) string {
	if text != "" && text[0] < utf8.RuneSelf {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text + "."
}

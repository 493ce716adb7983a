package page

import (
	"crypto/sha256"
	_ "embed" // the template and its style sheet
	"encoding/base64"
	"html/template"
	"slices"
	"strings"
	"sync"

	"github.com/cpload/kubectl-cpload/bench/report/internal/chart"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/internal/styled"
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
		"text":    safetext.Line,
		"tone":    func(t styled.Tone) string { return htmlTones[t] },
		"percent": func(share float64) chart.Percent { return chart.Percent(min(max(100*share, 0), 100)) },
		"style":   func() template.CSS { return template.CSS(style) },
		"policy": func() string {
			return "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
		},
	}).Parse(htmlSource))
})

var htmlTones = [...]string{
	styled.Faint: "faint", styled.Strong: "strong", styled.Title: "c0", styled.Good: "good", styled.Caution: "caution", styled.Bad: "bad",
}

// htmlSection is a section with its charts drawn.
type htmlSection struct {
	Section
	Drawings []chart.Drawing
	Folded   bool
}

// HTML returns one page that needs no script and no other file.
func (p *Page) HTML() (string, error) {
	var sections []htmlSection
	rest := slices.DeleteFunc(slices.Clone(p.Sections), func(s Section) bool { return s.Rank == Judging })
	for _, s := range slices.Concat(p.ranked(Judging), rest) {
		drawn := htmlSection{Section: s, Folded: s.Rank == Appendix}
		if s.Charts != nil {
			drawn.Drawings = s.Charts()
		}
		if s.hasText() || len(drawn.Drawings) > 0 {
			sections = append(sections, drawn)
		}
	}
	var out strings.Builder
	err := htmlTemplate().Execute(&out, struct {
		*Page
		Drawn []htmlSection
	}{p, sections})
	return out.String(), err
}

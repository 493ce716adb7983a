package traffic

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// summary accounts for every request of the table: how it is in the profile, or why it is not.
func (w *writer) summary(groups []*group) []string {
	var covered, sent, pages int64
	for _, g := range groups {
		covered, sent = covered+g.covered, sent+g.sent
		for _, n := range g.pages {
			pages += n
		}
	}
	all := w.Total()
	// Rounded down, so that 100% means all.
	share, total := float64(covered*1000/max(all, 1))/10, humanize.Comma(all)
	lines := []string{fmt.Sprintf("The profile stands for %s of the %s's %s %s (%g%%).",
		humanize.Comma(covered), w.options.Source, total, english.PluralWord(int(all), "request", ""), share)}
	add := func(n int64, what Reason) {
		if n > 0 {
			lines = append(lines, fmt.Sprintf("  %*s  %s", len(total), humanize.Comma(n), what))
		}
	}
	add(sent, "as requests")
	add(pages, "as the later pages of its lists")
	add(covered-sent-pages, "as the openings of its standing watches")
	if covered < all {
		lines = append(lines, "Left out: "+humanize.Comma(all-covered)+".")
	}
	for _, why := range slices.SortedFunc(maps.Keys(w.leftOut), func(a, b Reason) int {
		return cmp.Or(cmp.Compare(w.leftOut[b], w.leftOut[a]), cmp.Compare(a, b))
	}) {
		add(w.leftOut[why], why)
	}
	return lines
}

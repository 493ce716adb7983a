package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer/auditlog"
)

// summary accounts for every request of the log: how it is in the profile, or why it is not.
func (im *Importer) summary(groups []*group) []string {
	var covered, sent, pages int64
	for _, g := range groups {
		covered, sent = covered+g.covered, sent+g.sent
		for _, n := range g.pages {
			pages += n
		}
	}
	// Rounded down, so that 100% means all.
	share, total := float64(covered*1000/max(im.total, 1))/10, humanize.Comma(im.total)
	lines := []string{fmt.Sprintf("The profile stands for %s of the log's %s %s (%g%%).",
		humanize.Comma(covered), total, english.PluralWord(int(im.total), "request", ""), share)}
	add := func(n int64, what reason) {
		if n > 0 {
			lines = append(lines, fmt.Sprintf("  %*s  %s", len(total), humanize.Comma(n), what))
		}
	}
	add(sent, "as requests")
	add(pages, "as the later pages of its lists")
	add(covered-sent-pages, "as the openings of its standing watches")
	if covered < im.total {
		lines = append(lines, "Left out: "+humanize.Comma(im.total-covered)+".")
	}
	for _, why := range slices.SortedFunc(maps.Keys(im.leftOut), func(a, b reason) int {
		return cmp.Or(cmp.Compare(im.leftOut[b], im.leftOut[a]), cmp.Compare(a, b))
	}) {
		add(im.leftOut[why], why)
	}
	return lines
}

// warnings name what never reached the log, since the summary can only count what did.
func (im *Importer) warnings() []string {
	var warnings []string
	if !im.sawRead {
		warnings = append(warnings, "the log has no gets or lists, so the profile lacks the cluster's reads; AKS's kube-audit-admin "+
			"and GKE's Admin Activity log leave them out, so export kube-audit or the Data Access log, or check the audit policy")
	}
	if im.forms[auditlog.GKE] {
		warnings = append(warnings, "GKE's log has no query parameters, so every read is consistent, every list is whole and has no selector, "+
			"an apply is a merge patch, and dry runs and later pages count as requests; it also lacks users' groups, "+
			"and the requests that GKE's audit policy drops")
	}
	if im.forms[auditlog.AzureTable] {
		warnings = append(warnings, "Azure's tables have no impersonated user, so such a request counts for the user who sent it")
	}
	return warnings
}

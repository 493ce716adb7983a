package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

// rejections has a title that ends in of, which says whose they are in a document of several results.
func rejections(of string, all *result.Run) page.Section {
	ofRequests, ofWatches := all.Totals.Rejections, result.MergeWatches(all.Watches...).Rejections
	s := page.Section{
		Title: join(" ", "Rejections", of), Aside: "failed attempts, with those that a retry made good", Rank: page.Detail,
		Table: page.NewTable(page.Names("cause"), page.Figures("attempts", "share", "watches"), page.Names("codes")),
	}
	for _, cause := range figure.LargestFirst(addRejections(ofRequests, ofWatches)) {
		var detail result.CauseDetail
		if i := slices.IndexFunc(all.Causes, func(c result.CauseDetail) bool { return c.Cause == cause }); i >= 0 {
			detail = all.Causes[i]
		}
		codes := fold.Map(figure.LargestFirst(detail.Codes), func(code int) string { return cmp.Or(when(code == 0, "no response"), strconv.Itoa(code)) })
		n := ofRequests[cause]
		s.Table.Add([]cell{caution.Of(string(cause))},
			cells(figure.Count(n), figure.Share(n, all.Totals.Attempts), figure.Count(ofWatches[cause]), join(", ", codes...))).Notes = detail.Samples
	}
	s.Table.Drop("watches", ofWatches.Total() == 0)
	if h := all.Totals.Latency.Rejected; h.Count > 0 {
		s.Notes = cells(fmt.Sprintf("%s refused, after p50 %s, p99 %s, max %s; the percentiles above leave refusals out.",
			figure.Count(h.Count), figure.Millis(h.P50Ms), figure.Millis(h.P99Ms), figure.Millis(h.MaxMs)))
	}
	return s
}

var unsentMeanings = map[string]string{
	result.UnsentThrottle: "ran out of time behind the client's own qps limit",
	result.UnsentBacklog:  "shed because too many requests were already waiting",
	result.UnsentPool:     "found no object that was free to write",
	result.UnsentLate:     "ran out of time just before they could leave",
}

func unsent(s result.Stats) page.Section {
	t := page.NewTable(page.Names("reason"), page.Figures("requests", "share"), page.Names(""))
	for _, reason := range figure.LargestFirst(s.UnsentBy) {
		n := s.UnsentBy[reason]
		t.Add([]cell{caution.Of(reason), plain.Of(figure.Count(n)), plain.Of(figure.Share(n, s.Offered)), faint.Of(unsentMeanings[reason])})
	}
	return page.Section{Title: "Unsent", Aside: "requests that never reached the server", Rank: page.Detail, Table: t}
}

func flowControl(all *result.Run, runs []result.Run) page.Section {
	t := page.NewTable(page.Names("clients", "flow schema", "priority level"), page.Figures("attempts", "rejected", "share", "level's wait"))
	whole := result.MergeServers(measure.Servers(runs...)...)
	for _, f := range all.FlowControl {
		t.Add(cells(f.Clients, f.FlowSchema, f.PriorityLevel, figure.Count(f.Attempts)), []cell{caution.Unless0(f.Rejected)},
			cells(figure.Share(f.Rejected, f.Attempts), known(whole.Level(f.PriorityLevel).Wait, meanTime)))
	}
	t.DropEmpty("level's wait")
	return page.Section{Title: "Flow control", Aside: "where Priority and Fairness put the requests", Rank: page.Detail, Table: t}
}

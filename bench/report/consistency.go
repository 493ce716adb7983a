package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

// coverage says so if the checks leave some of the guarantees out.
func coverage(c *result.Consistency) string {
	all := result.Guarantees()
	checked := slices.DeleteFunc(result.Guarantees(), func(g result.Guarantee) bool { return c == nil || c.Checked[g] == 0 })
	return when(len(checked) < len(all), fmt.Sprintf(", which cover %d of the %d guarantees", len(checked), len(all)))
}

func consistency(all *result.Run) page.Section {
	c := all.Consistency
	if c == nil {
		return page.Section{}
	}
	s := page.Section{
		Title: "Consistency", Aside: "the server's answers, checked against each other",
		Table: page.NewTable(page.Names("check"), page.Figures("made", "violations"), page.Names("")),
	}
	for _, g := range result.Guarantees() {
		found := []cell{bad.Unless0(c.Violations[g]), {}}
		if c.Checked[g] == 0 && c.Violations[g] == 0 {
			found = []cell{plain.Of(unmeasured), caution.Of(join(": ", "not checked", c.Unchecked[g]))}
		}
		s.Table.Add(cells(string(g), figure.Count(c.Checked[g])), found)
	}
	if h := c.Staleness; h.Count > 0 {
		s.Notes = cells(fmt.Sprintf("Staleness, which the API allows, of %s: p50 %s, p99 %s, max %s.",
			figure.Counted(h.Count, "cached read"), figure.Millis(h.P50Ms), figure.Millis(h.P99Ms), figure.Millis(h.MaxMs)))
	}
	return s
}

// violations has a title that ends in of, as rejections does. An audit ID is too wide for a column beside the rest.
func violations(of string, all *result.Run) page.Section {
	s := page.Section{Title: join(" ", "Violations", of), Aside: "the first of each kind, with the requests that prove it", Rank: page.Judging}
	for _, alike := range fold.By(cmp.Or(all.Consistency, new(result.Consistency)).Examples, func(v result.Violation) result.Guarantee { return v.Check }) {
		v := alike[0]
		s.Items = append(s.Items, bad.Of(fmt.Sprintf("%s: %s. [%s]", v.Object, v.Text, v.Check)))
		for _, r := range v.Requests {
			s.Items = append(s.Items, plain.Of(join(", ", fmt.Sprintf("%s from %.4f s to %.4f s", r.Verb, r.SentSeconds, r.AnsweredSeconds),
				when(r.Version != "", "version "+r.Version), when(r.Endpoint != "", "at "+host(r.Endpoint)), when(r.AuditID != "", "audit ID "+r.AuditID))))
		}
	}
	return s
}

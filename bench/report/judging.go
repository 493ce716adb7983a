package report

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

func thresholds(aside string, checks []bench.Check) page.Section {
	t := page.NewTable(page.Names("", "limit"), page.Figures("observed", "samples"))
	for _, c := range checks {
		t.Add([]cell{cmp.Or(when(c.Passed, good.Of("pass")), bad.Of("FAIL"))}, cells(c.Name, observed(c), figure.Count(c.Samples))).Notes = []string{c.Note}
	}
	return page.Section{Title: "Thresholds", Aside: aside, Rank: page.Judging, Table: t}
}

// observed gives more digits when a figure beyond its limit would read the same as the limit.
func observed(c bench.Check) string {
	text := c.Unit.Format(c.Observed)
	switch {
	case c.Samples == 0:
		return unmeasured
	case c.Unbounded:
		return cmp.Or(when(c.Observed > 0, ">"+text), "never")
	case c.Passed || c.Observed == c.Limit || text != c.Unit.Format(c.Limit):
		return text
	}
	for decimals := when(c.Unit != bench.Bytes, 1); ; decimals++ {
		text := strconv.FormatFloat(c.Observed, 'f', decimals, 64)
		read, _ := strconv.ParseFloat(text, 64) // just formatted
		if decimals == 12 || cmp.Compare(read, c.Limit) == cmp.Compare(c.Observed, c.Limit) && (c.Unit != bench.Percent || read < 100) {
			return text + map[bench.Unit]string{bench.Milliseconds: "ms", bench.Percent: "%", bench.Bytes: " B"}[c.Unit]
		}
	}
}

// diagnosis gives each code once, with the evidence of the first run that has it.
func diagnosis(runs []result.Run) page.Section {
	var all []result.Finding
	for i, run := range runs {
		for _, f := range run.Findings {
			f.Evidence = when(len(runs) > 1, fmt.Sprintf("Run %d: ", i+1)) + f.Evidence
			all = append(all, f)
		}
	}
	items := fold.Map(fold.By(all, func(f result.Finding) string { return f.Code }), func(same []result.Finding) cell {
		f := same[0]
		return caution.Of(when(len(runs) > 1, fmt.Sprintf("In %d of %d runs. ", len(same), len(runs))) + f.Evidence + " " + f.Advice + " [" + f.Code + "]")
	})
	return page.Section{Title: "Diagnosis", Rank: page.Judging, Items: items}
}

func warnings(all []result.Warning) page.Section {
	items := fold.Map(all, func(w result.Warning) cell {
		return caution.Of(w.Message + " [" + w.Code + "]")
	})
	return page.Section{Title: "Warnings", Rank: page.Judging, Items: items}
}

// warningsAcross keeps the first warning of each code, and says which part of a document raised it.
func warningsAcross(parts ...bench.Side) []result.Warning {
	var all []result.Warning
	for _, part := range parts {
		for _, run := range part.Result.Runs {
			for _, w := range run.Warnings {
				all = append(all, result.Warning{Code: w.Code, Message: part.Label + ": " + w.Message})
			}
		}
	}
	return fold.Map(fold.By(all, func(w result.Warning) string { return w.Code }), func(same []result.Warning) result.Warning {
		same[0].Message += when(len(same) > 1, fmt.Sprintf(" (and %d more like it)", len(same)-1))
		return same[0]
	})
}

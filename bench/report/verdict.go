package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
)

func (p *page) thresholds(checks []bench.Check) { p.thresholdsUnder("", checks) }

func (p *page) thresholdsUnder(aside string, checks []bench.Check) {
	if len(checks) == 0 {
		return
	}
	rows, notes := make([][]cell, len(checks)), make([]string, len(checks))
	for i, c := range checks {
		outcome := cell{"pass", good}
		if !c.Passed {
			outcome = cell{"FAIL", bad}
		}
		rows[i] = append([]cell{outcome}, cells(c.Name, observed(c), count(c.Samples))...)
		notes[i] = c.Note
	}
	p.section("Thresholds", aside)
	p.notedGrid(append(names("", "limit"), figures("observed", "samples")...), rows, notes, indent+"    "+gutter)
}

// observed gives more digits when a figure over its limit would read the same as the limit.
func observed(c bench.Check) string {
	if c.Samples == 0 {
		return unmeasured
	}
	format, suffix := func(v float64) string { return count(int64(v)) }, ""
	switch c.Unit {
	case bench.Milliseconds:
		format, suffix = millis, "ms"
	case bench.Percent:
		format, suffix = percent, "%"
	}
	if c.Observed <= c.Limit || format(c.Observed) != format(c.Limit) {
		return format(c.Observed)
	}
	for decimals := 1; ; decimals++ {
		text := strconv.FormatFloat(c.Observed, 'f', decimals, 64)
		read, _ := strconv.ParseFloat(text, 64) // just formatted
		if decimals == 12 || read > c.Limit && (c.Unit != bench.Percent || read < 100) {
			return text + suffix
		}
	}
}

// ruling is the one word that sums a document up, and a sentence on why.
type ruling struct {
	word cell
	text string
}

func (p *page) rule(r ruling) {
	p.line("")
	p.paragraph(cell{r.word.text + gutter, r.word.tone}, cell{text: r.text})
}

// resultRuling follows the precedence of the exit codes.
func resultRuling(r *bench.Result) ruling {
	warned := func(code string) bool {
		return slices.ContainsFunc(r.Runs, func(run result.Run) bool { return run.HasWarning(code) })
	}
	failed := 0
	for _, c := range r.Thresholds {
		if !c.Passed {
			failed++
		}
	}
	status, checks := worstStatus(r.Runs), counted(int64(len(r.Thresholds)), "threshold")
	word, text := cell{"PASSED", good}, checks+" held."
	switch {
	case len(r.Runs) == 0:
		word, text = cell{"EMPTY", caution}, "The result holds no run."
	case status == result.Interrupted:
		word, text = cell{"INTERRUPTED", caution}, "The figures cover only the part that ran."
	case warned(result.WarnWorkerLost):
		word, text = cell{"INVALID", bad}, "A worker was lost, so the load was smaller than the profile's."
	case warned(result.WarnFellBehind):
		word, text = cell{"INVALID", bad}, "cpload fell behind its schedule, so the figures do not describe the target."
	case status != result.Complete && !warned(result.WarnNothingSucceeded):
		word, text = cell{"INVALID", bad}, "The figures cannot be relied on: see the warnings."
	case failed > 0:
		word, text = cell{"FAILED", bad}, fmt.Sprintf("%d of %s did not hold.", failed, checks)
	case warned(result.WarnNothingSucceeded):
		word, text = cell{"INVALID", bad}, "No request succeeded."
	case r.Runs[0].Shard != nil:
		word, text = cell{"DONE", strong}, "This is one shard. Thresholds are judged when all are merged."
	case len(r.Thresholds) == 0:
		word, text = cell{"DONE", strong}, "The profile sets no threshold, so nothing was judged."
	}
	return ruling{word, text}
}

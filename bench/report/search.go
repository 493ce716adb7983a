package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
)

const curveBarWidth = 16

func (p *page) search(s *bench.Search) {
	var results []*bench.Result
	for _, step := range s.Steps {
		results = append(results, step.Result)
	}
	p.setup(results...)
	p.field("Ceiling", cell{text: "scale " + scaleFigure(s.MaxScale)})
	p.curve(s)
	if s.GaveWay != "" && s.GaveWay != bench.LimitCeiling {
		p.section("What gave way first", "")
		p.note(plain, string(s.GaveWay)+": "+s.Reason+".")
	}
	if s.Best >= 0 {
		best := s.Steps[s.Best].Result
		p.warnings(warningsAcross(bench.Side{Label: "at the highest load that held", Result: best}))
		p.thresholdsUnder("at the highest load that held", best.Thresholds)
	}
}

func scaleFigure(scale float64) string {
	if scale >= 1000 {
		return strconv.FormatFloat(scale, 'f', 0, 64)
	}
	return strconv.FormatFloat(scale, 'g', 4, 64)
}

// curve shows the steps by load, each numbered by when it ran.
func (p *page) curve(s *bench.Search) {
	if len(s.Steps) == 0 {
		return
	}
	order, all := make([]int, len(s.Steps)), make([]pooled, len(s.Steps))
	var slowest float64
	for i, step := range s.Steps {
		order[i], all[i] = i, pool(step.Result.Runs)
		slowest = max(slowest, all[i].totals.Latency.Total.P99Ms)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.Steps[a].Scale, s.Steps[b].Scale) })
	var rows [][]cell
	for _, i := range order {
		step, totals := s.Steps[i], all[i].totals
		h := totals.Latency.Total
		outcome, drawn := cell{string(step.GaveWay), bad}, cell{tone: caution}
		if step.Held {
			outcome, drawn.tone = cell{"held", good}, title
		}
		if i == s.Best {
			outcome.text = "held, best"
		}
		if slowest > 0 {
			drawn.text = bar(h.P99Ms/slowest, curveBarWidth)
		}
		rows = append(rows, append(cells(strconv.Itoa(i+1), scaleFigure(step.Scale), rate(step.Offered), rate(step.Achieved)),
			alarming(totals.Failed+totals.Unsent, bad), cell{text: reading(h, h.P50Ms)}, cell{reading(h, h.P99Ms), strong}, outcome, drawn))
	}
	p.section("Latency against load", "the bars show the p99")
	p.grid(append(figures("step", "scale", "offered", "achieved", "not ok", "p50", "p99"), names("outcome", "")...), rows)
}

func searchRuling(s *bench.Search) ruling {
	if s.Best < 0 {
		if s.Interrupted || len(s.Steps) == 0 {
			return ruling{cell{"INTERRUPTED", caution}, "No load had held when the search stopped."}
		}
		lowest := slices.MinFunc(s.Steps, func(a, b bench.Step) int { return cmp.Compare(a.Scale, b.Scale) })
		text := fmt.Sprintf("No load held, down to %s (scale %s).", rate(lowest.Offered), scaleFigure(lowest.Scale))
		if s.GaveWay == bench.LimitGenerator {
			return ruling{cell{"INVALID", bad}, text + " The limit was cpload's, not the target's."}
		}
		return ruling{cell{"FAILED", bad}, text}
	}
	best := s.Steps[s.Best]
	held := fmt.Sprintf("%s (scale %s)", rate(best.Offered), scaleFigure(best.Scale))
	if s.Confirmed {
		held += ", which held twice"
	} else {
		held += ", which held once and was not confirmed"
	}
	switch {
	case s.Interrupted:
		return ruling{cell{"INTERRUPTED", caution}, "The highest load so far is " + held + "."}
	case s.GaveWay == bench.LimitCeiling:
		return ruling{cell{"CEILING", good}, "Nothing gave way up to " + held + ". The target may take more."}
	case s.GaveWay == bench.LimitGenerator:
		return ruling{cell{"LOWER BOUND", caution}, "The highest load is " + held + ". The limit was cpload's, so the target may take more."}
	}
	return ruling{cell{"FOUND", good}, "The highest load is " + held + ". What gave way above it: " + string(s.GaveWay) + "."}
}

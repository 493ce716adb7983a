package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
)

func (p *page) sweep(s *bench.Sweep) {
	var results []*bench.Result
	var parts []bench.Side
	for _, point := range s.Points {
		results = append(results, point.Result)
		parts = append(parts, bench.Side{Label: flagsOfPoint(s, point), Result: point.Result})
	}
	p.setup(results...)
	p.field("Varied", cell{text: strings.Join(s.Flags, ", ")})
	p.points(s)
	p.warnings(warningsAcross(parts...))
}

func flagsOfPoint(s *bench.Sweep, point bench.Point) string {
	settings := make([]string, len(s.Flags))
	for i, flag := range s.Flags {
		settings[i] = flag + "=" + point.Values[i]
	}
	return strings.Join(settings, ", ")
}

func (p *page) points(s *bench.Sweep) {
	if len(s.Points) == 0 {
		return
	}
	cols := append(figures("offered", "achieved", "p50", "p99", "throttle p99", "unsent", "rejected"), names("thresholds")...)
	var settings, measured, whole [][]cell
	for i, point := range s.Points {
		all := pool(point.Result.Runs)
		t, h := all.totals, all.totals.Latency.Total
		settings = append(settings, cells(point.Values...))
		measured = append(measured, []cell{
			{text: offered(t, all.seconds)}, {text: achieved(t, all.seconds)}, {text: reading(h, h.P50Ms)}, {reading(h, h.P99Ms), strong},
			{text: reading(t.Latency.Throttle, t.Latency.Throttle.P99Ms)}, alarming(t.Unsent, bad), alarming(t.Rejections.Total(), caution),
			pointOutcomeCell(point.Result),
		})
		whole = append(whole, slices.Concat(settings[i], measured[i]))
	}
	p.section("Points", "throttle is the wait behind the client's own qps limit")
	if together := slices.Concat(names(s.Flags...), cols); p.markdown || fitsUncut(together, whole) {
		p.grid(together, whole)
	} else {
		// Values that were cut to fit could not be told apart.
		for i, point := range s.Points {
			p.paragraph(cell{text: fmt.Sprintf("%s%3d%s", indent, i+1, gutter)}, cell{text: flagsOfPoint(s, point)})
			measured[i] = append(cells(strconv.Itoa(i+1)), measured[i]...)
		}
		p.line("")
		p.grid(append(figures("  #"), cols...), measured)
	}
	p.brokenThresholds(s)
}

func fitsUncut(cols []column, rows [][]cell) bool {
	total := len(indent) + len(gutter)*(len(cols)-1)
	for i, col := range cols {
		width := columns(Text(col.heading))
		for _, row := range rows {
			width = max(width, columns(Text(row[i].text)))
		}
		total += width
	}
	return total <= pageWidth
}

// brokenThresholds names what the table only marks as failed.
func (p *page) brokenThresholds(s *bench.Sweep) {
	var broken []string
	for _, point := range s.Points {
		for _, c := range point.Result.Thresholds {
			if !c.Passed {
				broken = append(broken, c.Name)
			}
		}
	}
	for _, same := range groupBy(broken, func(name string) string { return name }) {
		p.note(plain, fmt.Sprintf("%s failed at %s.", same[0], counted(int64(len(same)), "point")))
	}
}

func pointOutcomeCell(r *bench.Result) cell {
	switch r.Outcome() {
	case bench.Interrupted:
		return cell{"interrupted", caution}
	case bench.ThresholdFailed:
		return cell{"FAIL", bad}
	case bench.Incomplete, bench.FellBehind, bench.NothingSucceeded:
		return cell{"INVALID", bad}
	}
	if len(r.Thresholds) == 0 {
		return cell{"none", faint}
	}
	return cell{"pass", good}
}

// keptUp reports whether every run achieved 95% of what it offered. Thresholds alone can hold while a backlog grows.
func keptUp(r *bench.Result) bool {
	return !slices.ContainsFunc(r.Runs, func(run result.Run) bool {
		return 20*(run.Totals.Succeeded-run.Totals.SucceededLate) < 19*run.Totals.Offered
	})
}

// sweepRuling follows the precedence of the exit codes.
func sweepRuling(s *bench.Sweep) ruling {
	outcomes, judged, firstPass := map[bench.Outcome]int{}, false, ""
	for _, point := range s.Points {
		outcome := point.Result.Outcome()
		outcomes[outcome]++
		judged = judged || len(point.Result.Thresholds) > 0
		if firstPass == "" && outcome == bench.Passed && len(point.Result.Thresholds) > 0 && keptUp(point.Result) {
			firstPass = " The first to pass and keep up with its load is " + flagsOfPoint(s, point) + "."
		}
	}
	outcome, points := s.Outcome(), counted(int64(len(s.Points)), "point")
	where := fmt.Sprintf("%d of %s", outcomes[outcome], points)
	switch {
	case outcome == bench.Interrupted:
		return ruling{cell{"INTERRUPTED", caution}, "The sweep stopped early, with " + points + "."}
	case outcome == bench.FellBehind:
		return ruling{cell{"INVALID", bad}, "cpload fell behind its schedule at " + where + ", whose figures do not describe the target."}
	case outcome == bench.ThresholdFailed:
		return ruling{cell{"FAILED", bad}, "A threshold failed at " + where + "." + firstPass}
	case outcome == bench.NothingSucceeded, outcome == bench.Incomplete:
		return ruling{cell{"INVALID", bad}, "The figures of " + where + " cannot be relied on: see the warnings."}
	case !judged:
		return ruling{cell{"DONE", strong}, "The profile sets no threshold, so nothing was judged."}
	}
	return ruling{cell{"PASSED", good}, "Every threshold held at " + where + "."}
}

package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/stats"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/styled"
)

// atWorst returns the gate with the bad end of its interval as its change.
func atWorst(g bench.Gate) bench.Gate {
	g.Change = cmp.Or(when(metricOf(g).HigherIsBetter, g.Low), g.High)
	return g
}

// listDoubts names the inconclusive gates by how bad each could be, since that is the worry even where its figure fell.
func listDoubts(gates []bench.Gate) string {
	doubts := fold.Map(slices.DeleteFunc(shortened(gates), func(g bench.Gate) bool { return !inconclusive(g) }), atWorst)
	slices.SortStableFunc(doubts, worstFirst)
	return figure.Some(fold.Map(doubts, func(g bench.Gate) string {
		return gateName(g) + when(g.Change != nil, " ("+g.FormatChange(g.Change)+" at worst)")
	}), 2)
}

// whatWasShown bounds the overall percentiles that the verdict rests on, and the gate that it waits for.
func whatWasShown(c *bench.Comparison) string {
	awaited, waits := c.Undecided()
	var bounds []string
	for i, g := range shortened(c.Gates) {
		overall := ofWholeRun(g) && percentileOf(g) != "" && (g.Verdict == bench.WithinTolerance || g.RunsNeeded > 0)
		if worst := atWorst(g).Change; worst != nil && (overall || waits && c.Gates[i].Name() == awaited.Name()) {
			bounds = append(bounds, g.FormatChange(worst)+" in "+gateName(g))
		}
	}
	if len(bounds) == 0 {
		return ""
	}
	return "At worst the change is " + figure.Some(bounds, len(bounds)) + when(waits, ", where "+awaited.FormatChange(&awaited.Tolerated)+" is allowed") + "."
}

func whatItWouldTake(c *bench.Comparison) string {
	var thin string
	if i := slices.IndexFunc(c.Gates, func(g bench.Gate) bool { return g.Verdict == bench.NoVerdict && g.Threshold == "" }); i >= 0 {
		thin = styled.Sentence("there are too few samples for " + gateName(c.Gates[i]) + ", which takes longer runs")
	}
	g, waits := c.Undecided()
	switch {
	case !waits:
		return thin
	case g.OutOfReach():
		return join(" ", "More runs would hardly decide "+gateName(g)+", which is too near the tolerance for its noise.", thin)
	}
	// The estimate is rough, and more digits would hide that.
	runs := g.RunsNeeded
	if runs > 20 {
		runs = (runs + 9) / 10 * 10
	}
	if c.Pairing == nil {
		seconds := float64(runs) * (c.Base.Result.Profile.Duration() + c.Candidate.Result.Profile.Duration()).Seconds()
		return join(" ", fmt.Sprintf("A decision would take about %d runs a side, or %s of load.", runs, roughly(seconds)), thin)
	}
	seconds := float64(runs) * c.Pairing.Seconds / float64(max(len(c.Base.Result.Runs), 1))
	return join(" ", fmt.Sprintf("A decision would take about %d pairs of runs: try ab --budget %s.", runs, roughly(seconds)), thin)
}

// roughly rounds a time up, to what a flag takes.
func roughly(seconds float64) string {
	if seconds < 120 {
		return (time.Duration(math.Ceil(seconds)) * time.Second).String()
	}
	return strings.TrimSuffix((time.Duration(math.Ceil(seconds/60)) * time.Minute).String(), "0s")
}

// standsApart names a run that alone makes an awaited gate noisy.
func standsApart(gates []bench.Gate) string {
	for _, g := range slices.SortedStableFunc(slices.Values(shortened(gates)), worstFirst) {
		if side, run, found := outlier(g); found && g.RunsNeeded > 0 {
			runs := runsOf(g)[side]
			return fmt.Sprintf("Run %d of the %s stands apart, with %s at %s where that side's median is %s.",
				run+1, sideNames[side], gateName(g), g.Unit.Format(runs[run]), g.Unit.Format(stats.Median(runs)))
		}
	}
	return ""
}

var sideNames = [2]string{"base", "candidate"}

func runsOf(g bench.Gate) [2][]float64 { return [2][]float64{g.BaseRuns, g.CandidateRuns} }

// outlier finds a run that is half as high again as its side's median, or as far below, and three times as far out as any other.
func outlier(g bench.Gate) (side, run int, found bool) {
	var furthest, next float64
	for s, runs := range runsOf(g) {
		if len(runs) < 3 || isMissing(g, runs) {
			return 0, 0, false
		}
		// A share is often zero, so its ratios are of one point more.
		floor := when(g.Unit == bench.Percent, 1.0)
		median := stats.Median(runs)
		for i, v := range runs {
			distance := math.Abs(math.Log((v + floor) / (median + floor)))
			if next = max(next, min(distance, furthest)); distance > furthest {
				side, run, furthest = s, i, distance
			}
		}
	}
	return side, run, furthest > max(math.Log(1.5), 3*next)
}

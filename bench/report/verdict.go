package report

import (
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/bench/report/internal/page"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/styled"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// verdictOf words a document's outcome. Only what passed is left to the caller.
func verdictOf(doc bench.Document, passed page.Verdict) page.Verdict {
	word := bad.Of("FAILED")
	switch outcome := doc.Outcome(); {
	case outcome == bench.Passed:
		return passed
	case outcome == bench.Interrupted:
		word = caution.Of("INTERRUPTED")
	case outcome.Invalid():
		word = bad.Of("INVALID")
	case outcome == bench.Inconsistent:
		word = bad.Of("INCONSISTENT")
	case outcome == bench.Regression:
		word = bad.Of("REGRESSED")
	}
	return page.Verdict{Word: word, Text: styled.Sentence(bench.Why(doc))}
}

var nothingJudged = page.Verdict{Word: strong.Of("DONE"), Text: "The profile sets no threshold, so nothing was judged."}

func resultVerdict(r *bench.Result, all *result.Run) page.Verdict {
	passed := page.Verdict{Word: good.Of("PASSED"), Text: figure.Counted(len(r.Thresholds), "threshold") + " held."}
	verified := all.Consistency.Made()
	switch {
	case len(r.Runs) > 0 && r.Runs[0].Shard != nil:
		passed = page.Verdict{Word: nothingJudged.Word, Text: "This is one shard. Thresholds are judged when all are merged."}
	case len(r.Thresholds) == 0 && verified > 0:
		passed.Text = ""
	case len(r.Thresholds) == 0 && r.Quick:
		passed = page.Verdict{Word: nothingJudged.Word, Text: fmt.Sprintf("%s, with a p50 of %s and a p99 of %s.", achieved(all.Totals, all.MeasuredSeconds),
			percentile(measure.OfRequests(all.Totals), measure.P50), percentile(measure.OfRequests(all.Totals), measure.P99))}
	case len(r.Thresholds) == 0:
		passed = nothingJudged
	}
	passed.Text = join(" ", passed.Text, when(verified > 0, "No violation of consistency in "+figure.Counted(verified, "check")+coverage(all.Consistency)+"."))
	if lost, of := measure.LostRaces(&r.Profile, all.Series...); lost > 0 {
		passed.Text += fmt.Sprintf(" %s of %s lost a race.", figure.Count(lost), figure.Counted(of, "contended request"))
	}
	return verdictOf(r, qualified(passed, "", r, all))
}

// qualified adds to a verdict what went wrong outside all of a run's limits, and so was not judged. where names the run among several.
func qualified(v page.Verdict, where string, r *bench.Result, all *result.Run) page.Verdict {
	if found := unjudged(r, all); len(found) > 0 {
		v.Text += " " + styled.Sentence(join(" ", "no threshold covers that", join(", ", where, figure.Some(found, 3))))
	}
	return v
}

func unjudged(r *bench.Result, all *result.Run) (found []string) {
	add := func(part, whole int64, noun, fate string) {
		if part > 0 {
			found = append(found, fmt.Sprintf("%s of %s (%s) %s", figure.Count(part), figure.Counted(whole, noun), figure.Share(part, whole), fate))
		}
	}
	covered := func(of profiles.Origin, selects func(profiles.Threshold) bool) bool {
		return slices.ContainsFunc(r.Profile.Spec.Thresholds, func(t profiles.Threshold) bool { return selects(t) && t.Sets(of) })
	}
	inGroup := func(t profiles.Threshold, clients string) bool { return t.Clients == "" || t.Clients == clients }

	series := slices.DeleteFunc(slices.Clone(all.Series), func(s result.Series) bool {
		return covered(profiles.OfRequests, func(t profiles.Threshold) bool { return t.Selects(s.Stage, s.Clients, s.Verb) })
	})
	var failed, unsent int64
	for _, s := range series {
		failed, unsent = failed+s.Failed, unsent+s.Unsent
	}
	raced, _ := measure.LostRaces(&r.Profile, series...)
	offered := all.Totals.Offered
	add(failed-raced, offered, "request", "failed")
	add(unsent, offered, "request", "never left the client")
	late := backlog(r, all)
	if !slices.ContainsFunc(r.Profile.Spec.Thresholds, func(t profiles.Threshold) bool { return t.Achieved != nil }) && 20*late > offered {
		add(late, offered, "request", "succeeded only after measured time")
	}
	w := result.MergeWatches(slices.DeleteFunc(slices.Clone(all.Watches), func(w result.WatchStats) bool {
		return covered(profiles.OfWatches, func(t profiles.Threshold) bool { return inGroup(t, w.Clients) })
	})...)
	add(w.Missed, w.Expected, "event", "never arrived")
	add(w.Rejections.Total(), w.Attempts, "watch", "failed")
	for _, l := range all.Lifecycle {
		if !covered(profiles.OfTiming, func(t profiles.Threshold) bool { return t.SelectsAwait(l.Objects, l.Name, string(l.After)) }) {
			add(l.Unfinished, l.Expected, string(l.After), "of "+l.Objects+" never reached "+l.Name)
			if l.FallingBehind {
				found = append(found, "the backlog of "+awaitName(l)+" kept growing")
			}
		}
	}
	for _, b := range all.Behaviours {
		for _, name := range measure.Timings(b) {
			if !covered(profiles.OfTiming, func(t profiles.Threshold) bool { return inGroup(t, b.Clients) && t.Timing == name }) {
				times := measure.OfTiming(b, name)
				add(times.Unended, times.Expected(), spelledOut(name), "of "+b.Clients+" never finished")
			}
		}
	}
	return found
}

// backlog counts what was left over at the end, which can grow while every threshold holds.
// A closed loop has none: it always ends with its requests in flight.
func backlog(r *bench.Result, all *result.Run) int64 {
	late := all.Totals.SucceededLate
	for _, s := range all.Series {
		if slices.ContainsFunc(r.Profile.Spec.Clients, func(g profiles.Group) bool { return g.Name == s.Clients && g.Concurrency > 0 }) {
			late -= s.SucceededLate
		}
	}
	return late
}

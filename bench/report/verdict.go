package report

import (
	"cmp"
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
	passed := page.Verdict{Word: good.Of("PASSED"), Text: figure.Counted(len(r.Thresholds), "threshold") + " held" + thinnest(r.Thresholds) + "."}
	verified := checksMade(all.Consistency)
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
	if lost, of := measure.LostRaces(&r.Profile, *all); lost > 0 {
		passed.Text += fmt.Sprintf(" %s of %s lost a race.", figure.Count(lost), figure.Counted(of, "conditional update"))
	}
	if r.Outcome().Invalid() {
		return verdictOf(r, passed)
	}
	return qualified(verdictOf(r, passed), "", r, all)
}

// thinnest says how few samples a percentile rests on, where they are so few that it is only their maximum.
func thinnest(checks []bench.Check) string {
	thin := slices.DeleteFunc(slices.Clone(checks), func(c bench.Check) bool {
		p := measure.Find(c.Metric).Percentile
		return p == 0 || c.Samples >= max(p.Needs(1), 2)
	})
	if len(thin) == 0 {
		return ""
	}
	fewest := slices.MinFunc(thin, func(a, b bench.Check) int { return cmp.Compare(a.Samples, b.Samples) })
	return ", with a " + fewest.Metric + " that rests on only " + figure.Counted(fewest.Samples, "sample")
}

// qualified adds to a verdict what went wrong in a run, whether or not a limit covers it. where names the run among several.
func qualified(v page.Verdict, where string, r *bench.Result, all *result.Run) page.Verdict {
	found := troubles(r, all)
	if len(found) == 0 {
		return v
	}
	text := join(", ", where, figure.Some(found, 3))
	if v.Word.Tone != bad {
		v.Word.Tone, text = caution, "but "+text
	}
	return page.Verdict{Word: v.Word, Text: v.Text + " " + styled.Sentence(text)}
}

// doubts are the warnings that a verdict repeats, since no figure shows them.
var doubts = []result.Warning{
	{Code: result.WarnRunsMissing, Message: "some of the runs were not made"},
	{Code: result.WarnStall, Message: "the load stalled, which the percentiles hide"},
	{Code: result.WarnWritesIgnored, Message: "some writes succeeded and left no trace"},
	{Code: result.WarnObjectsVanished, Message: "some objects went missing"},
	{Code: result.WarnIdleEndpoint, Message: "an endpoint got no load"},
	{Code: result.WarnSetUpUnfinished, Message: "some objects from set-up never reached what was awaited"},
	{Code: result.WarnNoObservedGeneration, Message: "an await could not be timed after changes"},
	{Code: result.WarnNothingAwaited, Message: "an await was never timed"},
}

func troubles(r *bench.Result, all *result.Run) (found []string) {
	add := func(part, whole int64, noun, fate string) {
		if part > 0 {
			found = append(found, fmt.Sprintf("%s of %s (%s) %s", figure.Count(part), figure.Counted(whole, noun), figure.Share(part, whole), fate))
		}
	}
	for _, doubt := range doubts {
		if all.HasWarning(doubt.Code) {
			found = append(found, doubt.Message)
		}
	}
	raced, _ := measure.LostRaces(&r.Profile, *all)
	t, w := all.Totals, result.MergeWatches(all.Watches...)
	add(t.Failed-raced, t.Offered, "request", "failed")
	add(t.Unsent, t.Offered, "request", "never left the client")
	late := backlog(r, all)
	add(when(20*late > t.Offered, late), t.Offered, "request", "succeeded only after measured time")
	add(w.Missed, w.Expected, "event", "never arrived")
	add(w.Rejections.Total(), w.Attempts, "watch", "failed")
	for _, l := range all.Lifecycle {
		add(l.Unfinished, l.Expected, string(l.After), "of "+l.Objects+" never reached "+l.Name)
	}
	for _, b := range all.Behaviours {
		for _, name := range measure.Timings(b) {
			times := measure.OfTiming(b, name)
			add(times.Unended, times.Expected(), spelledOut(name), "of "+b.Clients+" never finished")
		}
		if b.Peaks["leaders"] > 1 {
			found = append(found, b.Clients+" had two leaders at once")
		}
	}
	if all.Consistency != nil && checksMade(all.Consistency) == 0 {
		found = append(found, "nothing could be verified")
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

package measure

import (
	"fmt"
	"slices"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// This file holds what a limit on time asks for beyond its percentile, which speaks only of the survivors.

// LostRaces counts the writes that another one beat, which is what a profile sends them for, and all such writes.
func LostRaces(profile *profiles.Profile, series ...result.Series) (lost, of int64) {
	for _, s := range series {
		i := slices.IndexFunc(profile.Spec.Clients, func(g profiles.Group) bool { return g.Name == s.Clients })
		if i < 0 {
			continue
		}
		var raced int64
		for cause, n := range s.Rejections {
			if cause.IsLostRace(&profile.Spec.Clients[i], s.Verb, s.Objects) {
				raced += n
			}
		}
		// If none of a mix's updates won, there was no race.
		if raced > 0 && (s.Succeeded > 0 || len(profile.Spec.Clients[i].Requests) == 0) {
			lost, of = lost+min(s.Failed, raced), of+s.Offered
		}
	}
	return lost, of
}

// Unexcused counts the requests that did not succeed, and those that were offered. It leaves out lost
// races, and the series for which the profile has a limit on failures of its own.
func Unexcused(profile *profiles.Profile, series []result.Series) (failed, offered int64) {
	for _, s := range series {
		if !slices.ContainsFunc(profile.Spec.Thresholds, func(t profiles.Threshold) bool {
			_, states := t.FailuresAllowed()
			return states && t.Selects(s.Stage, s.Clients, s.Verb)
		}) {
			raced, _ := LostRaces(profile, s)
			failed, offered = failed+s.Failed+s.Unsent-raced, offered+s.Offered
		}
	}
	return failed, offered
}

// TooMany reports whether more failed than is allowed where a profile does not say.
func TooMany(failed, of int64) bool { return PercentOf(failed, of) > profiles.UsualFailures }

// earned breaks a reading that is inside its limit only because of what it leaves out.
func (s Selection) earned(r Reading, w Waits, p Percentile, limitMs float64) Reading {
	if r.Samples == 0 || r.Unbounded || r.Value > limitMs {
		return r
	}
	failed, offered := Unexcused(s.profile, s.series)
	switch {
	case TooMany(failed, offered):
		r.Broken = true
		r.Note = fmt.Sprintf("%s requests (%s) failed, and at most %d%% may unless a threshold sets failed for them",
			counts(failed, offered), figure.Share(failed, offered), profiles.UsualFailures)
	case s.part == oneTiming && TooMany(w.Unended, w.Expected()):
		r.Broken = true
		r.Note = fmt.Sprintf("%s %s, and at most %d%% may", counts(w.Unended, w.Expected()), w.Fate, profiles.UsualFailures)
	case FallsBehind(s.profile, s.await):
		r.Broken = true
		r.Note = s.await.Pace() + ", and it may not unless a threshold sets backlogGrowth"
	case s.part != oneTiming:
		for _, g := range s.profile.Spec.Clients {
			if held := s.heldAgainstTime(g, p); held > limitMs && held > r.Value {
				r.Value = held
				r.Note = fmt.Sprintf("clients %q stalled, and a closed loop sends nothing meanwhile, so this counts the time for which they waited", g.Name)
			}
		}
	}
	return r
}

// heldAgainstTime returns the percentile, in milliseconds, that a request sent at any moment of a closed loop's stages would
// have had if it had waited for the one under way. That is how an open loop counts a stall. It is zero for any other group.
func (s Selection) heldAgainstTime(g profiles.Group, p Percentile) float64 {
	var selected []result.Histogram
	stages := map[string]bool{}
	for _, one := range s.series {
		if g.Concurrency > 0 && one.Clients == g.Name {
			selected, stages[one.Stage] = append(selected, one.Latency.Total, one.Latency.Rejected), true
		}
	}
	times, err := hdr.Decode([]byte(result.MergeHistograms(selected...).HDR))
	if len(selected) == 0 || err != nil {
		return 0
	}
	// A closed loop is always waiting for something, so its times add up to the stage's length in each of its slots.
	var spare float64
	for _, one := range s.run.Series {
		if l := one.Latency; one.Clients == g.Name && stages[one.Stage] {
			spare += (l.Total.MeanMs*float64(l.Total.Count) + l.Rejected.MeanMs*float64(l.Rejected.Count)) * float64(100-p) / 100
		}
	}
	// Lower the figure from the longest time, until what the requests took beyond it is all that can be spared.
	var longer, sumOfLonger float64
	for _, bar := range slices.Backward(times.Distribution()) {
		ms := float64(bar.To) / 1000
		if longer > 0 && sumOfLonger-longer*ms >= spare {
			break
		}
		longer, sumOfLonger = longer+float64(bar.Count), sumOfLonger+float64(bar.Count)*ms
	}
	return max(sumOfLonger-spare, 0) / longer
}

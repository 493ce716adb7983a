package observe

import (
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// What it takes to be worth a finding.
const (
	floodShare   = 0.5
	heavySeats   = 0.5
	heavyBytes   = 10 << 20 // a second
	longWaitMs   = 50
	nearLimit    = 0.8
	failingShare = 0.5
	failingRate  = 5
)

// diagnose returns at most one finding for each code, and never nil.
func diagnose(u *bench.Usage) []result.Finding {
	all := []result.Finding{noisyNeighbor(u), heavyLists(u), crowdedLevel(u), largeResource(u), failingRequests(u)}
	return slices.DeleteFunc(all, func(f result.Finding) bool { return f.Code == "" })
}

func isCrowded(l bench.LevelUsage) bool { return l.Rejected > 0 || l.MeanWaitMs >= longWaitMs }

// confineAdvice offers a FlowSchema only where one would be given.
func confineAdvice(c bench.Caller) string {
	if whyNotConfine(c.User) != "" || c.PriorityLevel == exempt {
		return ""
	}
	return fmt.Sprintf(" To confine it, see what kubectl cpload top --flowschema %s prints.", safetext.ShellWord(c.User))
}

func noisyNeighbor(u *bench.Usage) result.Finding {
	if len(u.Callers) == 0 || u.Callers[0].SeatShare < floodShare {
		return result.Finding{}
	}
	c := u.Callers[0]
	crowded := slices.ContainsFunc(u.PriorityLevels, func(l bench.LevelUsage) bool { return l.Name == c.PriorityLevel && isCrowded(l) })
	victim := slices.IndexFunc(u.Callers[1:], func(v bench.Caller) bool { return v.PriorityLevel == c.PriorityLevel && v.Queued > 0 })
	if !crowded || victim < 0 {
		return result.Finding{}
	}
	return result.Finding{
		Code: "noisy-neighbor",
		Evidence: fmt.Sprintf("%q makes %s of the work, while %q waits in their priority level, %q.",
			c.User, figure.Percent(100*c.SeatShare), u.Callers[1+victim].User, c.PriorityLevel),
		Advice: "Have it send less." + confineAdvice(c),
	}
}

func heavyLists(u *bench.Usage) result.Finding {
	const code, advice = "heavy-lists", "An informer would list once and then watch; a selector or a limit makes each list smaller."
	for _, c := range u.Callers {
		if len(c.Asks) == 0 {
			continue
		}
		if ask := c.Asks[0]; ask.Verb == string(profiles.List) && ask.Seats >= heavySeats && c.SeatShare >= floodShare/2 {
			where := ""
			if ask.AllNamespaces {
				where = " across the cluster"
			}
			return result.Finding{Code: code, Advice: advice + confineAdvice(c), Evidence: fmt.Sprintf(
				"%q lists %s%s, which is worth %s seats on average.", c.User, ask.Resource, where, figure.ThreeDigits(ask.Seats))}
		}
	}
	for _, r := range u.Requests {
		if r.Verb == string(profiles.List) && r.BytesPerSecond != nil && *r.BytesPerSecond >= heavyBytes {
			return result.Finding{Code: code, Advice: advice, Evidence: fmt.Sprintf(
				"Lists of %s come at %s, and take %s a second.", r.Resource, figure.Rate(r.PerSecond), figure.Size(*r.BytesPerSecond))}
		}
	}
	return result.Finding{}
}

func crowdedLevel(u *bench.Usage) result.Finding {
	at := slices.IndexFunc(u.PriorityLevels, isCrowded)
	if at < 0 {
		return result.Finding{}
	}
	l := u.PriorityLevels[at]
	return result.Finding{
		Code: "crowded-level",
		Evidence: fmt.Sprintf("In the priority level %q, the mean wait was %s, with %s.",
			l.Name, figure.Millis(l.MeanWaitMs), figure.Counted(l.Rejected, "rejection")),
		Advice: "Unless it is meant to hold its callers back, have them send less, or raise its nominalConcurrencyShares.",
	}
}

func largeResource(u *bench.Usage) result.Finding {
	if len(u.Resources) == 0 || u.Resources[0].LimitShare == nil || *u.Resources[0].LimitShare < nearLimit {
		return result.Finding{}
	}
	r := u.Resources[0]
	return result.Finding{
		Code: "near-limit",
		Evidence: fmt.Sprintf("The %s %s are at %s of what Kubernetes supports for one resource, in number or in size.",
			figure.Count(*r.Objects), r.Resource, figure.Percent(100**r.LimitShare)),
		Advice: "Delete those that nothing needs, or spread them over more clusters.",
	}
}

func failingRequests(u *bench.Usage) result.Finding {
	for _, r := range u.Requests {
		if rate := float64(r.Failed) / u.Seconds; rate >= failingRate && rate >= failingShare*r.PerSecond {
			return result.Finding{
				Code:     "failing-requests",
				Evidence: fmt.Sprintf("Requests to %s %s fail at %s, of %s in all.", r.Verb, r.Resource, figure.Rate(rate), figure.Rate(r.PerSecond)),
				Advice:   "A caller may be trying again without a pause; its log, or the audit log, has the error.",
			}
		}
	}
	return result.Finding{}
}

package result

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/profiles"
)

// A cause of latency must pass both a floor and a share: a busy machine alone adds tens of milliseconds to anything.
const (
	floorMs    = 100.0
	leastShare = 0.25
	// fewestSamples keeps one unlucky request from making a finding.
	fewestSamples = 5
	largeList     = 1 << 20
)

type seriesRule func(Series, ServerStage) suspect

// worst applies a rule to each series, beside the server's figures for its stage if there are any.
func (d diagnosis) worst(rule seriesRule) (worst suspect) {
	for _, s := range d.run.Series {
		if s.Latency.Total.Count < fewestSamples {
			continue
		}
		if found := rule(s, d.servers[s.Stage]); found.weight > worst.weight {
			worst = found
		}
	}
	return worst
}

func (d diagnosis) subject(s Series) string {
	subject := fmt.Sprintf("%s requests of clients %q", s.Verb, s.Clients)
	if len(d.run.Stages) > 1 {
		subject += fmt.Sprintf(" in stage %q", s.Stage)
	}
	return subject
}

// all reports whether the profile has requests for the series, and every one passes the test.
func (d diagnosis) all(s Series, test func(profiles.Request) bool) (found bool) {
	for _, r := range d.group(s.Clients).Requests {
		if r.Verb == s.Verb && r.Subject() == s.Objects {
			if found = test(r); !found {
				return false
			}
		}
	}
	return found
}

// explains reports whether something that the server timed, for all its users, shows
// in a series: it happened about as often, and the requests took at least about as long.
func (t ServerTiming) explains(s Series) bool {
	own := s.Latency.Server
	return t.MeanMs >= floorMs && t.MeanMs >= leastShare*own.MeanMs && own.MeanMs >= 0.75*t.MeanMs && 2*t.Count >= own.Count
}

// slowestThatExplains returns the slowest of the timings that shows in a series, and a sentence on whom it slowed. may says
// which series could make such calls at all. The server does not say who did, so a series is named only if no other fits as well.
func (d diagnosis) slowestThatExplains(s Series, timings []ServerTiming, may func(Series, ServerTiming) bool) (slowest ServerTiming, whom string) {
	for _, t := range timings {
		fits := func(one Series) bool { return one.Stage == s.Stage && may(one, t) && t.explains(one) }
		if !fits(s) || t.MeanMs <= slowest.MeanMs {
			continue
		}
		own := s.Latency.Server
		// A rival may have made the calls in its place. One that was quicker by about their time did not.
		rivals, outdone := own.Count, false
		for _, other := range d.run.Series {
			if theirs := other.Latency.Server; fits(other) && (other.Clients != s.Clients || other.Verb != s.Verb || other.Objects != s.Objects) {
				outdone = outdone || theirs.MeanMs-own.MeanMs >= 0.75*t.MeanMs && 10*t.Count < 9*(own.Count+theirs.Count)
				if own.MeanMs-theirs.MeanMs < 0.75*t.MeanMs {
					rivals += theirs.Count
				}
			}
		}
		switch {
		case outdone:
		case rivals == own.Count || 10*t.Count >= 9*rivals:
			slowest, whom = t, fmt.Sprintf("The %s took %s at the server.", d.subject(s), figure.Millis(own.MeanMs))
		default:
			slowest, whom = t, fmt.Sprintf("The run has %d requests that were as slow, and the server does not say which of them made the calls.", rivals)
		}
	}
	return slowest, whom
}

// Level returns a priority level by its name, or the zero one.
func (s ServerStage) Level(name string) ServerLevel {
	for _, level := range s.PriorityLevels {
		if level.Name == name {
			return level
		}
	}
	return ServerLevel{}
}

// longestWait returns the slowest of the levels that the series' group was put in.
func (d diagnosis) longestWait(s Series, server ServerStage) (longest ServerLevel, wait ServerTiming) {
	for _, flow := range d.run.FlowControl {
		if level := server.Level(flow.PriorityLevel); flow.Clients == s.Clients && level.Wait != nil && level.Wait.MeanMs > wait.MeanMs {
			longest, wait = level, *level.Wait
		}
	}
	return longest, wait
}

func (d diagnosis) throttling(s Series, _ ServerStage) suspect {
	l, g := s.Latency, d.group(s.Clients)
	if l.Throttle.MeanMs < floorMs || l.Throttle.MeanMs < leastShare*l.Total.MeanMs {
		return suspect{}
	}
	advice := fmt.Sprintf("Raise qps (%g) and burst (%d): --qps and --burst here, QPS and Burst in a rest.Config.", float64(g.QPS), g.Burst)
	if s.Rejections[CauseAPF]+s.Rejections[CauseMaxInflight]+s.Rejections[CausePriorityQueue] > s.Attempts/100 {
		advice = "The server already refuses these clients, so keep their limit: with a higher one it would only refuse more. Have them send less."
	}
	return suspect{Finding{
		"client-throttling",
		fmt.Sprintf("The %s waited a mean of %s for the client's own rate limit: %.0f%% of their latency.",
			d.subject(s), figure.Millis(l.Throttle.MeanMs), 100*l.Throttle.MeanMs/l.Total.MeanMs),
		advice,
	}, l.Throttle.MeanMs / l.Total.MeanMs}
}

func (d diagnosis) queueing(s Series, server ServerStage) suspect {
	level, wait := d.longestWait(s, server)
	if !wait.explains(s) || slices.ContainsFunc(d.run.FlowControl, func(f FlowStats) bool { return f.Clients == s.Clients && f.Rejected > 0 }) {
		return suspect{}
	}
	var seats string
	if level.SeatLimit != nil {
		seats = fmt.Sprintf(" (seat limit %d)", *level.SeatLimit)
	}
	return suspect{Finding{
		"apf-queueing",
		fmt.Sprintf("Requests queued a mean of %s in priority level %q%s. The %s took %s at the server, and Priority and Fairness refused none.",
			figure.Millis(wait.MeanMs), level.Name, seats, d.subject(s), figure.Millis(s.Latency.Server.MeanMs)),
		cmp.Or(d.levelAdvice(s.Clients, level.Name), "Raise the level's nominalConcurrencyShares, or give these clients a level of their own with a FlowSchema."),
	}, min(wait.MeanMs/s.Latency.Total.MeanMs, 1)}
}

func (d diagnosis) slowWebhook(s Series, server ServerStage) suspect {
	hook, whom := d.slowestThatExplains(s, server.Webhooks, func(s Series, _ ServerTiming) bool { return s.Class == profiles.ClassMutating })
	return suspect{Finding{
		"slow-webhook", fmt.Sprintf("The webhook %q took a mean of %s in %d calls. %s", hook.Name, figure.Millis(hook.MeanMs), hook.Count, whom),
		"Speed it up, narrow its rules, objectSelector or matchConditions, or lower its timeoutSeconds.",
	}, hook.MeanMs}
}

// slowStorage is silent on the stage of a storm, which slows the store however good its disk is.
func (d diagnosis) slowStorage(storm string, largeLists bool) seriesRule {
	advice := "Check etcd's disk (etcd_disk_wal_fsync_duration_seconds), CPU and leader; move busy resources with --etcd-servers-overrides."
	if largeLists {
		advice = "Large lists can starve the store's calls of CPU, so mend those first. " + advice
	}
	return func(s Series, server ServerStage) suspect {
		call, whom := d.slowestThatExplains(s, server.EtcdOperations, d.callsStore)
		if storm != "" && s.Stage == storm {
			return suspect{}
		}
		return suspect{Finding{
			"slow-storage",
			fmt.Sprintf("Storage took a mean of %s in %d %s calls. %s", figure.Millis(call.MeanMs), call.Count, call.Name, whom),
			advice,
		}, call.MeanMs}
	}
}

// callsStore reports whether the series' requests can make an etcd operation.
func (d diagnosis) callsStore(s Series, operation ServerTiming) bool {
	cached := d.all(s, func(r profiles.Request) bool { return r.Read == profiles.Cached })
	stores := s.Class == profiles.ClassMutating && !d.all(s, func(r profiles.Request) bool { return !r.Stores() })
	switch operation.Name {
	case "create":
		return stores && s.Verb == profiles.Create
	case "update": // which a delete makes too, if it is graceful
		return stores && s.Verb != profiles.Create
	case "delete":
		return stores && (s.Verb == profiles.Delete || s.Verb == profiles.DeleteCollection)
	case "get":
		return s.Verb != profiles.List && !cached
	case "getCurrentResourceVersion":
		return s.Verb == profiles.List && !cached
	}
	return false // a slow list says more about its size than about the store
}

func (d diagnosis) unpaginated(s Series, server ServerStage) suspect {
	whole := func(r profiles.Request) bool { return r.Limit == 0 || r.Read == profiles.Cached }
	if s.Verb != profiles.List || s.Succeeded == 0 || !d.all(s, whole) {
		return suspect{}
	}
	_, wait := d.longestWait(s, server)
	own, each := s.Latency.Server.MeanMs-wait.MeanMs, s.answerSize()
	if each < largeList || own < floorMs || own < leastShare*s.Latency.Total.MeanMs {
		return suspect{}
	}
	why, advice := "have no limit", "Set limit, narrow the list with a selector or metadataOnly, or list once and watch."
	switch {
	case d.all(s, func(r profiles.Request) bool { return r.Read == profiles.WatchList }):
		why, advice = "are streamed", "Narrow the list with a selector or metadataOnly, or list once and watch."
	case !d.all(s, func(r profiles.Request) bool { return r.Read != profiles.Cached }):
		why = "come from the cache, which gives no pages"
		advice = "Narrow the list with a selector or metadataOnly, or list once and watch. Only read: consistent can be paged."
	}
	return suspect{Finding{
		"unpaginated-lists",
		fmt.Sprintf("The %s %s: each brought %s in one response, and took a mean of %s at the server.",
			d.subject(s), why, figure.Size(each), figure.Millis(s.Latency.Server.MeanMs)),
		advice,
	}, own}
}

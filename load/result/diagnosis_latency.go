package result

import (
	"fmt"
	"slices"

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

// seriesRule returns a finding, and the milliseconds that its cause added to each request of the series.
type seriesRule func(Series, ServerStage) (Finding, float64)

// worst applies a rule to each series, beside the server's figures for its stage if there are any.
func (d diagnosis) worst(rule seriesRule) func() Finding {
	return func() (worst Finding) {
		var most float64
		for _, s := range d.run.Series {
			if s.Latency.Total.Count < fewestSamples {
				continue
			}
			var server ServerStage
			if i := slices.IndexFunc(d.run.Server, func(stage ServerStage) bool { return stage.Stage == s.Stage }); i >= 0 {
				server = d.run.Server[i]
			}
			if finding, cost := rule(s, server); cost > most {
				worst, most = finding, cost
			}
		}
		return worst
	}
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
		if r.Verb == s.Verb && r.Objects == s.Objects {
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

func slowestThatExplains(s Series, timings []ServerTiming, applies func(name string) bool) (slowest ServerTiming) {
	for _, t := range timings {
		if applies(t.Name) && t.explains(s) && t.MeanMs > slowest.MeanMs {
			slowest = t
		}
	}
	return slowest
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

func (d diagnosis) throttling(s Series, _ ServerStage) (Finding, float64) {
	l, g := s.Latency, d.group(s.Clients)
	if l.Throttle.MeanMs < floorMs || l.Throttle.MeanMs < leastShare*l.Total.MeanMs {
		return Finding{}, 0
	}
	return Finding{
		"client-throttling",
		fmt.Sprintf("The %s waited a mean of %s for the client's own rate limit: %.0f%% of their latency.",
			d.subject(s), inMillis(l.Throttle.MeanMs), 100*l.Throttle.MeanMs/l.Total.MeanMs),
		fmt.Sprintf("Raise qps (%g) and burst (%d): --qps and --burst here, QPS and Burst in a rest.Config.", float64(g.QPS), g.Burst),
	}, l.Throttle.MeanMs
}

func (d diagnosis) queueing(s Series, server ServerStage) (Finding, float64) {
	level, wait := d.longestWait(s, server)
	if !wait.explains(s) || slices.ContainsFunc(d.run.FlowControl, func(f FlowStats) bool { return f.Clients == s.Clients && f.Rejected > 0 }) {
		return Finding{}, 0
	}
	var seats string
	if level.SeatLimit != nil {
		seats = fmt.Sprintf(" (seat limit %d)", *level.SeatLimit)
	}
	return Finding{
		"apf-queueing",
		fmt.Sprintf("Requests queued a mean of %s in priority level %q%s. The %s took %s at the server, and Priority and Fairness refused none.",
			inMillis(wait.MeanMs), level.Name, seats, d.subject(s), inMillis(s.Latency.Server.MeanMs)),
		"Raise the level's nominalConcurrencyShares, or give these clients a level of their own with a FlowSchema.",
	}, wait.MeanMs
}

func (d diagnosis) slowWebhook(s Series, server ServerStage) (Finding, float64) {
	hook := slowestThatExplains(s, server.Webhooks, func(string) bool { return s.Class == profiles.ClassMutating })
	return Finding{
		"slow-webhook",
		fmt.Sprintf("The webhook %q took a mean of %s in %d calls. The %s took %s at the server.",
			hook.Name, inMillis(hook.MeanMs), hook.Count, d.subject(s), inMillis(s.Latency.Server.MeanMs)),
		"Speed it up, narrow its rules, objectSelector or matchConditions, or lower its timeoutSeconds.",
	}, hook.MeanMs
}

func (d diagnosis) slowStorage(s Series, server ServerStage) (Finding, float64) {
	cached := d.all(s, func(r profiles.Request) bool { return r.Read == profiles.Cached })
	call := slowestThatExplains(s, server.EtcdOperations, func(operation string) bool {
		switch operation {
		case "create", "update", "delete":
			return s.Class == profiles.ClassMutating
		case "get":
			return s.Verb != profiles.List && !cached
		case "getCurrentResourceVersion":
			return s.Verb == profiles.List && !cached
		}
		return false // a slow list says more about its size than about the store
	})
	return Finding{
		"slow-storage",
		fmt.Sprintf("Storage took a mean of %s in %d %s calls. The %s took %s at the server.",
			inMillis(call.MeanMs), call.Count, call.Name, d.subject(s), inMillis(s.Latency.Server.MeanMs)),
		"Check etcd's disk (etcd_disk_wal_fsync_duration_seconds), CPU and leader; move busy resources with --etcd-servers-overrides.",
	}, call.MeanMs
}

func (d diagnosis) unpaginated(s Series, server ServerStage) (Finding, float64) {
	if s.Verb != profiles.List || s.Succeeded == 0 || !d.all(s, func(r profiles.Request) bool { return r.Limit == 0 }) {
		return Finding{}, 0
	}
	_, wait := d.longestWait(s, server)
	own, each := s.Latency.Server.MeanMs-wait.MeanMs, s.Bytes/s.Succeeded
	if each < largeList || own < floorMs || own < leastShare*s.Latency.Total.MeanMs {
		return Finding{}, 0
	}
	return Finding{
		"unpaginated-lists",
		fmt.Sprintf("The %s have no limit: each brought %.1f MiB in one response, and took a mean of %s at the server.",
			d.subject(s), float64(each)/(1<<20), inMillis(s.Latency.Server.MeanMs)),
		"Set limit, narrow the list with a selector or metadataOnly, or list once and watch.",
	}, own
}

package observe

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/traffic"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// What upstream supports for one resource.
const supportedObjects, supportedEvents, supportedBytes = 150_000, 1_000_000, 1.5e9

func newUsage(began time.Time, seconds float64) *bench.Usage {
	return &bench.Usage{
		APIVersion: profiles.APIVersion, Kind: bench.UsageKind, StartedAt: began.UTC(), Seconds: seconds,
		Callers: []bench.Caller{}, Requests: []bench.RequestUsage{}, Resources: []bench.ResourceUsage{},
		PriorityLevels: []bench.LevelUsage{}, Warnings: []result.Warning{},
	}
}

// UsageOfLog is what an audit log shows by itself.
func UsageOfLog(log *traffic.Table) *bench.Usage {
	from, length := log.Span()
	u := newUsage(from, length.Seconds())
	u.Requests, u.Resources = requestsOf(log, u.Seconds, false), resourcesOf(stock{}, watchersOf(log), nil, u.Seconds)
	takeCallers(u, log)
	u.Findings = diagnose(u)
	return u
}

func takeCallers(u *bench.Usage, log *traffic.Table) {
	_, length := log.Span()
	u.AuditSeconds = length.Seconds()
	u.Callers = callersOf(log, u.AuditSeconds, u.Requests, true)
	if n := log.Dropped(traffic.TooVaried); n > 0 {
		u.Warnings = append(u.Warnings, result.Warning{Code: "too-varied", Message: fmt.Sprintf(
			"%s of the log's requests are in no figure, since it has more callers and kinds of request than are told apart", figure.Count(n))})
	}
}

// Usage watches for a time. The callers come from log, unless it is nil.
func (o *Observer) Usage(ctx context.Context, length time.Duration, log *traffic.Table) (*bench.Usage, error) {
	u, _, err := o.usage(ctx, length, log)
	return u, err
}

func (o *Observer) usage(ctx context.Context, length time.Duration, log *traffic.Table) (*bench.Usage, *window, error) {
	w, err := o.observe(ctx, length, log == nil)
	if err != nil {
		return nil, nil, err
	}
	u, resource := newUsage(w.began, w.seconds), resourceNamer(o.catalog)
	u.Target, u.Endpoints = &o.target, o.endpoints
	var watchers, events map[string]float64
	switch m := w.metrics; {
	case m != nil:
		table := m.table()
		u.Requests, u.PriorityLevels = requestsOf(table, w.seconds, m.has(metricBytes)), m.levels()
		if m.has(metricOpen) {
			watchers = watchersOf(table)
		}
		if m.has(metricEvents) {
			events = m.sumBy(metricEvents, resource)
		}
		if m.has(metricCPU) && m.has(metricMemory) {
			u.CPUs, u.MemoryBytes = new(m.total(metricCPU)/w.seconds), new(int64(m.total(metricMemory)))
		}
	case log != nil:
		_, logged := log.Span()
		u.Requests = requestsOf(log, logged.Seconds(), false)
	}
	s := stockOf(w.metrics, resource)
	if time.Since(o.countedAt) > time.Minute {
		const sampleSize = 5
		o.counted, o.countedAt = o.census(ctx, w, worthCounting(w, u.Requests, s), sampleSize), time.Now()
	}
	s.correct(o.counted)
	u.Resources, u.Warnings = resourcesOf(s, watchers, events, w.seconds), append(u.Warnings, w.warnings...)
	if log != nil {
		takeCallers(u, log)
	} else {
		u.Callers = callersOf(w.sampled(), w.seconds, u.Requests, false)
		w.placeCallers(u.Callers)
	}
	for _, s := range w.samples {
		u.Samples += s.taken
	}
	if w.metrics == nil && u.Samples == 0 && log == nil && len(u.Resources) == 0 {
		return nil, nil, fmt.Errorf("nothing can be seen: %s", strings.Join(fold.Map(w.warnings, func(w result.Warning) string { return w.Message }), "; "))
	}
	u.Findings = diagnose(u)
	return u, w, ctx.Err()
}

// worthCounting is the few resources that are busiest or largest. Without metrics it is those that usually are.
func worthCounting(w *window, requests []bench.RequestUsage, s stock) []string {
	const few = 5
	if w.metrics == nil {
		return []string{
			"pods", "nodes", "namespaces", "configmaps", "events", "services", "serviceaccounts", "endpointslices.discovery.k8s.io",
			"leases.coordination.k8s.io", "deployments.apps", "replicasets.apps", "jobs.batch",
		}
	}
	sizes := map[string]float64{}
	for name, n := range s.objects {
		if n > 0 {
			sizes[name] = limitShare(name, n, n*s.sizes[name])
		}
	}
	largest := largestFirst(sizes)
	names := largest[:min(len(largest), few)]
	for _, r := range requests[:min(len(requests), few)] {
		name, _, _ := strings.Cut(r.Resource, "/")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func limitShare(resource string, objects, bytes float64) float64 {
	if resource == "events" {
		return max(objects/supportedEvents, bytes/supportedBytes)
	}
	return max(objects/supportedObjects, bytes/supportedBytes)
}

// isLongRunning reports whether a request's time is that of a stream, for which it holds no seat.
func isLongRunning(f traffic.Form) bool {
	return f.Verb == traffic.Watch || f.Verb == "proxy" || f.Path == "/debug/*" || kube.IsStream(string(f.Subresource))
}

// kindOfRequest counts an apply as the patch that flow control and an audit log take it for.
func kindOfRequest(verb, target string) [2]string {
	if verb == string(profiles.Apply) {
		verb = string(profiles.Patch)
	}
	return [2]string{verb, target}
}

func requestsOf(t *traffic.Table, seconds float64, hasBytes bool) []bench.RequestUsage {
	requests, took := []bench.RequestUsage{}, map[[2]string]float64{}
	for _, same := range fold.By(t.Rows(), func(r *traffic.Row) [2]string { return [2]string{string(r.Verb), r.Target()} }) {
		u := bench.RequestUsage{Verb: string(same[0].Verb), Resource: same[0].Target()}
		var all traffic.Cost
		for _, r := range same {
			cost := r.Cost
			if r.Code == http.StatusTooManyRequests {
				u.Rejected, cost.Seconds = u.Rejected+r.Count, 0
			} else if r.Code >= http.StatusBadRequest {
				u.Failed += r.Count
			}
			all.Add(cost)
		}
		if u.PerSecond = float64(all.Count) / seconds; all.Count == 0 {
			continue
		}
		if !isLongRunning(same[0].Form) {
			if all.Count > u.Rejected && all.Seconds > 0 {
				u.MeanMs, took[[2]string{u.Verb, u.Resource}] = new(1000*all.Seconds/float64(all.Count-u.Rejected)), all.Seconds
			}
			if hasBytes && all.Bytes > 0 { // the server counts only those of reads
				u.BytesPerSecond = new(float64(all.Bytes) / seconds)
			}
		}
		requests = append(requests, u)
	}
	slices.SortFunc(requests, func(a, b bench.RequestUsage) int {
		return cmp.Or(cmp.Compare(took[[2]string{b.Verb, b.Resource}], took[[2]string{a.Verb, a.Resource}]),
			cmp.Compare(b.PerSecond, a.PerSecond), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb))
	})
	return requests
}

func watchersOf(t *traffic.Table) map[string]float64 {
	t.Span()
	open := map[string]float64{}
	for _, r := range t.Rows() {
		if r.Verb == traffic.Watch {
			open[r.Resource] += t.OpenWatches(r)
		}
	}
	return open
}

// resourcesOf takes nil for watchers or events that are not known.
func resourcesOf(s stock, watchers, events map[string]float64, seconds float64) []bench.ResourceUsage {
	names, resources, shares := map[string]float64{}, []bench.ResourceUsage{}, map[string]float64{}
	for _, figures := range []map[string]float64{s.objects, watchers, events} {
		for name, n := range figures {
			if name != "" && n >= 0.5 {
				names[name] = watchers[name]
			}
		}
	}
	for _, name := range largestFirst(names) {
		r := bench.ResourceUsage{Resource: name}
		if n, known := s.objects[name]; known {
			shares[name] = limitShare(name, n, n*s.sizes[name])
			r.Objects, r.LimitShare = new(int64(n)), new(shares[name])
			if s.sizes[name] > 0 {
				r.Bytes = new(int64(n * s.sizes[name]))
			}
		}
		if watchers != nil {
			r.Watchers = new(int64(math.Round(watchers[name])))
		}
		if events != nil {
			r.EventsPerSecond = new(events[name] / seconds)
		}
		resources = append(resources, r)
	}
	slices.SortStableFunc(resources, func(a, b bench.ResourceUsage) int { return cmp.Compare(shares[b.Resource], shares[a.Resource]) })
	return resources
}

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

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/traffic"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// mostGroups is of a log's callers, or else of the resources whose requests get a group of their own.
	mostGroups     = 60
	mostNamespaces = 100
	cloneLength    = time.Minute
)

// serverWatches are the resources that a run can make and that kube-apiserver watches itself, once. The clone's server will too.
var serverWatches = []string{"pods", "secrets", "serviceaccounts", "namespaces", "services", "endpointslices.discovery.k8s.io"}

// load is what was asked of one resource over a window.
type load struct {
	requests, writes, events float64
	gets, getBytes           float64
	// listed counts the objects that the lists returned, of which the watch cache gave cached.
	clusterLists, namespaceLists, listBytes, listed, cached float64
	// The open watches, by scope, without the server's own.
	clusterWatches, namespaceWatches, singleWatches float64
}

func loadsOf(m *reading, rows []*traffic.Row, resource func(labels) string) map[string]*load {
	loads := map[string]*load{}
	for _, r := range rows {
		if loads[r.Resource] == nil {
			loads[r.Resource] = new(load)
		}
		l, n := loads[r.Resource], float64(r.Count)
		if r.Verb != traffic.Watch && r.Code != http.StatusTooManyRequests {
			l.requests += n
		}
		switch {
		case r.Verb == traffic.Watch && r.Selectivity == traffic.Single:
			l.singleWatches += r.Open
		case r.Verb == traffic.Watch && r.AllNamespaces:
			l.clusterWatches += r.Open
		case r.Verb == traffic.Watch:
			l.namespaceWatches += r.Open
		case r.Code >= http.StatusBadRequest || r.DryRun:
		case r.Verb == profiles.List && r.AllNamespaces:
			l.clusterLists, l.listBytes = l.clusterLists+n, l.listBytes+float64(r.Bytes)
		case r.Verb == profiles.List:
			l.namespaceLists, l.listBytes = l.namespaceLists+n, l.listBytes+float64(r.Bytes)
		case r.Verb != profiles.Get:
			l.writes += n
		case r.Subresource == "":
			l.gets, l.getBytes = l.gets+n, l.getBytes+float64(r.Bytes)
		}
	}
	events, cached, stored := m.sumBy(metricEvents, resource), m.sumBy(metricCacheListed, resource), m.sumBy(metricStoreListed, resource)
	for name, l := range loads {
		l.events, l.cached, l.listed = events[name], cached[name], cached[name]+stored[name]
		if slices.Contains(serverWatches, name) {
			own := min(l.clusterWatches, float64(m.replicas))
			l.clusterWatches, l.events = l.clusterWatches-own, max(l.events-own*l.writes, 0)
		}
	}
	return loads
}

// namespacesFor spreads the objects so that the heaviest lists of one namespace return as many as they did.
func namespacesFor(loads map[string]*load, s stock) int {
	namespaces, most := max(s.objects["namespaces"]-3, 1), 0.0 // kube-system and its two fellows hold little
	for name, l := range loads {
		if listed := l.listed - l.clusterLists*s.objects[name]; l.namespaceLists > 0 && listed > most {
			namespaces, most = s.objects[name]*l.namespaceLists/listed, listed
		}
	}
	return int(math.Round(min(max(namespaces, 1), max(s.objects["namespaces"], 1), mostNamespaces)))
}

// fitList makes a list return as many objects as the source's did. No metric has a selector or a limit, so a limit stands for both.
func (l *load) fitList(f traffic.Form, objects float64, namespaces int) traffic.Form {
	whole := objects * (l.clusterLists + l.namespaceLists/float64(namespaces))
	switch each := l.listed / max(l.clusterLists+l.namespaceLists, 1); {
	// Even an empty list has bytes, but few. Otherwise this server does not count what it lists, and the list stays whole.
	case l.listed == 0 && (l.listBytes == 0 || l.listBytes > 1024*(l.clusterLists+l.namespaceLists)):
	case l.listed < 0.8*whole && each < 0.5:
		f.Selectivity, f.Read = traffic.Single, profiles.Cached
	case l.listed < 0.8*whole:
		f.Limit = int32(min(math.Round(each), math.MaxInt32))
	case l.cached > l.listed/2:
		f.Read = profiles.Cached
	}
	return f
}

// fitWatches gives the open watches by form. So that as many events are sent, those that the events do not account for match nothing.
func (l *load) fitWatches(resource string, namespaces int) map[traffic.Form]float64 {
	const fewestWrites = 10
	cluster, namespace := l.clusterWatches, l.namespaceWatches
	if l.writes >= fewestWrites && l.events > 0 {
		each := l.events / l.writes
		cluster = min(cluster, math.Round(each))
		namespace = min(namespace, max(math.Round((each-cluster)*float64(namespaces)), 0))
	}
	form := func(all bool, selectivity traffic.Selectivity) traffic.Form {
		return traffic.Form{Verb: traffic.Watch, Resource: resource, AllNamespaces: all, Selectivity: selectivity, Bookmarks: true}
	}
	return map[traffic.Form]float64{
		form(true, traffic.Everything): cluster, form(false, traffic.Everything): namespace,
		form(false, traffic.Single): l.clusterWatches + l.namespaceWatches + l.singleWatches - cluster - namespace,
	}
}

// encoding tells how the readers ask, by the bytes that each object took against its size as JSON.
func (l *load) encoding(resource string, s *traffic.Stock) {
	const compressedBelow, protobufBelow, leastCompressed = 0.45, 0.88, 128 << 10
	each, large := l.getBytes/l.gets, false
	if l.listed > 0 {
		each, large = l.listBytes/l.listed, l.listed*s.Size/(l.clusterLists+l.namespaceLists) > leastCompressed
	}
	_, group, _ := strings.Cut(resource, ".")
	ratio := each / s.Size
	switch {
	case !(ratio > 0) || s.Size == 0 || resource == "secrets": // nothing to go by
	case large && (ratio < compressedBelow || ratio < protobufBelow && (resource == "configmaps" || !kube.BuiltInGroup(group))):
	default:
		s.Protobuf, s.Uncompressed = ratio < protobufBelow && kube.BuiltInGroup(group), large
	}
}

// CloneOptions say how to clone.
type CloneOptions struct {
	Duration time.Duration
	// Log, if not nil, says who sends what, in place of the metrics. It is added to.
	Log       *traffic.Table
	Anonymize bool
	// Warnings say what the log lacks.
	Warnings []string
}

// Clone watches for a time, and makes a profile with the cluster's shape and traffic. It also returns new warnings.
func (o *Observer) Clone(ctx context.Context, options CloneOptions) (*traffic.Draft, []string, error) {
	const sampleSize = 20
	w, err := o.observe(ctx, options.Duration, false)
	if err != nil {
		return nil, nil, err
	}
	messages := func() []string { return fold.Map(w.warnings, func(w result.Warning) string { return w.Message }) }
	if w.metrics == nil {
		return nil, nil, fmt.Errorf("the cluster cannot be cloned: %s; import audit needs only a log", strings.Join(messages(), "; "))
	}
	resource, rows := resourceNamer(o.catalog), w.metrics.table().Rows()
	s, loads := stockOf(w.metrics, resource), loadsOf(w.metrics, rows, resource)
	counts := o.census(ctx, w, o.stored(s, loads), sampleSize)
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	for name, c := range counts {
		s.objects[name], s.sizes[name] = float64(c.objects), c.jsonSize
	}
	making := traffic.Options{
		Command: "cluster", Source: "log", Top: mostGroups + 2, Anonymize: options.Anonymize, Duration: cloneLength, Stock: map[string]traffic.Stock{},
	}
	// A warning can name a custom kind or a server.
	if !options.Anonymize {
		making.Warnings = append(messages(), options.Warnings...)
	}
	for name, n := range s.objects {
		stock := traffic.Stock{Objects: int(n), Size: s.sizes[name]}
		cmp.Or(loads[name], new(load)).encoding(name, &stock)
		making.Stock[name] = stock
	}
	table, namespaces := options.Log, namespacesFor(loads, s)
	if table == nil {
		table, making.Source, making.Namespaces = traffic.NewTable(), "window", namespaces
		table.Cover(w.began, w.began.Add(time.Duration(w.seconds*float64(time.Second))))
		addRequests(table, rows, loads, s, namespaces)
	}
	addWatches(table, loads, namespaces)
	making.Notes = account(options.Log != nil, len(counts))
	draft, err := table.Draft(making)
	if err == nil {
		draft.Profile.Metadata.Source = sourceOf(w, loads, s)
	}
	return draft, messages(), err
}

// stored lists what kube-apiserver stores itself, unless both its count and its traffic say that there is none.
func (o *Observer) stored(s stock, loads map[string]*load) (names []string) {
	for _, r := range o.catalog {
		_, counted := s.objects[r.String()]
		if l := loads[r.String()]; kube.BuiltInGroup(r.Group) && r.Group != "events.k8s.io" || s.objects[r.String()] > 0 || counted && l != nil && l.requests > 0 {
			names = append(names, r.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// others sends for the resources that have no group of their own.
var others = traffic.Who{Agent: "others"}

func addRequests(t *traffic.Table, rows []*traffic.Row, loads map[string]*load, s stock, namespaces int) {
	requests := map[string]float64{}
	for name, l := range loads {
		requests[name] = l.requests
	}
	busiest := largestFirst(requests)
	busiest = busiest[:min(len(busiest), mostGroups)]
	for _, r := range rows {
		key := traffic.Key{Who: others, Form: r.Form}
		if r.Resource != "" && slices.Contains(busiest, r.Resource) {
			key.Agent = r.Resource
		}
		if r.Verb == profiles.List {
			key.Form = loads[r.Resource].fitList(r.Form, s.objects[r.Resource], namespaces)
		}
		switch {
		case r.Verb == traffic.Watch || r.Count == 0:
		case r.Code == http.StatusTooManyRequests:
			t.Drop("rejected, and so likely to have been sent again", r.Count)
		default:
			t.Add(key, traffic.Cost{Count: r.Count})
		}
	}
}

// addWatches adds those that the table lacks. A log has none that began before it and outlasted it.
func addWatches(t *traffic.Table, loads map[string]*load, namespaces int) {
	known := watchersOf(t)
	for name, l := range loads {
		all := l.clusterWatches + l.namespaceWatches + l.singleWatches
		for form, n := range l.fitWatches(name, namespaces) {
			if n == 0 || known[name] >= all {
				continue
			}
			if row := t.Row(traffic.Key{Who: traffic.Who{Agent: "watchers"}, Form: form}); row != nil {
				row.Open += n * (1 - known[name]/all)
			}
		}
	}
}

func account(logged bool, counted int) []string {
	rates, guessed, leftOut := "the requests' rates and scopes", "limits, selectors and encodings", "who sends what (--audit adds that), "
	if logged {
		rates, guessed, leftOut = "the log's callers and rates", "encodings, and the selectors of watches that the log lacks", ""
	}
	return []string{
		fmt.Sprintf("Measured: %s, the open watches, and the number and mean size of the objects of %s.", rates, figure.Counted(counted, "resource")),
		"Secrets are never read: their number and size are the server's own estimates, which can be two minutes old.",
		"Guessed from the objects, bytes and events that were sent: " + guessed + ".",
		"Left out: " + leftOut + "the objects' content, webhooks and priority levels.",
	}
}

func sourceOf(w *window, loads map[string]*load, s stock) *profiles.SourceCluster {
	var all load
	for _, l := range loads {
		all.requests, all.listBytes, all.events = all.requests+l.requests, all.listBytes+l.listBytes, all.events+l.events
	}
	each := func(n float64) float64 { return figure.Round(n/w.seconds, 4) }
	source := &profiles.SourceCluster{
		RequestsPerSecond: each(all.requests), ListBytesPerSecond: each(all.listBytes), EventsPerSecond: each(all.events),
		CPUs: each(w.metrics.total(metricCPU)), MemoryBytes: int64(w.metrics.total(metricMemory)),
	}
	for _, n := range s.objects {
		source.Objects += int(n)
	}
	return source
}

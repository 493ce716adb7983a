package observe

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/promtext"
	"github.com/cpload/kubectl-cpload/internal/traffic"
)

// The series that are read. A histogram is read by its _sum and its _count.
const (
	metricRequests    = "apiserver_request_total"
	metricSeconds     = "apiserver_request_duration_seconds_sum"
	metricBytes       = "apiserver_response_sizes_sum"
	metricEvents      = "apiserver_watch_events_total"
	metricCacheListed = "apiserver_cache_list_returned_objects_total"
	metricStoreListed = "apiserver_storage_list_returned_objects_total"
	metricDispatched  = "apiserver_flowcontrol_dispatched_requests_total"
	metricRejected    = "apiserver_flowcontrol_rejected_requests_total"
	metricWait        = "apiserver_flowcontrol_request_wait_duration_seconds"
	metricUtilization = "apiserver_flowcontrol_priority_level_seat_utilization"
	metricCPU         = "process_cpu_seconds_total"

	metricOpen         = "apiserver_longrunning_requests"
	metricSeatLimit    = "apiserver_flowcontrol_current_limit_seats"
	metricNominalSeats = "apiserver_flowcontrol_nominal_limit_seats"
	metricMemory       = "process_resident_memory_bytes"
	metricCPULimit     = "go_sched_gomaxprocs_threads"
	metricEventSizes   = "apiserver_watch_events_sizes"
	metricBodySizes    = "apiserver_request_body_size_bytes"

	metricOldObjects = "apiserver_storage_objects"
	metricObjects    = "apiserver_resource_objects"
	metricSize       = "apiserver_resource_size_estimate_bytes"
	metricStart      = "process_start_time_seconds"
)

// use says what is made of a series.
type use int

const (
	// counter is taken as its growth over a window, and added up over the replicas.
	counter use = iota + 1
	// gauge is taken as it stands at the end, and added up.
	gauge
	// shared is the same on every replica.
	shared
)

var uses = map[string]use{
	metricRequests: counter, metricSeconds: counter, metricBytes: counter, metricEvents: counter, metricCPU: counter,
	metricCacheListed: counter, metricStoreListed: counter, metricDispatched: counter, metricRejected: counter,
	metricWait + "_sum": counter, metricWait + "_count": counter, metricUtilization + "_sum": counter, metricUtilization + "_count": counter,
	metricOpen: gauge, metricSeatLimit: gauge, metricMemory: gauge,
	// A mean size is better for all that the process has seen.
	metricEventSizes + "_sum": gauge, metricEventSizes + "_count": gauge, metricBodySizes + "_sum": gauge, metricBodySizes + "_count": gauge,
	metricOldObjects: shared, metricObjects: shared, metricSize: shared, metricStart: shared, metricNominalSeats: shared, metricCPULimit: shared,
}

type labels = map[string]string

type point struct {
	labels labels
	value  float64
}

// reading is a page of metrics, or the change between two.
type reading struct {
	// series holds points by their name, and then by all their labels.
	series map[string]map[string]point
	at     time.Time
	// seconds and replicas are what a change covers.
	seconds  float64
	replicas int
}

const readTimeout = 30 * time.Second

func readPage(ctx context.Context, c *kube.Client, path string) (*reading, error) {
	sent := time.Now()
	body, err := kube.Stream(ctx, c.Request(http.MethodGet, path).SetHeader("Accept", "text/plain;version=0.0.4"))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return parsePage(body, sent.Add(time.Since(sent)/2)) // the server gathers the page before it begins to answer
}

func parsePage(body io.Reader, at time.Time) (*reading, error) {
	r := &reading{series: map[string]map[string]point{}, at: at}
	return r, promtext.Read(body, func(name []byte) bool { return uses[string(name)] != 0 }, func(s promtext.Sample) {
		r.put(s.Name, s.ID, point{s.Labels, s.Value})
	})
}

func (r *reading) put(name, id string, p point) {
	if r.series[name] == nil {
		r.series[name] = map[string]point{}
	}
	r.series[name][id] = p
}

func readMetrics(ctx context.Context, c *kube.Client) (r *reading, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	err = kube.Retry(ctx, func(ctx context.Context) error {
		r, err = readPage(ctx, c, "/metrics")
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

var errOtherProcess = errors.New("the readings came from different processes, as behind a balancer or across a restart")

// readAgain reads the process that gave before. A balancer that deals out each request may take a few tries to reach it.
func readAgain(ctx context.Context, c *kube.Client, before *reading) (*reading, error) {
	const tries = 4
	for range tries {
		r, err := readMetrics(ctx, c)
		if err != nil || r.total(metricStart) == before.total(metricStart) && r.total(metricCPU) >= before.total(metricCPU) {
			return r, err
		}
	}
	return nil, errOtherProcess
}

// since takes the counters from an earlier reading on. One is absent until it is first used.
func (r *reading) since(earlier *reading) *reading {
	change := &reading{series: map[string]map[string]point{}, replicas: 1, seconds: r.at.Sub(earlier.at).Seconds()}
	for name, points := range r.series {
		for id, p := range points {
			if uses[name] == counter {
				p.value = max(p.value-earlier.series[name][id].value, 0)
			}
			change.put(name, id, p)
		}
	}
	return change
}

// add adds another replica's change, as if it had covered the same time.
func (r *reading) add(other *reading) {
	r.replicas += other.replicas
	for name, points := range other.series {
		for id, p := range points {
			switch own := r.series[name][id].value; uses[name] {
			case counter:
				p.value = own + p.value*r.seconds/other.seconds
			case gauge:
				p.value += own
			case shared:
				p.value = max(own, p.value)
			}
			r.put(name, id, p)
		}
	}
}

// sumBy adds up a series for each key.
func (r *reading) sumBy(name string, key func(labels) string) map[string]float64 {
	sums := map[string]float64{}
	for _, p := range r.series[name] {
		sums[key(p.labels)] += p.value
	}
	return sums
}

func (r *reading) total(name string) float64 {
	return r.sumBy(name, func(labels) string { return "" })[""]
}

func (r *reading) has(name string) bool { return len(r.series[name]) > 0 }

// meanBy is a histogram's mean for each key that has one.
func (r *reading) meanBy(name string, key func(labels) string) map[string]float64 {
	sums, means := r.sumBy(name+"_sum", key), map[string]float64{}
	for k, n := range r.sumBy(name+"_count", key) {
		if n > 0 {
			means[k] = sums[k] / n
		}
	}
	return means
}

// formOf classifies the requests of a series. The labels have a method where an audit log has a verb, and a scope but no query.
func formOf(l labels) traffic.Form {
	if l["resource"] == "" {
		f, _ := traffic.Classify(traffic.Call{Verb: strings.ToLower(l["verb"]), URI: "/" + strings.TrimPrefix(l["subresource"], "/")})
		return f
	}
	c := traffic.Call{Verb: strings.ToLower(l["verb"]), Group: l["group"], Resource: l["resource"], Subresource: l["subresource"]}
	switch l["scope"] {
	case "resource":
		c.Namespace, c.Name = "some", "one"
	case "namespace":
		c.Namespace = "some"
	}
	switch {
	case c.Verb == "post":
		c.Verb = "create"
	case c.Verb == "put":
		c.Verb = "update"
	case c.Verb == "delete" && c.Name == "":
		c.Verb = "deletecollection"
	}
	if l["dry_run"] != "" {
		c.URI = "?dryRun=All"
	}
	f, _ := traffic.Classify(c)
	return f
}

// table holds a change's requests and open watches. The bytes and the times have no code, so they are in rows of their own.
func (r *reading) table() *traffic.Table {
	t := traffic.NewTable()
	each := func(name string, cost func(float64) traffic.Cost) {
		for _, p := range r.series[name] {
			if code, _ := strconv.Atoi(p.labels["code"]); p.value > 0 { // 0 where there is none
				t.Add(traffic.Key{Form: formOf(p.labels), Code: code}, cost(p.value))
			}
		}
	}
	each(metricRequests, func(n float64) traffic.Cost { return traffic.Cost{Count: int64(math.Round(n))} })
	each(metricBytes, func(n float64) traffic.Cost { return traffic.Cost{Bytes: int64(n)} })
	each(metricSeconds, func(seconds float64) traffic.Cost { return traffic.Cost{Seconds: seconds} })
	for _, p := range r.series[metricOpen] {
		if form := formOf(p.labels); form.Verb == traffic.Watch && p.value > 0 {
			if row := t.Row(traffic.Key{Form: form}); row != nil {
				row.Open += p.value
			}
		}
	}
	return t
}

// oldPrefixes are the resources whose place in etcd is not their name.
var oldPrefixes = map[string]string{
	"minions": "nodes", "controllers": "replicationcontrollers", "services/specs": "services", "services/endpoints": "endpoints", "ingress": "ingresses",
}

// resourceNamer names the resource of a series. Before 1.34, some have a kind or a place in etcd instead.
func resourceNamer(catalog kube.Catalog) func(labels) string {
	byKind, byPrefix := map[[2]string]string{}, map[string]string{}
	for _, r := range slices.Backward(catalog) {
		name := traffic.ResourceName(r.Group, r.Name)
		byKind[[2]string{r.Group, r.Kind}], byPrefix[r.Group+"/"+r.Name] = name, name
		if kube.BuiltInGroup(r.Group) {
			byPrefix[r.Name] = name
		}
	}
	return func(l labels) string {
		if l["resource"] != "" {
			return traffic.Clip(traffic.ResourceName(l["group"], l["resource"]), 256)
		}
		prefix := strings.Trim(l["resource_prefix"], "/")
		return cmp.Or(byKind[[2]string{l["group"], l["kind"]}], byPrefix[cmp.Or(oldPrefixes[prefix], prefix)])
	}
}

func (r *reading) levels() []bench.LevelUsage {
	level := func(l labels) string { return traffic.Clip(l["priority_level"], 256) }
	served, rejected, limits := r.sumBy(metricDispatched, level), r.sumBy(metricRejected, level), r.sumBy(metricSeatLimit, level)
	waits, used := r.meanBy(metricWait, level), r.meanBy(metricUtilization, level)
	names := maps.Clone(served)
	maps.Copy(names, rejected)
	levels := []bench.LevelUsage{}
	for name := range names {
		l := bench.LevelUsage{Name: name, PerSecond: served[name] / r.seconds, MeanWaitMs: 1000 * waits[name], Rejected: int64(rejected[name])}
		if limit, has := limits[name]; has && name != exempt {
			l.SeatLimit = new(int64(limit))
		}
		if share, has := used[name]; has && name != exempt {
			l.SeatUtilization = &share
		}
		if l.PerSecond > 0 || l.Rejected > 0 {
			levels = append(levels, l)
		}
	}
	slices.SortFunc(levels, func(a, b bench.LevelUsage) int {
		return cmp.Or(cmp.Compare(b.Rejected, a.Rejected), cmp.Compare(used[b.Name], used[a.Name]), cmp.Compare(a.Name, b.Name))
	})
	return levels
}

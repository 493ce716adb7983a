// Package observe watches what others ask of a control plane: who loads it, how to confine one of them, and a profile
// that sends the same.
//
// It sends only GETs, one at a time to each replica, waits longer whenever it is refused, and never asks for a Secret. Rates come
// from two readings of /metrics, and callers from samples of flow control at random times between them. Callers are ranked by
// the seats that they hold, since time in flight alone would blame the victims, whose small requests wait for the CPU.
package observe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Options say which control plane to observe.
type Options struct {
	Config *rest.Config
	// Context is the kubeconfig's, and Version the plugin's.
	Context, Version string
	// Endpoints are the replicas whose figures are added up.
	Endpoints []string
}

// Observer reads one control plane.
type Observer struct {
	agent    string
	client   *kube.Client
	target   bench.Target
	catalog  kube.Catalog
	replicas []*replica
	// endpoints is empty if the one replica is whichever answers at the cluster's address.
	endpoints []string
	// lasting are the warnings that hold for every window.
	lasting []result.Warning
	// counted is the last census, which serves for a while.
	counted   map[string]count
	countedAt time.Time
}

// replica is one API server.
type replica struct {
	*kube.Client
	// last is the reading that ended the window before, if there was one.
	last *reading
}

// Open makes contact. The caller closes the Observer.
func Open(ctx context.Context, options Options) (_ *Observer, err error) {
	o := &Observer{agent: kube.UserAgent(options.Version, kube.SetupGroup)}
	if o.client, err = o.connect(options.Config); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			o.Close()
		}
	}()
	if o.endpoints, err = kube.TidyEndpoints(options.Endpoints, o.client.Server); err != nil {
		return nil, err
	}
	o.target = bench.Target{Kind: bench.Cluster, Context: options.Context, Server: o.client.Server}
	if o.target.Version, err = o.client.Version(ctx); err != nil {
		return nil, err
	}
	if o.catalog, _, err = o.client.Discover(ctx); err != nil {
		return nil, err
	}
	if len(o.endpoints) == 0 {
		o.replicas = []*replica{{Client: o.client}}
	} else if err = o.reachEndpoints(ctx, options.Config); err != nil {
		return nil, err
	}
	if n := o.fewestReplicas(ctx, options.Config); n > len(o.replicas) {
		o.lasting = append(o.lasting, result.Warning{Code: warnOneReplica, Message: fmt.Sprintf(
			"the cluster has at least %d API servers, and the figures are of only %d; name each replica with --endpoint", n, len(o.replicas))})
	}
	return o, nil
}

func (o *Observer) connect(config *rest.Config) (*kube.Client, error) {
	return kube.New(config, o.agent)
}

func (o *Observer) reachEndpoints(ctx context.Context, config *rest.Config) error {
	cluster, err := o.client.ClusterID(ctx)
	if err != nil {
		return err
	}
	for _, endpoint := range o.endpoints {
		c, _, err := kube.ReachReplica(ctx, config, endpoint, cluster, o.connect)
		if err != nil {
			return err
		}
		o.replicas = append(o.replicas, &replica{Client: c})
	}
	return nil
}

// Close closes the connections.
func (o *Observer) Close() {
	o.client.Close()
	for _, r := range o.replicas {
		r.Close()
	}
}

// fewestReplicas counts the API servers that hold a lease, or else the processes that a few new connections lead to.
func (o *Observer) fewestReplicas(ctx context.Context, config *rest.Config) int {
	const probes, patience = 4, 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Either sign may be forbidden or missing, which only leaves the count lower.
	leases, _ := o.client.Request(http.MethodGet, kube.Leases.In(metav1.NamespaceSystem).Path()).
		Param("labelSelector", "apiserver.kubernetes.io/identity=kube-apiserver").Do(ctx).Raw()
	held := 0
	for _, renewed := range gjson.GetBytes(leases, "items.#.spec.renewTime").Array() {
		if o.client.Clock.Now().Sub(renewed.Time()) < time.Minute { // each is renewed every 10 s, and outlives its server by an hour
			held++
		}
	}
	starts := map[float64]bool{}
	for i := 0; i < probes && held <= 1 && len(o.endpoints) == 0; i++ {
		c, err := o.connect(config)
		if err != nil {
			break
		}
		r, err := readPage(ctx, c, "/metrics/slis")
		c.Close()
		if err != nil {
			break
		}
		starts[r.total(metricStart)] = true
	}
	return max(held, len(starts))
}

const (
	warnOneReplica = "one-replica"
	warnNoMetrics  = "no-metrics"
	warnNoCallers  = "no-callers"
	warnNoCounts   = "no-counts"
	warnBackedOff  = "backed-off"
)

// window is what the replicas showed over one stretch of time.
type window struct {
	began   time.Time
	seconds float64
	// metrics is nil unless some replica gave two readings.
	metrics  *reading
	samples  []*sampler
	warnings []result.Warning
}

func (w *window) warn(code, format string, args ...any) {
	warning := result.Warning{Code: code, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(w.warnings, warning) {
		w.warnings = append(w.warnings, warning)
	}
}

// whyNot explains a path that could not be read.
func whyNot(err error, path string) string {
	switch {
	case apierrors.IsForbidden(err):
		return "that takes the right to get the non-resource URL " + path
	case apierrors.IsNotFound(err):
		return "the server does not offer " + path
	}
	return "reading " + path + " failed: " + safetext.Abridge(err.Error(), 200)
}

// observe watches every replica at once.
func (o *Observer) observe(ctx context.Context, length time.Duration, withSamples bool) (*window, error) {
	w := &window{began: time.Now(), seconds: length.Seconds(), warnings: slices.Clone(o.lasting)}
	changes, failures := make([]*reading, len(o.replicas)), make([]error, len(o.replicas))
	var all sync.WaitGroup
	for i, r := range o.replicas {
		s := &sampler{client: r.Client, seen: map[sighting]held{}}
		w.samples = append(w.samples, s)
		all.Go(func() {
			before := r.last
			if before == nil {
				before, failures[i] = readMetrics(ctx, r.Client)
			}
			end := time.Now().Add(length)
			if withSamples {
				s.sampleUntil(ctx, end)
			}
			if r.last = nil; before != nil && pause.Until(ctx, end) {
				if r.last, failures[i] = readAgain(ctx, r.Client, before); failures[i] == nil {
					changes[i] = r.last.since(before)
				}
			}
		})
	}
	all.Wait()
	for i, change := range changes {
		of := ""
		if len(changes) > 1 {
			of = " of " + o.replicas[i].Server
		}
		switch {
		case errors.Is(failures[i], errOtherProcess):
			w.warn(warnOneReplica, "the rates%s are not known: %v; name each replica with --endpoint", of, failures[i])
		case failures[i] != nil:
			w.warn(warnNoMetrics, "the rates, watchers and priority levels%s are not known: %s", of, whyNot(failures[i], "/metrics"))
		case change == nil:
		case w.metrics == nil:
			w.metrics, w.seconds = change, change.seconds
		default:
			w.metrics.add(change)
		}
		switch s := w.samples[i]; {
		case s.failure != nil && s.taken == 0:
			w.warn(warnNoCallers, "the callers%s are not known: %s; --audit reads them from a log", of, whyNot(s.failure, dumpPath))
		case s.failure != nil:
			w.warn(warnBackedOff, "there are fewer samples%s than usual: %s", of, whyNot(s.failure, dumpPath))
		}
	}
	return w, ctx.Err()
}

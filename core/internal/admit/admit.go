package admit

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// Options configure Webhooks.
type Options struct {
	Objects *registry.Registry
	// Loopback reads the namespaces that are too new for the cache.
	Loopback *rest.Config
	// Builtin are defaulted configurations that are in force without being stored.
	Builtin []registry.Object
	// Concurrency is the most calls in flight.
	Concurrency int
	Metrics     prometheus.Registerer
}

// Webhooks is the admission control of one core.
type Webhooks struct {
	options        Options
	namespaces     *registry.Resource
	configurations []*registry.Resource
	calls          *calls
	life           context.Context
	end            context.CancelFunc

	building sync.Mutex
	current  atomic.Pointer[generation]
}

// generation is the plugins for one state of the stored configurations.
type generation struct {
	source      []registry.Object
	all, stored admission.Interface // with and without the built-in webhooks
}

// New starts no goroutine. Close ends the calls and their connections.
func New(options Options) *Webhooks {
	w := &Webhooks{
		options: options, calls: newCalls(options.Concurrency, options.Metrics), namespaces: options.Objects.Builtin("namespaces"),
		configurations: []*registry.Resource{
			options.Objects.Builtin("mutatingwebhookconfigurations.admissionregistration.k8s.io"),
			options.Objects.Builtin("validatingwebhookconfigurations.admissionregistration.k8s.io"),
		},
	}
	w.life, w.end = context.WithCancel(context.Background())
	// The plugins of the built-in webhooks are made now, so that no measured write pays for them.
	w.current.Store(w.generate(nil))
	return w
}

// Close fails the writes that wait for a webhook.
func (w *Webhooks) Close() {
	w.end()
	w.calls.dialer.CloseAll()
}

// skipHeader asks that a write skip the built-in webhooks, so that what they deny cannot fail a run's set-up. Stored ones still apply.
const skipHeader = "Cpload-Setup"

var admitAll = admission.NewChainHandler()

// For returns the admission control of one write. The core's own writes have
// none, or a dead webhook in a persistent store would keep it from starting.
func (w *Webhooks) For(req *http.Request) admission.Interface {
	if caller, ok := request.UserFrom(req.Context()); ok && caller.GetName() == user.APIServerUser {
		return admitAll
	}
	if req.Header.Get(skipHeader) == "true" {
		return w.latest().stored
	}
	return w.latest().all
}

// latest compares pointers, since the cache replaces an object and never changes it.
func (w *Webhooks) latest() *generation {
	if g := w.current.Load(); slices.Equal(g.source, w.stored()) {
		return g
	}
	w.building.Lock()
	defer w.building.Unlock()
	if source := w.stored(); !slices.Equal(w.current.Load().source, source) {
		w.forget(w.current.Load().source, source)
		w.current.Store(w.generate(source))
	}
	return w.current.Load()
}

// forget drops the series of the webhooks that have been removed.
func (w *Webhooks) forget(old, current []registry.Object) {
	kept := webhookNames(slices.Concat(current, w.options.Builtin))
	for _, name := range webhookNames(old) {
		if !slices.Contains(kept, name) {
			w.calls.durations.DeletePartialMatch(prometheus.Labels{"name": name})
		}
	}
}

func webhookNames(configurations []registry.Object) (names []string) {
	for h := range failurePolicies(configurations) {
		names = append(names, h.name)
	}
	return names
}

func (w *Webhooks) stored() []registry.Object {
	var all []registry.Object
	for _, resource := range w.configurations {
		if snapshot := resource.Cached(); snapshot.Len() > 0 {
			for _, obj := range snapshot.Range("", "") {
				all = append(all, obj)
			}
		}
	}
	return all
}

func (w *Webhooks) generate(source []registry.Object) *generation {
	g := &generation{source: source, stored: w.chainOf(source)}
	if g.all = g.stored; len(w.options.Builtin) > 0 {
		g.all = w.chainOf(slices.Concat(source, w.options.Builtin))
	}
	return g
}

// chain is both plugins over a fixed set of configurations.
type chain struct {
	*Webhooks
	mutating   admission.MutationInterface
	validating admission.ValidationInterface
	failsOpen  map[hook]bool
	broken     error // why there are no plugins
}

func (*chain) Handles(admission.Operation) bool { return true }

func (c *chain) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	return c.dispatch(ctx, a, mutatingType, func(ctx context.Context) error {
		err := c.mutating.Admit(ctx, a, sameVersion{o})
		if again := a.GetReinvocationContext(); err == nil && again.ShouldReinvoke() {
			again.SetIsReinvoke()
			return c.mutating.Admit(ctx, a, sameVersion{o})
		}
		return err
	})
}

func (c *chain) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	return c.dispatch(ctx, a, validatingType, func(ctx context.Context) error { return c.validating.Validate(ctx, a, sameVersion{o}) })
}

func (c *chain) dispatch(ctx context.Context, a admission.Attributes, step string, plugin func(context.Context) error) error {
	if c.broken != nil {
		return apierrors.NewInternalError(c.broken)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	err := plugin(c.calls.timed(ctx, step, a.GetOperation(), c.failsOpen))
	if c.life.Err() != nil {
		// A call that Close cut short must not pass for one that failed open.
		return apierrors.NewServiceUnavailable("the core is shutting down")
	}
	return err
}

package aggregate

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/cpload/kubectl-cpload/core/internal/api"
	"github.com/cpload/kubectl-cpload/core/internal/registry"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

// retireGrace lets the requests to a changed or deleted APIService finish.
const retireGrace = time.Second

// Aggregator follows the APIServices of one core.
type Aggregator struct {
	objects  *registry.Registry
	delegate func(api.Extensions)
	// identity is made when the first extension server is registered.
	identity func() (*identity, error)

	mu       sync.Mutex
	backends map[string]*backend // by the name of the APIService
}

// New returns an aggregator that, while it runs, calls delegate with each change.
func New(objects *registry.Registry, delegate func(api.Extensions)) *Aggregator {
	return &Aggregator{objects: objects, delegate: delegate, identity: sync.OnceValues(newIdentity)}
}

// Run returns when ctx has ended, and every connection to an extension server is closed.
func (a *Aggregator) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for ctx.Err() == nil {
		services, revision := a.objects.APIServices()
		added, err := a.adopt(ctx, services)
		if err != nil {
			return err
		}
		for _, b := range added {
			running.Go(func() {
				a.monitor(b)
				pause.For(ctx, retireGrace)
				b.disconnect()
			})
		}
		a.objects.AwaitAPIServices(ctx, revision)
	}
	return nil
}

// adopt keeps the backends of unchanged services, retires the others, and returns the new ones.
func (a *Aggregator) adopt(ctx context.Context, services []*regv1.APIService) (added []*backend, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := map[string]*backend{}
	for _, service := range services {
		if service.Spec.Service == nil {
			continue
		}
		if next[service.Name] = a.backendOf(service); next[service.Name] != nil {
			continue
		}
		id, err := a.identity()
		if err != nil {
			return nil, err
		}
		next[service.Name] = newBackend(ctx, service, id, a.objects)
		added = append(added, next[service.Name])
	}
	changed := len(added) > 0
	for name, b := range a.backends {
		if next[name] != b {
			b.retire()
			changed = true
		}
	}
	if a.backends = next; changed {
		a.publish()
	}
	return added, nil
}

// backendOf needs the lock. It returns nil for a service that is new or has changed.
func (a *Aggregator) backendOf(service *regv1.APIService) *backend {
	if b := a.backends[service.Name]; b != nil && b.service.UID == service.UID && equality.Semantic.DeepEqual(b.service.Spec, service.Spec) {
		return b
	}
	return nil
}

// publish needs the lock.
func (a *Aggregator) publish() {
	extensions := api.Extensions{}
	for _, b := range a.backends {
		spec, health := b.service.Spec, b.health.Load()
		extensions[schema.GroupVersion{Group: spec.Group, Version: spec.Version}] = api.Extension{
			Proxy: b, GroupPriority: spec.GroupPriorityMinimum, VersionPriority: spec.VersionPriority,
			Resources: health.resources, Available: health.available,
		}
	}
	a.delegate(extensions)
}

// Settle returns once every stored APIService has been checked, or ctx has ended.
func (a *Aggregator) Settle(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		services, _ := a.objects.APIServices()
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, service := range services {
			if b := a.backendOf(service); service.Spec.Service != nil && (b == nil || !b.health.Load().checked) {
				return false, nil
			}
		}
		return true, nil
	})
}

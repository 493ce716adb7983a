package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core/internal/api"
	"github.com/cpload/kubectl-cpload/core/internal/cache"
	"github.com/cpload/kubectl-cpload/core/internal/controllers"
	"github.com/cpload/kubectl-cpload/core/internal/flow"
	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// Server is a running core. Its methods are safe for concurrent use.
type Server struct {
	config      *rest.Config
	handler     *api.Handler
	front       *listener
	backend     backend
	objects     *registry.Registry
	definitions *controllers.Definitions
	faults      []Fault // by time
	// admission calls the webhooks.
	admission admission
	// controllers are clients of the listener, which needs the storage: they stop in that order.
	controllers, storage tasks

	closing sync.Once
	closed  error
}

// Start returns a core that is ready for requests, which the caller must
// Close. The context bounds only the start. If it carries a logr.Logger, that gets the
// error of a core that later stops working for good, which Close also returns.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	s := &Server{}
	// The zero logger keeps the libraries' messages from the caller's.
	if err := s.start(logr.NewContext(ctx, logr.Logger{}), cfg); err != nil {
		return nil, fmt.Errorf("starting the core: %w", errors.Join(err, s.Close()))
	}
	s.storage.reportTo(logr.FromContextOrDiscard(ctx))
	return s, nil
}

func (s *Server) start(ctx context.Context, cfg Config) error {
	if err := errors.Join(cfg.Validate(), ctx.Err()); err != nil {
		return err
	}
	manifests, err := readManifests(cfg.Manifests)
	if err != nil {
		return err
	}
	scheme, err := api.NewScheme()
	if err != nil {
		return err
	}
	if s.front, err = listen(ctx, cfg.Address); err != nil {
		return err
	}
	s.config = s.front.clientConfig(rand.Text())
	loopback := s.front.loopbackConfig(rand.Text())

	metrics, history := newMetrics(cfg), cfg.WatchCache
	if err := s.backend.open(ctx, cfg.Storage, metrics); err != nil {
		return err
	}
	backend := s.backend.Gate
	objects := registry.New(registry.Options{
		Scheme: scheme,
		Store:  backend,
		Cache: cache.Options{
			Sharded: history.Sharded, Events: history.ShardEvents, MaxBytes: int64(cmp.Or(history.MaxBytes, defaultHistoryBytes)),
			TTL: history.TTL, Now: time.Now, Metrics: metrics,
		},
		BookmarkInterval: history.BookmarkInterval,
	})
	s.objects, s.definitions = objects, controllers.NewDefinitions(objects, scheme)
	s.faults = slices.SortedStableFunc(slices.Values(cfg.Faults), func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	metrics.MustRegister(objectCounts(objects.Counts))
	control := cfg.FlowControl.control(flow.Environment{Loopback: loopback, Metrics: metrics, Stored: objects.Stored})
	if err := s.startAdmission(ctx, cfg.Webhooks, loopback, metrics); err != nil {
		return err
	}
	s.handler = api.New(api.Options{
		Scheme: scheme, Token: s.config.BearerToken, LoopbackToken: loopback.BearerToken,
		Flow: control.Filter, FlowDump: control.Dump,
		Admission: s.admission.For, ServiceTime: api.ServiceTime(cfg.ServiceTime), Metrics: metrics,
		Ready: objects.Ready, TokenOwner: objects.TokenOwner,
	})

	s.storage.run("schema", func(context.Context) error { s.handler.Warm(); return nil })
	s.storage.run("deletions", controllers.NewDeletions(objects).Run)
	s.storage.run("storage", objects.Run)
	s.storage.run("compaction", s.backend.compact)
	if err := objects.Bootstrap(ctx); err != nil {
		return err
	}
	follow := func(ctx context.Context, ready func()) error {
		return s.handler.Follow(ctx, objects, s.definitions, ready)
	}
	if err := s.storage.await(ctx, "list of kinds", follow); err != nil {
		return err
	}
	settleExtensions := s.aggregate(objects)
	defer settleExtensions(ctx) // after the manifests, which may hold APIServices
	s.front.serve(s.handler)
	if control.Run != nil {
		if err := s.controllers.await(ctx, "flow control", control.Run); err != nil {
			return err
		}
	}
	if err := s.startNodes(ctx, cfg.Nodes); err != nil {
		return err
	}
	if err := s.applyManifests(ctx, manifests, loopback); err != nil {
		return err
	}
	objects.CompleteServices(ctx) // after the manifests, which may bring a default/kubernetes of their own
	if len(manifests) == 0 || control.Settle == nil {
		return nil
	}
	return control.Settle(ctx)
}

// RESTConfig returns a new client configuration, with the core's certificate
// and token inline and client-side rate limiting off.
func (s *Server) RESTConfig() *rest.Config {
	config := rest.CopyConfig(s.config)
	config.CAData = slices.Clone(config.CAData)
	return config
}

// EtcdEndpoints returns the URLs of the core's etcd, or nil if it keeps its objects in memory.
func (s *Server) EtcdEndpoints() []string { return slices.Clone(s.backend.endpoints) }

// Shutdown answers new requests with a 429, lets those under way finish for as
// long as ctx allows, ends the watches cleanly, and then closes the core.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.handler.Drain(ctx)
	if err == nil {
		_ = s.controllers.stop() // Close reports it
		s.front.hangUp(ctx)
	}
	return errors.Join(err, s.Close())
}

// Close ends every request and watch, frees the port, and waits for the core's
// goroutines. Objects held in memory are lost. Later calls return what the first did.
func (s *Server) Close() error {
	s.closing.Do(func() {
		s.closed = errors.Join(s.controllers.stop(), s.admission.close(), s.front.close(), s.storage.stop(), s.backend.close())
	})
	return s.closed
}

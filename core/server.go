// Package core is a small, real Kubernetes API server that runs in the calling
// process, over TLS on a loopback port.
//
// It serves the verbs with kube-apiserver's own handlers, over a store and a
// watch cache of its own. It has no RBAC, no controllers but the one that
// empties deleted namespaces, and no validation beyond metadata. Its speed says
// nothing of any Kubernetes release. Several cores can share a process.
package core

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core/internal/api"
	"github.com/cpload/kubectl-cpload/core/internal/cache"
	"github.com/cpload/kubectl-cpload/core/internal/flow"
	"github.com/cpload/kubectl-cpload/core/internal/registry"
	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// Server is a running core. Its methods are safe for concurrent use.
type Server struct {
	config *rest.Config
	close  func() error
}

// Start returns a core that is ready for requests, which the caller must
// Close. The context bounds only the start.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	server, err := start(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("start the core: %w", err)
	}
	return server, nil
}

func start(ctx context.Context, cfg Config) (*Server, error) {
	if err := errors.Join(cfg.Validate(), ctx.Err()); err != nil {
		return nil, err
	}
	token := rand.Text()
	objects, handler, err := assemble(cfg, token)
	if err != nil {
		return nil, err
	}

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var (
		background sync.WaitGroup
		failure    error
	)
	background.Go(func() {
		if err := objects.Run(life); life.Err() == nil {
			failure = fmt.Errorf("the core's storage failed: %w", err)
		}
	})
	stopStorage := func() error {
		end()
		background.Wait()
		return failure
	}

	if err := objects.Bootstrap(ctx); err != nil {
		return nil, errors.Join(err, stopStorage())
	}
	front, err := listen(ctx, handler)
	if err != nil {
		return nil, errors.Join(err, stopStorage())
	}
	background.Go(handler.Warm)
	return &Server{
		config: &rest.Config{Host: front.url, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: front.certificate}, QPS: -1},
		// Requests end first: a write in progress needs the storage to finish.
		close: sync.OnceValue(func() error { return errors.Join(front.close(), stopStorage()) }),
	}, nil
}

// assemble connects the layers, and starts nothing.
func assemble(cfg Config, token string) (*registry.Registry, *api.Handler, error) {
	scheme, err := api.NewScheme()
	if err != nil {
		return nil, nil, err
	}
	history := cfg.WatchCache
	objects := registry.New(registry.Options{
		Scheme:           scheme,
		Store:            store.NewMemory(),
		Cache:            cache.Options{Sharded: history.Sharded, Events: history.ShardEvents, TTL: history.TTL, Now: time.Now},
		BookmarkInterval: history.BookmarkInterval,
	})
	control, _ := cfg.FlowControl.control(flow.Environment{})
	handler := api.New(api.Options{
		Scheme:      scheme,
		Token:       token,
		Flow:        control.Filter,
		ServiceTime: api.ServiceTime{Read: cfg.ServiceTime.Read, Mutating: cfg.ServiceTime.Mutating},
	})
	for _, resource := range objects.Resources() {
		if err := handler.Install(resource); err != nil {
			return nil, nil, err
		}
	}
	return objects, handler, nil
}

// RESTConfig returns a new client configuration, with the core's certificate
// and token inline and client-side rate limiting off.
func (s *Server) RESTConfig() *rest.Config {
	config := rest.CopyConfig(s.config)
	config.CAData = slices.Clone(config.CAData)
	return config
}

// Close ends every request and watch, frees the port, and waits for the core's
// goroutines. All objects are lost. Later calls return what the first did.
func (s *Server) Close() error { return s.close() }

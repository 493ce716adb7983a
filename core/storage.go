package core

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.etcd.io/etcd/client/pkg/v3/transport"

	"github.com/cpload/kubectl-cpload/core/internal/etcd"
	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// backend is an open store, and whatever had to be started for it.
type backend struct {
	*store.Gate
	config    Storage
	endpoints []string      // nil in memory
	client    *etcd.Store   // nil in memory
	members   *etcd.Cluster // nil unless embedded
}

// open leaves b fit to be closed, even when it fails.
func (b *backend) open(ctx context.Context, config Storage, metrics prometheus.Registerer) (err error) {
	b.config = config
	switch {
	case config.Backend == BackendMemory:
		b.Gate = store.NewGate(store.NewMemory(), metrics)
		return nil
	case config.External():
		b.endpoints = config.urls()
	default:
		options := etcd.ClusterOptions{Dir: config.DataDir, Members: config.Members, Quota: int64(config.Quota)}
		if b.members, err = etcd.StartCluster(ctx, options); err != nil {
			return err
		}
		b.endpoints = b.members.Endpoints()
	}
	if b.client, err = b.config.dial(ctx, b.endpoints, metrics); err != nil {
		return err
	}
	b.Gate = store.NewGate(b.client, metrics)
	return nil
}

func (s Storage) prefix() string { return etcd.CorePrefix + s.Name + "/" }

// dial writes nothing, and refuses the etcd of a real cluster.
func (s Storage) dial(ctx context.Context, endpoints []string, metrics prometheus.Registerer) (*etcd.Store, error) {
	options := etcd.Options{
		Endpoints: endpoints, Prefix: s.prefix(), Metrics: metrics,
		Connections: s.Connections, Attempts: s.Attempts, Timeout: s.Timeout, Backoff: s.Backoff,
	}
	if strings.HasPrefix(endpoints[0], "https:") {
		var err error
		if options.TLS, err = (transport.TLSInfo{TrustedCAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile}).ClientConfig(); err != nil {
			return nil, fmt.Errorf("etcd's TLS files: %w", err)
		}
	}
	client, err := etcd.Dial(ctx, options)
	if err != nil {
		return nil, err
	}
	key, err := client.ClusterKey(ctx)
	if err != nil {
		err = fmt.Errorf("checking that no cluster uses the etcd at %s, which takes the right to read all its keys: %w", endpoints[0], err)
	} else if key != "" {
		err = fmt.Errorf("the etcd at %s holds the key %q, so it is a real cluster's; give the core an etcd of its own", endpoints[0], key)
	}
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return client, nil
}

// compact drops, at each tick, the history from before the last one, as kube-apiserver does.
func (b *backend) compact(ctx context.Context) error {
	if b.members == nil || b.config.CompactionInterval == 0 {
		return nil
	}
	var previous int64
	for tick := time.Tick(b.config.CompactionInterval); ; {
		// What a failed call leaves undone, the next tick does.
		if revision, err := b.client.Revision(ctx); err == nil {
			previous = revision
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if previous > 0 {
			_, _ = b.client.Compact(ctx, previous)
		}
	}
}

func (b *backend) close() error {
	var errs []error
	if b.client != nil {
		if b.config.External() && b.config.Disposable {
			if err := b.client.RemoveAll(context.Background()); err != nil {
				errs = append(errs, fmt.Errorf("keys are left on etcd; remove them with `etcdctl del --prefix %s`: %w", b.config.prefix(), err))
			}
		}
		errs = append(errs, b.client.Close())
	}
	if b.members != nil {
		errs = append(errs, b.members.Close())
	}
	return errors.Join(errs...)
}

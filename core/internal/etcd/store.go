package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

// clusterPrefix is where kube-apiserver keeps its objects.
const clusterPrefix = "/registry/"

// Options say how to reach etcd.
type Options struct {
	Endpoints   []string    // like http://HOST:PORT
	TLS         *tls.Config // nil for http
	Prefix      string      // of every key; ends in "/"
	Connections int         // raised to one for each endpoint
	Attempts    int
	Timeout     time.Duration         // for each attempt
	Backoff     time.Duration         // times the number of the attempt that failed
	Metrics     prometheus.Registerer // may be nil
}

// checkPrefix is the last guard against a write, or a RemoveAll, among keys that are not the core's.
func (o Options) checkPrefix() error {
	switch {
	case !strings.HasSuffix(o.Prefix, "/"):
		return fmt.Errorf("etcd key prefix %q must end in a slash", o.Prefix)
	case strings.HasPrefix(o.Prefix, clusterPrefix) || strings.HasPrefix(clusterPrefix, o.Prefix):
		return fmt.Errorf("etcd key prefix %q overlaps %s, where a real cluster keeps its objects; choose another", o.Prefix, clusterPrefix)
	}
	return nil
}

// Store is a store.Store under one key prefix of an etcd.
type Store struct {
	options   Options
	life      context.Context // ends at Close
	end       context.CancelFunc
	endpoints []*endpoint
	conns     []*conn
	turn      atomic.Uint64

	seen   highWater // a revision that etcd has reached, so any write sent from now on lands above it
	wanted highWater // the highest that Revision has promised followers will reach
	nudges sync.Map  // a chan struct{} for each open watch, signalled when wanted rises

	mu      sync.Mutex
	next    *revisionRead // the one that has yet to be sent
	reading bool          // readRevisions is running
}

type highWater struct{ atomic.Int64 }

func (h *highWater) raise(to int64) {
	for old := h.Load(); old < to && !h.CompareAndSwap(old, to); {
		old = h.Load()
	}
}

// Dial connects, and checks with a read that etcd answers. It writes nothing.
func Dial(ctx context.Context, o Options) (*Store, error) {
	if err := o.checkPrefix(); err != nil {
		return nil, err
	}
	s := &Store{options: o}
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	for _, name := range o.Endpoints {
		s.endpoints = append(s.endpoints, &endpoint{name: name})
	}
	for i := range max(o.Connections, len(s.endpoints)) {
		e := s.endpoints[i%len(s.endpoints)]
		client, err := connect(e.name, o.TLS)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		c := &conn{ClientConn: client, kv: pb.NewKVClient(client), endpoint: e, count: func() {}}
		if e.first == nil {
			e.first = c
		}
		s.conns = append(s.conns, c)
	}
	if err := s.probe(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot read from etcd at %s; check the addresses and the TLS files: %w",
			strings.Join(o.Endpoints, ", "), err), s.Close())
	}
	s.instrument()
	return s, nil
}

// probe asks all endpoints at once, so that a dead one costs no time.
func (s *Store) probe(ctx context.Context) (err error) {
	for _, c := range s.conns {
		c.Connect()
	}
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer cancel()
	answers := make(chan error, len(s.endpoints))
	for _, e := range s.endpoints {
		group.Go(func() {
			answers <- s.attempt(ctx, e.first, s.options.Timeout, func(ctx context.Context, c *conn) error {
				reply, err := c.kv.Range(ctx, &pb.RangeRequest{Key: s.key(""), CountOnly: true, Serializable: true})
				s.seen.raise(reply.GetHeader().GetRevision())
				return err
			})
		})
	}
	for range s.endpoints {
		if err = <-answers; err == nil {
			break
		}
	}
	return err
}

// Close ends every call and follower.
func (s *Store) Close() error {
	s.end()
	for _, c := range s.conns {
		_ = c.Close() // fails only when already closed
	}
	return nil
}

func (s *Store) key(key string) []byte { return []byte(s.options.Prefix + key) }

// rangeEnd is the first key past a prefix that ends in a slash.
func rangeEnd(prefix string) []byte { return []byte(prefix[:len(prefix)-1] + "0") }

func (s *Store) entry(kv *mvccpb.KeyValue) store.Entry {
	return store.Entry{Key: string(kv.Key[len(s.options.Prefix):]), Value: unstamp(kv.Value), Revision: kv.ModRevision}
}

func (s *Store) read(ctx context.Context, request *pb.RangeRequest) (reply *pb.RangeResponse, err error) {
	err = s.retry(ctx, func(ctx context.Context, c *conn) (err error) {
		reply, err = c.kv.Range(ctx, request)
		return err
	})
	s.seen.raise(reply.GetHeader().GetRevision())
	return reply, err
}

// version returns key as it was at revision, or now if that is 0. It is nil if absent.
func (s *Store) version(ctx context.Context, key []byte, revision int64) (*mvccpb.KeyValue, error) {
	reply, err := s.read(ctx, &pb.RangeRequest{Key: key, Revision: revision})
	if err != nil || len(reply.Kvs) == 0 {
		return nil, err
	}
	return reply.Kvs[0], nil
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key string) (store.Entry, error) {
	kv, err := s.version(ctx, s.key(key), 0)
	if err != nil {
		return store.Entry{}, err
	}
	if kv == nil {
		return store.Entry{}, store.ErrNotFound
	}
	return s.entry(kv), nil
}

// revisionRead is one read of the revision, shared by its callers.
type revisionRead struct {
	done     chan struct{}
	revision int64
	err      error
}

// Revision implements store.Store. Callers share only a read that has not been
// sent yet: one in flight could miss a write that was acknowledged since.
func (s *Store) Revision(ctx context.Context) (int64, error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = &revisionRead{done: make(chan struct{})}
	}
	r := s.next
	if !s.reading {
		s.reading = true
		go s.readRevisions()
	}
	s.mu.Unlock()
	select {
	case <-r.done:
		return r.revision, r.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (s *Store) readRevisions() {
	for {
		s.mu.Lock()
		r := s.next
		s.next, s.reading = nil, r != nil
		s.mu.Unlock()
		if r == nil {
			return
		}
		reply, err := s.read(s.life, &pb.RangeRequest{Key: s.key(""), CountOnly: true})
		r.revision, r.err = reply.GetHeader().GetRevision(), err
		s.want(r.revision)
		close(r.done)
	}
}

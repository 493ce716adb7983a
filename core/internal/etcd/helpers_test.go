package etcd

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s: %v", what, err)
		}
	}
}

func start(t *testing.T, o ClusterOptions) *Cluster {
	t.Helper()
	c, err := StartCluster(t.Context(), o)
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

var prefixes atomic.Int64

// options give each caller a prefix of its own.
func options(endpoints ...string) Options {
	return Options{
		Endpoints: endpoints, Prefix: fmt.Sprintf("/cpload/%d/", prefixes.Add(1)),
		Connections: 2, Attempts: 3, Timeout: 20 * time.Second, Backoff: time.Millisecond,
	}
}

func dial(t *testing.T, o Options) *Store {
	t.Helper()
	s, err := Dial(t.Context(), o)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func put(t *testing.T, s *Store, key, value string, expect int64) int64 {
	t.Helper()
	revision, err := s.Put(t.Context(), key, []byte(value), expect)
	check(t, err)
	return revision
}

// txnHook stands between a store and etcd for each transaction; send passes it on.
type txnHook func(ctx context.Context, send func() (*pb.TxnResponse, error)) (*pb.TxnResponse, error)

type hookedKV struct {
	pb.KVClient
	hook txnHook
}

func (h hookedKV) Txn(ctx context.Context, r *pb.TxnRequest, o ...grpc.CallOption) (*pb.TxnResponse, error) {
	return h.hook(ctx, func() (*pb.TxnResponse, error) { return h.KVClient.Txn(ctx, r, o...) })
}

func intercept(conns []*conn, hook txnHook) {
	for _, c := range conns {
		c.kv = hookedKV{c.kv, hook}
	}
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

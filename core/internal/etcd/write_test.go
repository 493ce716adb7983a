package etcd

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

var errLost = status.Error(codes.Unavailable, "connection reset")

func TestLostReply(t *testing.T) {
	c := start(t, ClusterOptions{Members: 1})
	// A rival's steps: p puts the very bytes that the writer does, and d deletes.
	for _, tc := range []struct {
		name, operation, before, after string
		want                           error
	}{
		{"create", "create", "", "", nil},
		{"create, then deleted", "create", "", "d", nil},
		{"create, then replaced", "create", "", "pdp", nil},
		{"create beaten by the same bytes", "create", "p", "", errLost},
		{"update", "update", "", "", nil},
		{"update, then overwritten", "update", "", "ppppp", nil},
		{"update, then deleted", "update", "", "d", nil},
		{"update beaten by the same bytes", "update", "p", "", store.ErrConflict},
		{"update beaten by a deletion", "update", "d", "p", store.ErrConflict},
		{"delete", "delete", "", "", errLost},
		{"delete, then created", "delete", "", "p", errLost},
		{"delete beaten by an update", "delete", "p", "d", store.ErrConflict},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := options(c.Endpoints()...)
			rival := dial(t, o)
			s, ctx := dial(t, o), t.Context()
			if errors.Is(tc.want, errLost) && tc.operation == "create" {
				s.options.Timeout = 2 * time.Second // all of it goes on looking
			}
			var expect, landed int64
			if tc.operation != "create" {
				expect = put(t, rival, "k", "old", 0)
			}
			meddle := func(steps string) {
				for _, step := range steps {
					entry, _ := rival.Get(ctx, "k")
					if step == 'p' {
						put(t, rival, "k", "new", entry.Revision)
						continue
					}
					_, err := rival.Delete(ctx, "k", entry.Revision)
					check(t, err)
				}
			}
			sent := 0
			intercept(s.conns, func(_ context.Context, send func() (*pb.TxnResponse, error)) (*pb.TxnResponse, error) {
				if sent++; sent == 1 {
					meddle(tc.before)
				}
				reply, err := send()
				if reply.GetSucceeded() {
					if landed != 0 {
						t.Error("the write was applied twice")
					}
					landed = reply.Header.Revision
				}
				if sent > 1 {
					return reply, err
				}
				meddle(tc.after)
				return nil, errLost
			})
			var got int64
			var err error
			if tc.operation == "delete" {
				got, err = s.Delete(ctx, "k", expect)
			} else {
				got, err = s.Put(ctx, "k", []byte("new"), expect)
			}
			if !errors.Is(err, tc.want) || err == nil && got != landed || (landed != 0) != (tc.before == "") {
				t.Fatalf("revision %d, error %v; it landed at %d, want error %v", got, err, landed, tc.want)
			}
		})
	}
}

func TestAttempts(t *testing.T) {
	c := start(t, ClusterOptions{Members: 1})
	for _, tc := range []struct {
		err      error // nil to hang
		attempts int
		want     string
	}{
		{rpctypes.ErrGRPCNoSpace, 1, "etcdserver: mvcc: database space exceeded"},
		{rpctypes.ErrGRPCRequestTooLarge, 1, "etcdserver: request is too large"},
		{rpctypes.ErrGRPCPermissionDenied, 1, "etcdserver: permission denied"},
		{rpctypes.ErrGRPCNoLeader, 3, "etcdserver: no leader"},
		{rpctypes.ErrGRPCRequestTooManyRequests, 3, "etcdserver: too many requests"},
		{nil, 3, "etcdserver: request timed out"},
	} {
		s, attempts := dial(t, options(c.Endpoints()...)), 0
		if tc.err == nil {
			s.options.Timeout = 10 * time.Millisecond
		}
		intercept(s.conns, func(ctx context.Context, _ func() (*pb.TxnResponse, error)) (*pb.TxnResponse, error) {
			if attempts++; tc.err != nil {
				return nil, tc.err
			}
			<-ctx.Done()
			return nil, ctx.Err()
		})
		_, err := s.Put(t.Context(), "k", nil, 1)
		if err == nil || err.Error() != tc.want || attempts != tc.attempts || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v after %d attempts, want %s after %d", err, attempts, tc.want, tc.attempts)
		}
	}

	s := dial(t, options(c.Endpoints()...))
	s.options.Backoff = time.Hour
	intercept(s.conns, func(context.Context, func() (*pb.TxnResponse, error)) (*pb.TxnResponse, error) { return nil, errLost })
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := s.Put(ctx, "k", nil, 1); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a backoff cut short by the context gave %v", err)
	}
}

func TestSlowConnectionGetsLessTraffic(t *testing.T) {
	o := options(start(t, ClusterOptions{Members: 1}).Endpoints()...)
	o.Connections = 4
	s := dial(t, o)
	for _, c := range s.conns {
		for state := c.GetState(); state != connectivity.Ready; state = c.GetState() {
			c.WaitForStateChange(t.Context(), state)
		}
	}
	// The slow connection answers only once the others have done the work, however busy the machine.
	const calls = 400
	var slow, begun atomic.Int64
	release := make(chan struct{})
	intercept(s.conns[:1], func(_ context.Context, send func() (*pb.TxnResponse, error)) (*pb.TxnResponse, error) {
		slow.Add(1)
		<-release
		return send()
	})
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			for n := begun.Add(1); n <= calls; n = begun.Add(1) {
				if n == calls {
					close(release)
				}
				if _, err := s.Delete(t.Context(), "k", 1); !errors.Is(err, store.ErrConflict) {
					t.Error(err)
				}
			}
		})
	}
	stuck := time.AfterFunc(time.Minute, func() { panic("every caller is waiting on the slow connection") })
	defer stuck.Stop()
	group.Wait()
	t.Logf("the slow connection took %d of %d calls", slow.Load(), calls)
	if n := slow.Load(); n == 0 || n > calls/16 {
		t.Errorf("want some, and far below its even share of %d", calls/4)
	}
}

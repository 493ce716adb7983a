package etcd

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/cpload/kubectl-cpload/core/internal/store"
	"github.com/cpload/kubectl-cpload/core/internal/store/storetest"
)

func TestSuite(t *testing.T) {
	c := start(t, ClusterOptions{Members: 1})
	storetest.Run(t, func(t *testing.T) store.Store { return dial(t, options(c.Endpoints()...)) })
	sharedEtcd(t, options(c.Endpoints()...))
}

// sharedEtcd checks consistent reads when another core, and a stranger, write too.
func sharedEtcd(t *testing.T, o Options) {
	t.Run("a follower keeps up with other writers", func(t *testing.T) {
		reader, writer := dial(t, o), dial(t, o)
		mirror, revision := storetest.Follow(t, reader), int64(0)
		for i := range 20 {
			revision = put(t, writer, "k", fmt.Sprint(i), revision)
			_, err := writer.pick().kv.Put(t.Context(), &pb.PutRequest{Key: []byte("/foreign")})
			check(t, err)
			if got := mirror.Sync(t, reader); !maps.Equal(got, map[string]string{"k": fmt.Sprint(i)}) {
				t.Fatalf("read %v after write %d", got, i)
			}
		}
	})
}

func TestCompactedFeedIsRebuilt(t *testing.T) {
	c := start(t, ClusterOptions{Members: 1})
	o := options(c.Endpoints()...)
	s := dial(t, o)
	gone := put(t, s, "gone", "v", 0)
	// Holding the first list back leaves the follower behind while history is dropped.
	listed, resume, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	mirror := &storetest.Mirror{}
	go func() {
		defer close(done)
		_ = s.Follow(t.Context(), heldFollower{mirror, sync.OnceFunc(func() { close(listed); <-resume })})
	}()
	t.Cleanup(func() { <-done })
	<-listed
	want := map[string]string{}
	for i := range pageSize + 5 {
		want[fmt.Sprint(i)] = "v"
		put(t, s, fmt.Sprint(i), "v", 0)
	}
	_, err := s.Delete(t.Context(), "gone", gone)
	_, compactErr := s.Compact(t.Context(), 0)
	close(resume)
	check(t, errors.Join(err, compactErr))
	if got := mirror.Sync(t, s); !maps.Equal(got, want) || mirror.Resets() != 2 {
		t.Fatalf("%d keys after %d lists, want %d after 2", len(got), mirror.Resets(), len(want))
	}
}

type heldFollower struct {
	store.Follower
	hold func()
}

func (h heldFollower) Reset(entries []store.Entry, revision int64) error {
	h.hold()
	return h.Follower.Reset(entries, revision)
}

func TestQuota(t *testing.T) {
	o := options(start(t, ClusterOptions{Members: 1, Quota: 2 << 20}).Endpoints()...)
	registry := prometheus.NewRegistry()
	o.Metrics = registry
	s, other, ctx := dial(t, o), dial(t, options(o.Endpoints...)), t.Context()
	small, value := put(t, s, "small", "v", 0), make([]byte, 100<<10)
	put(t, other, "k", "v", 0)
	put(t, s, "kept", "v", 0)
	var revision int64
	eventually(t, "fill the quota", func() (err error) {
		if revision, err = s.Put(ctx, "big", value, revision); errors.Is(err, rpctypes.ErrNoSpace) {
			return nil
		}
		check(t, err)
		return errors.New("there is still room")
	})
	eventually(t, "the alarm", func() error {
		if got := s.Status(ctx)[0]; len(got.Alarms) != 1 || got.Alarms[0] != "NOSPACE" || !got.Leader {
			return fmt.Errorf("status %+v", got)
		}
		return nil
	})
	_, err := s.Delete(ctx, "small", small)
	check(t, errors.Join(err, other.RemoveAll(ctx)))
	if _, err := other.Get(ctx, "k"); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("after RemoveAll: %v", err)
	}
	_, err = s.Get(ctx, "kept")
	check(t, err)

	full := s.Status(ctx)[0].Bytes
	for range 2 {
		_, err = s.Compact(ctx, 0)
		check(t, err)
	}
	if got := s.Status(ctx)[0].Bytes; got < full {
		t.Fatalf("compaction alone shrank the file from %d to %d", full, got)
	}
	check(t, s.Defragment(ctx))
	families, err := registry.Gather()
	check(t, err)
	if size := families[0].Metric[0].GetGauge().GetValue(); families[0].GetName() != "apiserver_storage_size_bytes" || size <= 0 || size > float64(full)/2 {
		t.Fatalf("after defragmenting %d bytes: %v", full, families[0])
	}
	if _, err := s.Put(ctx, "new", nil, 0); !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Fatalf("before disarming: %v", err)
	}
	if n, err := s.Disarm(ctx); n != 1 || err != nil {
		t.Fatalf("Disarm = %d, %v", n, err)
	}
	put(t, s, "new", "v", 0)
}

func TestAClusterIsFoundUnderAnyPrefix(t *testing.T) {
	s := dial(t, options(start(t, ClusterOptions{Members: 1}).Endpoints()...))
	write := func(key, value string) {
		_, err := s.pick().kv.Put(t.Context(), &pb.PutRequest{Key: []byte(key), Value: []byte(value)})
		check(t, err)
	}
	write("/registry-of-mine", "k8s")
	write("/app/events/a/b", "mine")
	put(t, s, "configmaps/ranges/serviceips", "k8s\x00", 0)
	for i := range 3 {
		put(t, s, fmt.Sprint("events/default/", i), "k8s\x00", 0)
	}
	for key, value := range map[string]string{
		"/registry/pods/default/a": "", "compact_rev_key": "7",
		"/kubernetes.io/apiregistration.k8s.io/apiservices/v1.": "{}", "/cpload/x/apiregistration.k8s.io/apiservices/v1.": "{}",
		"/z/tenant/events/default/a": "k8s\x00object", "/z/secrets/default/a": "k8s:enc:aescbc:v1:",
	} {
		if got, err := s.clusterKey(t.Context(), 2); err != nil || got != "" {
			t.Fatalf("with no cluster: %q, %v", got, err)
		}
		write(key, value)
		if got, err := s.clusterKey(t.Context(), 2); err != nil || got != key {
			t.Errorf("with %s: %q, %v", key, got, err)
		}
		_, err := s.pick().kv.DeleteRange(t.Context(), &pb.DeleteRangeRequest{Key: []byte(key)})
		check(t, err)
	}
}

func TestDialErrors(t *testing.T) {
	silent := "http://" + listen(t, "127.0.0.1:0").Addr().String()
	for want, change := range map[string]func(*Options){
		"cannot read from etcd at " + silent: func(*Options) {},
		"overlaps /registry/":                func(o *Options) { o.Prefix = "/" },
		"must end in a slash":                func(o *Options) { o.Prefix = "/a" },
	} {
		o := options(silent)
		o.Timeout = 50 * time.Millisecond
		change(&o)
		if _, err := Dial(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestReliableProgress(t *testing.T) {
	for version, want := range map[string]bool{"3.3.40": false, "3.4.30": false, "3.4.31": true, "3.5.12": false, "3.5.13": true, "3.6.0-rc.1": true, "": false} {
		if reliableProgress(version) != want {
			t.Errorf("%q: want %t", version, want)
		}
	}
}

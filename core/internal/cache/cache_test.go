package cache

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

func asText(_ string, entry store.Entry) (string, error) { return string(entry.Value), nil }

// script feeds a cache by hand. Rings hold two events, and the first write is revision 2.
type script struct {
	*testing.T
	*Cache[string]
	now time.Time
}

func newScript(t *testing.T, sharded bool) *script {
	s := &script{T: t}
	s.Cache = New(Options{Sharded: sharded, Events: 2, MaxBytes: 1 << 20, TTL: time.Minute, Now: func() time.Time { return s.now }}, asText)
	s.is(s.Reset(nil, 1), "<nil>")
	return s
}

// write takes "key=value", or "key" to delete.
func (s *script) write(writes ...string) {
	for _, write := range writes {
		key, value, put := strings.Cut(write, "=")
		entry := store.Entry{Key: "r/" + key, Value: []byte(value), Revision: s.Revision() + 1}
		s.is(s.Apply([]store.Change{{Entry: entry, Deleted: !put}}, entry.Revision), "<nil>")
	}
}

func (s *script) pass(d time.Duration) {
	s.now = s.now.Add(d)
	s.sweep()
}

func (s *script) is(got any, want string) {
	s.Helper()
	if fmt.Sprint(got) != want {
		s.Errorf("got %v, want %s", got, want)
	}
}

// watch returns a function that drains the watcher into text.
func (s *script) watch(filter Filter[string], revision int64) func() string {
	w, openErr := s.Watch("r", filter, revision)
	return func() (text string) {
		if openErr != nil {
			return openErr.Error()
		}
		deliveries, head, err := w.Drain(nil)
		if err != nil {
			return err.Error()
		}
		for _, d := range deliveries {
			text += fmt.Sprint(d.Type, "@", d.Revision, " ")
		}
		return fmt.Sprint(text, "head ", head)
	}
}

func (s *script) at(revision int64) (text string) {
	snapshot, err := s.SnapshotAt("r", revision)
	if err != nil {
		return err.Error()
	}
	for key, value := range snapshot.Range("a/", "") {
		text += key + "=" + value + ";"
	}
	return text
}

var inA = Filter[string]{Namespace: "a"}

func TestABusyNamespaceAndAQuietOne(t *testing.T) {
	for sharded, resumed := range map[bool]string{true: "ADDED@5 head 5", false: "too old resource version: 1 (3)"} {
		s := newScript(t, sharded)
		open, wide := s.watch(inA, 1), s.watch(Filter[string]{}, 1)
		s.write("b/x=1", "b/x=2", "b/x=3", "a/x=1")
		s.is(open(), "ADDED@5 head 5")
		s.is(wide(), "too old resource version: 1 (3)")
		s.is(s.watch(inA, 1)(), resumed)
	}
}

func TestSelectorTransitions(t *testing.T) {
	s := newScript(t, true)
	drain := s.watch(Filter[string]{Match: func(v string) bool { return v == "in" }}, 1)
	s.write("a/x=out", "a/x=in", "a/x=in")
	s.is(drain(), "ADDED@3 MODIFIED@4 head 4")
	s.write("a/x=out", "a/x")
	s.is(drain(), "DELETED@5 head 6")
}

func TestAReapedShardKeepsItsFloorAndItsObjects(t *testing.T) {
	s := newScript(t, true)
	s.write("a/x=1")
	s.pass(time.Minute)
	s.is(len(s.lookup("r").shards), "0")
	s.is(s.at(2), "a/x=1;")
	s.is(s.watch(inA, 1)(), "too old resource version: 1 (2)")
	s.is(s.watch(inA, 2)(), "head 2")
}

func TestARebuildExpiresWatchers(t *testing.T) {
	s := newScript(t, true)
	s.write("a/x=1")
	drain := s.watch(inA, 2)
	s.is(s.Reset([]store.Entry{{Key: "r/a/y", Value: []byte("2"), Revision: 7}}, 9), "<nil>")
	s.is(drain(), "too old resource version: 8 (9)")
	s.is(s.at(9), "a/y=2;")
}

func TestARebuildNeverShowsANewResourceAsEmpty(t *testing.T) {
	s := newScript(t, true)
	entries := make([]store.Entry, 5000)
	for i := range entries {
		entries[i] = store.Entry{Key: fmt.Sprint("r", i, "/x"), Revision: 2}
	}
	var rebuild sync.WaitGroup
	defer rebuild.Wait()
	rebuild.Go(func() { s.is(s.Reset(entries, 9), "<nil>") })
	for i := 0; s.Revision() < 9; i++ {
		if snapshot := s.Snapshot(fmt.Sprint("r", i%len(entries))); snapshot.Revision == 9 && snapshot.Len() == 0 {
			t.Fatal("at revision 9 a resource is empty, though it had an object")
		}
	}
}

// etcd gives one revision to all the keys of `etcdctl del --prefix`.
func TestChangesOfOneRevisionAreFilteredEachByItself(t *testing.T) {
	s := newScript(t, false)
	s.write("a/x=1", "b/x=1")
	drain := s.watch(inA, 3)
	s.is(s.Apply([]store.Change{
		{Entry: store.Entry{Key: "r/a/x", Revision: 4}, Deleted: true},
		{Entry: store.Entry{Key: "r/b/x", Revision: 4}, Deleted: true},
	}, 4), "<nil>")
	s.is(drain(), "DELETED@4 head 4")
}

func TestOldSnapshotsComeFromHistoryOrPins(t *testing.T) {
	s := newScript(t, true)
	s.write("a/x=1")
	s.Pin(s.Snapshot("r"))
	s.write("a/x=2", "a/x=3", "a/y=1", "a/x")
	s.is(s.at(4), "a/x=3;")
	s.is(s.at(3), "too old resource version: 3 (4)")
	s.is(s.at(2), "a/x=1;")
	s.pass(pinTTL)
	s.is(s.at(2), "too old resource version: 2 (6)")
}

func TestTheOldestEventsOfAllRingsMakeRoom(t *testing.T) {
	s := newScript(t, true)
	large := "=" + strings.Repeat("x", 400<<10)
	s.options.Events = 100
	s.write("b/x=1", "a/x"+large, "a/x"+large, "a/x"+large)
	s.is(s.watch(Filter[string]{Namespace: "b"}, 1)(), "ADDED@2 head 5")
	s.write("a/x" + large) // a third old version is more than 1 MiB
	s.is(s.watch(Filter[string]{Namespace: "b"}, 1)(), "too old resource version: 1 (2)")
	s.is(s.watch(inA, 3)(), "too old resource version: 3 (4)")
	s.is(s.watch(inA, 4)(), "MODIFIED@5 MODIFIED@6 head 6")

	// An encoding counts too. The newest event stays, whatever it costs.
	_, err := s.history.newest.Encoded(Format{}, func() ([]byte, error) { return make([]byte, 2<<20), nil })
	s.is(err, "<nil>")
	s.is(s.watch(inA, 4)(), "too old resource version: 4 (5)")
	s.is(s.watch(inA, 5)(), "MODIFIED@6 head 6")
	s.is(s.Snapshot("r").Bytes(), fmt.Sprint(400<<10+1))
}

func TestPinsOfLargeOldVersionsMakeRoom(t *testing.T) {
	s := newScript(t, true)
	for range 6 {
		s.write("b/x=" + strings.Repeat("x", 400<<10))
		s.Pin(s.Snapshot("r"))
	}
	s.is(s.pins.order, "[{5 r} {6 r} {7 r}]")
}

func TestNothingIsKeptOfAResourceThatHasGone(t *testing.T) {
	s := newScript(t, true)
	s.write("a/x=1", "a/x")
	s.pass(time.Minute)
	s.is(s.lookup("r") == nil, "true")
	s.is(s.watch(inA, 2)(), "too old resource version: 2 (3)")
	s.is(s.watch(inA, 3)(), "head 3")
}

package lifecycle

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// story plays what happens to a set of one standing object and a pool, on a fake clock.
type story struct {
	*Tracker
	version     uint64
	generations map[objects.Object]int
}

const (
	ready    = `{"conditions":[{"type":"Ready","status":"True"}]}`
	notReady = `{"conditions":[{"type":"Ready","status":"False"}]}`

	readyOfGeneration1 = `{"phase":"Up","conditions":[{"type":"Ready","status":"True","observedGeneration":1}]}`
)

var (
	untilReady       = profiles.Await{Name: "ready", For: "condition=Ready", Timeout: time.Minute}
	standing, pooled = objects.Object{}, objects.Object{Pooled: true}
)

func newStory(awaits []profiles.Await, thresholds ...profiles.Threshold) *story {
	set := objects.NewSet(&objects.Spec{ObjectSet: profiles.ObjectSet{Name: "dbs", Count: 1, Await: awaits}}, "run", nil, shard.Whole)
	s := &story{Tracker: New(set, &objects.Clock{Origin: time.Now()}, thresholds), generations: map[objects.Object]int{standing: 1}}
	s.Expect([]objects.Object{standing})
	return s
}

// shows sends the event of a status, a second later.
func (s *story) shows(o objects.Object, status string) {
	time.Sleep(time.Second)
	s.version++
	s.see(o, fmt.Appendf(nil, `{"metadata":{"generation":%d},"status":%s}`, s.generations[o], status), state{at: s.clock.Now(), version: s.version})
}

// writes makes a measured write, whose own event has the status.
func (s *story) writes(w objects.Write, raises int, status string) {
	w.Timed, w.Stamp = true, s.clock.Stamp(true)
	s.Sending(w)
	s.Answered(w, &client.Reply{Code: http.StatusOK, Meta: wire.Meta{Version: fmt.Sprint(s.version + 1)}})
	s.generations[w.Object] += raises
	s.shows(w.Object, status)
}

func (s *story) creates() { s.writes(objects.Write{Verb: profiles.Create, Object: pooled}, 1, "{}") }

func (s *story) patches(raises int, status string) {
	s.writes(objects.Write{Verb: profiles.Patch, Changes: true}, raises, status)
}

// outcome waits as a run does, and gives each row's counts and longest time in seconds.
func (s *story) outcome() string {
	for s.Expire(); s.Pending(); s.Expire() {
		time.Sleep(time.Second)
	}
	run := result.New()
	s.Fill(run)
	return strings.Join(fold.Map(run.Lifecycle, func(l result.Lifecycle) string {
		return fmt.Sprintf("%s/%s reached %d, unfinished %d, uncounted %d, %.0fs", l.Name, l.After, l.Reached, l.Unfinished, l.Uncounted.Count, l.Latency.MaxMs/1000)
	}), "; ")
}

func TestWhatBecomesOfAWrite(t *testing.T) {
	transient, up := untilReady, profiles.Await{Name: "up", For: "jsonpath={.status.phase}=Up", Timeout: time.Minute}
	transient.Transient = true
	readied := func(s *story) { s.creates(); s.shows(pooled, ready) }
	const created = "ready/create reached 1, unfinished 0, uncounted 0, 2s"
	const undone = "ready/create reached 0, unfinished 1, uncounted 0, 2s"
	for name, test := range map[string]struct {
		awaits []profiles.Await
		setUp  string
		play   func(*story)
		want   string
	}{
		"it stays":           {nil, ready, readied, created},
		"it leaves for good": {nil, ready, func(s *story) { readied(s); s.shows(pooled, notReady) }, undone},
		"it comes back":      {nil, ready, func(s *story) { readied(s); s.shows(pooled, notReady); s.shows(pooled, ready) }, created},
		"it leaves again": {nil, ready, func(s *story) {
			readied(s)
			s.shows(pooled, notReady)
			s.shows(pooled, ready)
			s.shows(pooled, notReady)
		}, undone},
		"it may pass through": {[]profiles.Await{transient}, ready, func(s *story) { readied(s); s.shows(pooled, notReady) }, created},
		"it leaves once deleted": {nil, ready, func(s *story) {
			readied(s)
			s.Sending(objects.Write{Verb: profiles.Delete, Object: pooled, Upkeep: true})
			s.shows(pooled, notReady)
		}, created},
		"it has left when deleted": {nil, ready, func(s *story) {
			readied(s)
			s.shows(pooled, notReady)
			s.Sending(objects.Write{Verb: profiles.Delete, Object: pooled, Upkeep: true})
		}, undone},
		"no generation, and no sign": {nil, ready, func(s *story) { s.patches(1, ready) }, "ready/change reached 0, unfinished 0, uncounted 1, 0s"},
		"no generation, and unmet for good": {nil, ready, func(s *story) { s.patches(1, ready); s.shows(standing, notReady) },
			"ready/change reached 0, unfinished 1, uncounted 0, 60s"},
		"no generation, and unmet for a while, twice": {nil, ready, func(s *story) {
			for range 2 {
				s.patches(1, ready)
				s.shows(standing, notReady)
				s.shows(standing, ready)
			}
		}, "ready/change reached 2, unfinished 0, uncounted 0, 3s"},
		"one condition's generation vouches for no other goal": {[]profiles.Await{untilReady, up}, readyOfGeneration1,
			func(s *story) { s.patches(1, readyOfGeneration1) },
			"ready/change reached 0, unfinished 1, uncounted 0, 60s; up/change reached 0, unfinished 0, uncounted 1, 0s"},
		"it stops naming its generation": {nil, readyOfGeneration1, func(s *story) { s.patches(1, ready) },
			"ready/change reached 0, unfinished 1, uncounted 0, 60s"},
		"a pruned field": {nil, ready, func(s *story) { readied(s); s.patches(0, ready) },
			created + "; ready/change reached 0, unfinished 0, uncounted 1, 0s"},
		"an annotation beside creates": {nil, ready, func(s *story) { readied(s); s.writes(objects.Write{Verb: profiles.Patch}, 0, ready) }, created},
		"annotations alone": {nil, ready, func(s *story) { s.writes(objects.Write{Verb: profiles.Patch}, 0, ready) },
			"ready/change reached 0, unfinished 0, uncounted 1, 0s"},
		"set-up never gets there": {nil, notReady, readied, "ready/create reached 1, unfinished 0, uncounted 1, 2s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			if test.awaits == nil {
				test.awaits = []profiles.Await{untilReady}
			}
			s := newStory(test.awaits)
			s.shows(standing, test.setUp)
			test.play(s)
			check.Equal(t, name, s.outcome(), test.want)
		})
	}
}

func TestABrakeCountsEachLateWriteOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		threshold := profiles.Threshold{Objects: "dbs", Timing: "ready", After: "create", P99: new(1500 * time.Millisecond), Abort: true}
		s := newStory([]profiles.Await{untilReady}, threshold)
		overdue := func() string { return fmt.Sprint(s.Overdue(threshold, threshold.Limits()[0])) }
		s.creates()
		check.Equal(t, "in time so far", overdue(), "[{create 0 1}]")
		time.Sleep(time.Second)
		check.Equal(t, "still awaited", overdue(), "[{create 1 1}]")
		s.shows(pooled, ready)
		s.shows(pooled, notReady)
		s.outcome()
		check.Equal(t, "late, and then undone", overdue(), "[{create 1 1}]")
	})
}

func TestTheRateAtWhichObjectsGetThere(t *testing.T) {
	for name, test := range map[string]struct {
		controller
		late int64
	}{
		"1.67/s at 2/s":   {controller{load: 1.2, workers: 1, uniform: true}, 6},
		"a slow pipeline": {controller{load: 30, uniform: true}, 0},
	} {
		check.Equal(t, name+": the backlog after 40 writes", test.play(20, rand.New(rand.NewPCG(1, 2))).late, test.late)
	}
}

func TestAStatusIsDescribedByWhatIsUnmetFirst(t *testing.T) {
	for status, want := range map[string]string{
		`{"phase":"Pending","conditions":[{"type":"Synced","status":"True","lastTransitionTime":"2025-06-01T09:00:00Z"},
		  {"type":"Ready","status":"False","reason":"NoDisk","message":"the pool is full"}]}`: "Ready=False (NoDisk), phase=Pending, Synced=True",
		`{"url":"postgres://app:hunter2@db","phase":"at app:hunter2@db","conditions":[{"type":"Up","status":"False","reason":"pw=hunter2"}]}`: "Up=False",
		`{"loadBalancer":{}}`: "no phase or conditions",
		``:                    "",
	} {
		check.Equal(t, status, describe(gjson.Parse(status)), want)
	}
}

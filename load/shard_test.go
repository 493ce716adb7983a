package load

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// recorded is the run of a recorder that saw the given calls.
func recorded(stages schedule, calls []callEnd) *Run {
	r, start := newRecorder(stages, time.Minute, nil), time.Unix(0, 0)
	r.begin(start)
	g := &group{engine: &engine{interrupted: context.Background()}}
	for _, s := range calls {
		c := &call{group: g, due: start.Add(s.end - s.server - s.throttle), server: s.server, throttle: s.throttle}
		c.series = r.seriesIn(0, s.clients, profiles.Get, "o")
		r.finish(c, s.outcome, start.Add(s.end))
	}
	run := result.New()
	r.fill(run, time.Minute)
	return run
}

type callEnd struct {
	clients               string
	end, server, throttle time.Duration
	outcome               outcome
}

func TestMergingAnySplitEqualsRecordingWhole(t *testing.T) {
	profile := &profiles.Profile{Spec: profiles.Spec{Stages: []profiles.Stage{{Name: "main", Duration: time.Minute, Measure: true, Scale: 1}}}}
	stages := newSchedule(profile.Spec.Stages)
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30", "rapid.nofailfile": "true"} {
		equal(t, name, flag.Set(name, value), nil)
	}
	rapid.Check(t, func(t *rapid.T) {
		shards := make([][]callEnd, rapid.IntRange(1, 4).Draw(t, "shards"))
		var all []callEnd
		end := 20 * time.Second
		for range rapid.IntRange(1, 40).Draw(t, "calls") {
			duration := func(name string, most time.Duration) time.Duration {
				return time.Duration(rapid.Int64Range(0, int64(most)).Draw(t, name))
			}
			end += duration("gap", 100*time.Millisecond)
			s := callEnd{
				clients: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "clients"), end: end,
				server: duration("server", 10*time.Second), throttle: duration("throttle", 10*time.Second),
				outcome: rapid.SampledFrom([]outcome{{}, {}, {failed: true}, {failed: true, timedOut: true}, {unsent: result.UnsentThrottle, timedOut: true}}).Draw(t, "outcome"),
			}
			i := rapid.IntRange(0, len(shards)-1).Draw(t, "shard")
			all, shards[i] = append(all, s), append(shards[i], s)
		}
		var parts []Part
		for _, calls := range shards {
			parts = append(parts, Part{Run: recorded(stages, calls)})
		}
		merged, whole := Merge(profile, parts), recorded(stages, all)
		byName := func(r *Run) map[string]Series {
			series := map[string]Series{}
			for _, s := range r.Series {
				series[s.Clients] = s
			}
			return series
		}
		if !reflect.DeepEqual(merged.Totals, whole.Totals) || !reflect.DeepEqual(byName(merged), byName(whole)) || !reflect.DeepEqual(merged.Timeline, whole.Timeline) {
			t.Fatalf("merged %+v\nwhole  %+v", merged.Totals, whole.Totals)
		}
	})
}

func TestShardsAddUpToTheProfile(t *testing.T) {
	const spec = `duration: 2s, drain: 3s, objects: [{name: o, resource: leases, count: 9}, {name: c, resource: cm, count: 5}], clients: [
  {name: open, count: 7, qps: -1, rate: 200, requests: [{verb: update, objects: o}, {verb: create, objects: c}, {verb: delete, objects: c}]},
  {name: lone, qps: -1, rate: 20, requests: [{verb: get, objects: c}]},
  {name: closed, count: 4, qps: -1, concurrency: 5, total: 50, requests: [{verb: get, objects: o}]},
  {name: limited, count: 6, qps: 5, burst: 1, concurrency: 2, requests: [{verb: get, objects: c}]},
  {name: watchers, count: 5, watches: [{objects: o}]}]`
	scenario(t, "three by hand", func(t *testing.T) {
		whole := (&fakeServer{intercept: takes(time.Millisecond)}).run(t, spec)
		server, parts, start := &fakeServer{intercept: takes(time.Millisecond)}, make([]Part, 3), time.Now().Add(time.Minute)
		server.objects, server.changed = map[string]manifest{}, make(chan struct{})
		var shards sync.WaitGroup
		for i := range parts {
			shards.Go(func() {
				time.Sleep(time.Duration(2-i) * time.Second) // the host comes last
				session := server.join(t, spec, Options{Shard: &Shard{Index: i, Count: 3, StartAt: start}})
				var err error
				parts[i].Run, err = session.Run(t.Context(), Observer{})
				if err = errors.Join(err, session.Cleanup(t.Context())); err != nil {
					t.Error(err)
				}
			})
		}
		shards.Wait()
		equal(t, "objects left", len(server.objects), 0)
		merged := Merge(parseSpec(t, spec), parts)
		equal(t, "status", merged.Status, Complete)
		equal(t, "attempts against the server's count", merged.Totals.Attempts, int64(server.measured)-merged.Watches[0].Attempts)
		equal(t, "failed", merged.Totals.Failed+merged.Totals.Unsent, 0)
		equal(t, "series", len(merged.Series), len(whole.Series))
		for i, s := range whole.Series {
			if got := merged.Series[i].Offered; s.Clients == "limited" {
				// When the last token falls due depends on the order of the turns.
				equal(t, fmt.Sprint(got, " against ", s.Offered, " differs by at most one for each slot"), max(got-s.Offered, s.Offered-got) <= 2, true)
			} else {
				equal(t, s.Clients+" "+string(s.Verb), got, s.Offered)
			}
		}
		w := merged.Watches[0]
		equal(t, "watches", w.Opened, 5)
		equal(t, "events", w.Events, whole.Watches[0].Events)
		equal(t, "missed", w.Missed, 0)
		// The clocks of the shards are seconds apart, so a stamp from another would show.
		equal(t, "samples of lag", w.Lag.Count, w.Expected)
		equal(t, "only a share of the events is timed, on one clock", w.Lag.Count < w.Events/2 && w.Lag.Count > 0 && w.Lag.MaxMs < 2, true)

		parts[1] = Part{Problem: "it was killed"}
		equal(t, "status without a shard", Merge(parseSpec(t, spec), parts).Status, Invalid)
	})
}

func TestShardsGetNoWiderRightsThanTheProfileNeeds(t *testing.T) {
	session := (&fakeServer{}).session(t, `duration: 1s, objects: [{name: o, resource: cm}, {name: one, resource: leases, existing: true, namespace: theirs, names: [a]}],
  clients: [{name: i, informers: {objects: o, scope: namespace}}, {name: g, rate: 1, requests: [{verb: get, objects: one}]},
    {name: bots, count: 2, as: "bot-{n}", rate: 1, requests: [{verb: patch, objects: o}]}]`)
	var got []string
	for _, grant := range session.ShardRights() {
		for _, rule := range grant.Rules {
			got = append(got, fmt.Sprint(strings.Replace(grant.Namespace, session.ID(), "ID", 1), rule.Verbs, rule.Resources, rule.ResourceNames))
		}
	}
	equal(t, "rights", strings.Join(got, "\n"), "[impersonate] [users] [bot-0 bot-1]\ncpload-ID-0[list watch] [configmaps] []\ntheirs[get] [leases] [a]")
}

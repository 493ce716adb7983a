package load

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
)

func TestShardsAddUpToTheProfile(t *testing.T) {
	const spec = `duration: 2s, drain: 3s, objects: [{name: o, resource: leases, count: 9}, {name: c, resource: cm, count: 5}], clients: [
  {name: open, count: 7, qps: -1, rate: 200, requests: [{verb: update, objects: o}, {verb: create, objects: c}, {verb: delete, objects: c}]},
  {name: lone, qps: -1, rate: 20, requests: [{verb: get, objects: c}]},
  {name: closed, count: 4, qps: -1, concurrency: 5, total: 50, requests: [{verb: get, objects: o}]},
  {name: limited, count: 6, qps: 5, burst: 1, concurrency: 2, requests: [{verb: get, objects: c}]},
  {name: watchers, count: 5, watches: [{objects: o}]}]`
	scenario(t, "three by hand", func(t *testing.T) {
		whole := (&fakeServer{intercept: takes(time.Millisecond)}).run(t, spec)
		server, parts, start := &fakeServer{intercept: takes(time.Millisecond)}, make([]result.Part, 3), time.Now().Add(time.Minute)
		server.reset()
		var shards sync.WaitGroup
		for i := range parts {
			shards.Go(func() {
				time.Sleep(time.Duration(2-i) * time.Second) // the host comes last
				session := server.join(t, spec, Options{Shard: &result.Shard{Index: i, Count: 3, StartAt: start}})
				var err error
				parts[i].Run, err = session.Run(t.Context(), Observer{})
				if err = errors.Join(err, session.Cleanup(t.Context())); err != nil {
					t.Error(err)
				}
			})
		}
		shards.Wait()
		check.Equal(t, "objects left", len(server.objects), 0)
		merged := result.Merge(parseSpec(t, spec), nil, parts)
		check.Equal(t, "status", merged.Status, result.Complete)
		check.Equal(t, "attempts against the server's count", merged.Totals.Attempts, int64(server.measured)-merged.Watches[0].Attempts)
		check.Equal(t, "failed", merged.Totals.Failed+merged.Totals.Unsent, 0)
		check.Equal(t, "series", len(merged.Series), len(whole.Series))
		for i, s := range whole.Series {
			if got := merged.Series[i].Offered; s.Clients == "limited" {
				// When the last token falls due depends on the order of the turns.
				check.Equal(t, fmt.Sprint(got, " against ", s.Offered, " differs by at most one for each slot"), max(got-s.Offered, s.Offered-got) <= 2, true)
			} else {
				check.Equal(t, s.Clients+" "+string(s.Verb), got, s.Offered)
			}
		}
		w := merged.Watches[0]
		check.Equal(t, "watches", w.Opened, 5)
		check.Equal(t, "events", w.Events, whole.Watches[0].Events)
		check.Equal(t, "missed", w.Missed, 0)
		// The clocks of the shards are seconds apart, so a stamp from another would show.
		check.Equal(t, "samples of lag", w.Lag.Count, w.Expected)
		check.Equal(t, "only a share of the events is timed, on one clock", w.Lag.Count < w.Events/2 && w.Lag.Count > 0 && w.Lag.MaxMs < 2, true)

		parts[1] = result.Part{Problem: "it was killed"}
		check.Equal(t, "status without a shard", result.Merge(parseSpec(t, spec), nil, parts).Status, result.Invalid)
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
	check.Equal(t, "rights", strings.Join(got, "\n"), "[impersonate] [users] [bot-0 bot-1]\ncpload-ID-0[list watch] [configmaps] []\ntheirs[get] [leases] [a]")
}

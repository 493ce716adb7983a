package result

import (
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/profiles"
)

func TestDiagnosisNeedsEvidence(t *testing.T) {
	type scene struct {
		*Run
		own    *Series
		server *ServerStage
		group  *profiles.Group
	}
	slow := func(s scene) { s.own.Latency.Total.MeanMs, s.own.Latency.Server.MeanMs = 400, 400 }
	timed := func(name string) []ServerTiming { return []ServerTiming{{name, 100, 350}} }
	hook := func(s scene) { s.server.Webhooks = timed("h") }
	store := func(s scene) { s.server.EtcdOperations = timed("update") }
	queue := func(s scene) { s.server.PriorityLevels = []ServerLevel{{Name: "low", Wait: &timed("")[0]}} }
	restarts := func(s scene) { s.Watches[0].Restarts = 2 }
	busy := func(s scene) { s.Generator = &GeneratorStats{CPUSeconds: 19, Seconds: 10, CPUs: 2} }
	closed := func(s scene) { s.group.Concurrency = 8 }
	list := func(s scene) {
		s.own.Verb, s.own.Class, s.own.Bytes = profiles.List, profiles.ClassRead, 500<<20
		s.group.Requests = []profiles.Request{{Verb: profiles.List}}
	}
	type steps = []func(scene)
	for name, c := range map[string]struct {
		steps steps
		want  string
	}{
		"healthy":                      {nil, ""},
		"slow for no known reason":     {steps{slow}, ""},
		"others' troubles":             {steps{hook, store, queue}, ""},
		"webhook":                      {steps{slow, hook}, "slow-webhook"},
		"a webhook that is rarely hit": {steps{slow, hook, func(s scene) { s.server.Webhooks[0].Count = 3 }}, ""},
		"reads meet no webhook":        {steps{slow, hook, func(s scene) { s.own.Class = profiles.ClassRead }}, ""},
		"storage":                      {steps{slow, store}, "slow-storage"},
		"storage in another stage":     {steps{slow, store, func(s scene) { s.server.Stage = "other" }}, ""},
		"a small share":                {steps{store, func(s scene) { s.own.Latency.Server.MeanMs = 5000 }}, ""},
		"queueing":                     {steps{slow, queue}, "apf-queueing"},
		"another level's queue":        {steps{slow, queue, func(s scene) { s.FlowControl[0].PriorityLevel = "high" }}, ""},
		"a queue that overflows": {steps{slow, queue, func(s scene) {
			s.FlowControl[0].Rejected, s.Totals.Rejections = 1, Rejections{CauseAPF: 1}
		}}, "apf-rejection"},
		"max-inflight":          {steps{func(s scene) { s.Totals.Rejections = Rejections{CauseMaxInflight: 1} }}, "max-inflight-rejection"},
		"priority queue":        {steps{func(s scene) { s.Totals.Rejections = Rejections{CausePriorityQueue: 1} }}, "priority-queue-rejection"},
		"a brief throttle":      {steps{func(s scene) { s.own.Latency.Throttle.MeanMs = 4 }}, ""},
		"large lists":           {steps{slow, list}, "unpaginated-lists"},
		"large lists in pages":  {steps{slow, list, func(s scene) { s.group.Requests[0].Limit = 500 }}, ""},
		"large lists, queued":   {steps{slow, list, queue}, "apf-queueing"},
		"dropped":               {steps{restarts}, "dropped-watchers"},
		"closed by a fault":     {steps{restarts, func(s scene) { s.Events = []Event{{EndsWatches: true}} }}, ""},
		"history expired":       {steps{func(s scene) { s.Watches[0].Expired = 3 }}, ""},
		"others' watchers":      {steps{func(s scene) { s.server.TerminatedWatchers = new(int64(4)) }}, ""},
		"a busy closed loop":    {steps{busy, closed}, "generator-saturated"},
		"busy but on time":      {steps{busy}, ""},
		"busy beside the core ": {steps{busy, closed, func(s scene) { s.Generator.Shared = true }}, ""},
	} {
		quick := Histogram{Count: 100, MeanMs: 5}
		run := &Run{
			Series: []Series{{
				Stage: "main", Clients: "c", Verb: profiles.Patch, Class: profiles.ClassMutating,
				Stats: Stats{Succeeded: 100, Latency: Latency{Total: quick, Server: quick}},
			}},
			Server: []ServerStage{{Stage: "main"}}, Watches: []WatchStats{{Clients: "c", Opened: 2}},
			FlowControl: []FlowStats{{Clients: "c", PriorityLevel: "low"}},
		}
		profile := &profiles.Profile{Spec: profiles.Spec{Clients: []profiles.Group{{Name: "c"}}}}
		for _, step := range c.steps {
			step(scene{run, &run.Series[0], &run.Server[0], &profile.Spec.Clients[0]})
		}
		var codes []string
		for _, f := range Diagnose(profile, run) {
			codes = append(codes, f.Code)
		}
		if got := strings.Join(codes, ","); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

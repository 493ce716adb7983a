package result

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/internal/fold"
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
		"the cause before its symptom": {steps{slow, hook, func(s scene) { s.Totals.Rejections = Rejections{CauseAPF: 90} }}, "slow-webhook,apf-rejection"},
		"the larger loss first": {steps{func(s scene) {
			s.Totals.Attempts, s.Totals.Rejections = 100, Rejections{CauseAPF: 1, CauseMaxInflight: 50}
		}}, "max-inflight-rejection,apf-rejection"},
		"max-inflight":          {steps{func(s scene) { s.Totals.Rejections = Rejections{CauseMaxInflight: 1} }}, "max-inflight-rejection"},
		"priority queue":        {steps{func(s scene) { s.Totals.Rejections = Rejections{CausePriorityQueue: 1} }}, "priority-queue-rejection"},
		"a brief throttle":      {steps{func(s scene) { s.own.Latency.Throttle.MeanMs = 4 }}, ""},
		"large lists":           {steps{slow, list}, "unpaginated-lists"},
		"large lists, gzipped":  {steps{slow, list, func(s scene) { s.own.Bytes, s.own.PlainBytes = 1<<20, 120<<20 }}, "unpaginated-lists"},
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

func codesOf(findings []Finding) string {
	return strings.Join(fold.Map(findings, func(f Finding) string { return f.Code }), ",")
}

func statsOf(n int64, ms float64, size int64) Stats {
	h := Histogram{Count: n, MeanMs: ms, P50Ms: ms, P90Ms: ms}
	return Stats{Offered: n, Attempts: n, Succeeded: n, PlainBytes: n * size, Rejections: Rejections{}, Latency: Latency{Total: h, Server: h}}
}

func TestDiagnosisOfAStorm(t *testing.T) {
	const calm, victim, storm = 0, 1, 2 // the series
	unharmed := func(r *Run) { r.Series[victim].Stats, r.Server = statsOf(100, 5, 1000), nil }
	refuse := func(series int, cause Cause) func(*Run) {
		return func(r *Run) {
			r.Series[series].Failed, r.Series[series].Rejections[cause] = 40, 40
			if r.Totals.Rejections[cause] += 40; cause == CauseAPF {
				r.FlowControl[series-1].Rejected = 40
			}
		}
	}
	ownLevel := func(r *Run) { r.FlowControl[1].PriorityLevel = "floods" }
	queued := func(r *Run) {
		r.Server = []ServerStage{{Stage: "storm", PriorityLevels: []ServerLevel{{Name: "floods", Wait: &ServerTiming{Count: 80, MeanMs: 1950}}}}}
	}
	oneStage := func(r *Run) { r.Series[calm].Stats, r.Stages = Stats{}, r.Stages[1:] }
	type steps = []func(*Run)
	for name, c := range map[string]struct {
		steps         steps
		codes, advice string
	}{
		"it slows the victim and the store": {nil, "noisy-neighbor", `share the priority level "shared"`},
		"from a level of its own":           {steps{ownLevel}, "noisy-neighbor", "lower its nominalConcurrencyShares"},
		"beside a fault":                    {steps{func(r *Run) { r.Events = []Event{{}} }}, "noisy-neighbor,slow-storage", ""},
		"it harms no one":                   {steps{unharmed}, "", ""},
		"the newcomer is small":             {steps{func(r *Run) { r.Series[storm].Stats = statsOf(10, 5, 1000) }}, "slow-storage", ""},
		"the victim's own load rose":        {steps{func(r *Run) { r.Series[calm].Stats = statsOf(10, 5, 1000) }}, "slow-storage", ""},
		"the victim was slow before":        {steps{func(r *Run) { r.Series[calm].Stats = statsOf(100, 300, 1000) }}, "slow-storage", ""},
		"its level refuses it":              {steps{unharmed, ownLevel, refuse(storm, CauseAPF)}, "apf-rejection", "Keep the level"},
		"its level keeps it waiting":        {steps{unharmed, ownLevel, queued}, "apf-queueing", "Keep the level"},
		"fair queuing spares the victim":    {steps{unharmed, refuse(storm, CauseAPF)}, "apf-rejection", "Keep the level"},
		"a limit refuses only it":           {steps{unharmed, refuse(storm, CauseMaxInflight)}, "max-inflight-rejection", "Keep the limit"},
		"a limit refuses both": {
			steps{unharmed, refuse(storm, CauseMaxInflight), refuse(victim, CauseMaxInflight)}, "noisy-neighbor,max-inflight-rejection", "set them apart",
		},
		"it crowds the victim out": {steps{unharmed, oneStage, refuse(victim, CauseAPF)}, "noisy-neighbor,apf-rejection", "one of its own"},
	} {
		run := &Run{
			Totals: Stats{Attempts: 280, Rejections: Rejections{}},
			Stages: []StageSpan{{Name: "alone", Measured: true, Seconds: 5}, {Name: "storm", Measured: true, Seconds: 5}},
			Series: []Series{
				{Stage: "alone", Clients: "victim", Verb: profiles.Patch, Class: profiles.ClassMutating, Stats: statsOf(100, 5, 1000)},
				{Stage: "storm", Clients: "victim", Verb: profiles.Patch, Class: profiles.ClassMutating, Stats: statsOf(100, 400, 1000)},
				{Stage: "storm", Clients: "neighbor", Verb: profiles.List, Class: profiles.ClassRead, Stats: statsOf(80, 2000, 900_000)},
			},
			FlowControl: []FlowStats{{Clients: "victim", PriorityLevel: "shared", Attempts: 200}, {Clients: "neighbor", PriorityLevel: "shared", Attempts: 80}},
			Server:      []ServerStage{{Stage: "storm", EtcdOperations: []ServerTiming{{"update", 100, 280}}}},
		}
		for _, step := range c.steps {
			step(run)
		}
		findings := Diagnose(new(profiles.Profile), run)
		text := fmt.Sprint(findings)
		if codesOf(findings) != c.codes || !strings.Contains(text, c.advice) || strings.Contains(strings.ToLower(text), "raise") ||
			strings.HasPrefix(c.codes, "noisy") && !strings.HasPrefix(findings[0].Evidence, `Clients "neighbor"`) {
			t.Errorf("%s: got %s, want %s and %q", name, text, c.codes, c.advice)
		}
	}
}

func TestDiagnosisNamesTheEndpointThatStandsOut(t *testing.T) {
	failing := func(cause Cause, n int64) Stats {
		s := statsOf(100, 5, 1000)
		s.Rejections[cause] = n
		return s
	}
	healthy := statsOf(100, 5, 1000)
	for name, c := range map[string]struct {
		a, b Stats
		want string
	}{
		"alike":                {healthy, statsOf(100, 40, 1000), ""},
		"both slow":            {statsOf(100, 400, 1000), statsOf(100, 520, 1000), ""},
		"slow":                 {healthy, statsOf(100, 305, 1000), "slow-endpoint"},
		"given the large ones": {healthy, statsOf(100, 305, 5<<20), ""},
		"beside an unused one": {Stats{}, statsOf(100, 305, 1000), ""},
		"refusing":             {failing(CauseAPF, 1), failing(CauseAPF, 30), "endpoint-rejection"},
		"both refusing":        {failing(CauseAPF, 20), failing(CauseAPF, 30), ""},
		"given the conflicts":  {healthy, failing(CauseConflict, 30), ""},
		"dead":                 {healthy, failing(CauseConnection, 50), "endpoint-down"},
		"dead from the start":  {healthy, Stats{Attempts: 100, Rejections: Rejections{CauseConnection: 100}}, "endpoint-down"},
	} {
		findings := Diagnose(new(profiles.Profile), &Run{Endpoints: []Endpoint{{"https://a", c.a}, {"https://b", c.b}}})
		if codesOf(findings) != c.want || c.want != "" && !strings.HasPrefix(findings[0].Evidence, "The endpoint https://b ") {
			t.Errorf("%s: got %v, want %s", name, findings, c.want)
		}
	}
}

func TestAServerWideFigureIsPinnedOnlyOnASeriesThatItFits(t *testing.T) {
	for name, c := range map[string]struct {
		cmsMs, secsMs float64
		calls         int64
		want          string
	}{
		"only the slower one calls it": {200, 400, 30, `clients "secs" took`},
		"the other is quick":           {5, 205, 30, `clients "secs" took`},
		"both call it":                 {210, 210, 60, `clients "cms" took`},
		"either may":                   {210, 220, 30, "does not say which"},
	} {
		run := &Run{
			Series: []Series{
				{Clients: "cms", Verb: profiles.Patch, Class: profiles.ClassMutating, Stats: statsOf(30, c.cmsMs, 1000)},
				{Clients: "secs", Verb: profiles.Patch, Class: profiles.ClassMutating, Stats: statsOf(30, c.secsMs, 1000)},
			},
			Server: []ServerStage{{Webhooks: []ServerTiming{{"h", c.calls, 200}}, EtcdOperations: []ServerTiming{{"create", 60, 200}}}},
		}
		if findings := Diagnose(new(profiles.Profile), run); codesOf(findings) != "slow-webhook" || !strings.Contains(findings[0].Evidence, c.want) {
			t.Errorf("%s: got %v, want %q", name, findings, c.want)
		}
	}
}

func TestPagesDoNotMultiplyAListsWeight(t *testing.T) {
	paged := statsOf(29, 500, 4<<20)
	paged.Attempts = 580
	run := &Run{
		Stages: []StageSpan{{Name: "alone", Measured: true, Seconds: 5}, {Name: "storm", Measured: true, Seconds: 5}},
		Series: []Series{
			{Stage: "alone", Clients: "victim", Verb: profiles.Get, Stats: statsOf(100, 5, 1000)},
			{Stage: "storm", Clients: "victim", Verb: profiles.Get, Stats: statsOf(100, 400, 1000)},
			{Stage: "storm", Clients: "pager", Verb: profiles.List, Stats: paged},
			{Stage: "storm", Clients: "whole", Verb: profiles.List, Stats: statsOf(150, 500, 4<<20)},
		},
	}
	if got := fmt.Sprint(Diagnose(new(profiles.Profile), run)); !strings.Contains(got, `Clients "whole" brought`) || !strings.Contains(got, "150 list requests of 4") {
		t.Error(got)
	}
}

func TestALimitIsAdvisedOnlyWhereTheServerHeedsIt(t *testing.T) {
	for request, advised := range map[profiles.Request]bool{
		{Read: profiles.Consistent}: true, {Read: profiles.Cached}: false, {Read: profiles.Cached, Limit: 500}: false, {Read: profiles.WatchList}: false,
	} {
		request.Verb = profiles.List
		profile := &profiles.Profile{Spec: profiles.Spec{Clients: []profiles.Group{{Name: "c", Requests: []profiles.Request{request}}}}}
		findings := Diagnose(profile, &Run{Series: []Series{{Clients: "c", Verb: profiles.List, Stats: statsOf(20, 400, 4<<20)}}})
		if codesOf(findings) != "unpaginated-lists" || strings.Contains(findings[0].Advice, "Set limit") != advised {
			t.Errorf("%+v: %v", request, findings)
		}
	}
}

package result

import "testing"

func TestServersMergeByWeight(t *testing.T) {
	stage := func(cpu, price float64, peak, calls int64, ms float64) ServerStage {
		return ServerStage{
			Seconds: 10, CPUSeconds: &cpu, CPUSecondsPerRequest: &price, PeakMemoryBytes: &peak,
			PriorityLevels: []ServerLevel{{Name: "low", Rejected: map[string]int64{"queue-full": calls}, Wait: &ServerTiming{Count: calls, MeanMs: ms}}},
			Objective:      []ServerObjective{{Kind: "get", Count: calls, P99AtMostMs: ms}},
		}
	}
	sum := MergeServers(stage(1, 0.01, 700, 1, 100), ServerStage{Seconds: 60}, stage(9, 0.03, 500, 3, 500))
	level := sum.Level("low")
	if *sum.CPUSeconds/sum.Seconds != 0.5 || *sum.CPUSecondsPerRequest != 10.0/400 || *sum.PeakMemoryBytes != 700 || sum.DatabaseBytes != nil ||
		level.Wait.MeanMs != 400 || level.Rejected["queue-full"] != 4 || sum.Objective[0].Worst() != (ObjectiveCall{Name: "get", Count: 4, P99AtMostMs: 500}) {
		t.Errorf("got %+v", sum)
	}
}

func TestAReplicasCPUIsDividedByItsShareOfOurRequests(t *testing.T) {
	run := Run{
		Totals: Stats{Succeeded: 1000}, Series: []Series{{Stage: "main", Stats: Stats{Succeeded: 1000}}},
		Endpoints: []Endpoint{{URL: "a", Stats: Stats{Succeeded: 750}}, {URL: "b", Stats: Stats{Succeeded: 250}}},
	}
	busy := ServerStage{Stage: "main", Endpoint: "b", CPUSeconds: new(1.0), Requests: new(int64(5000))}
	if run.priceRequests(&busy); *busy.CPUSecondsPerRequest != 0.004 {
		t.Errorf("a second for 250 requests is %v each", *busy.CPUSecondsPerRequest)
	}
}

func TestNoFigureRestsOnAProcessThatTheLoadPassedBy(t *testing.T) {
	for name, c := range map[string]struct {
		builtIn bool
		counted map[string]int64
		kept    bool
	}{
		"it served them all":                {true, map[string]int64{"r": 142}, true},
		"the idle one of two":               {true, map[string]int64{"r": 3}, false},
		"busy with other people's requests": {true, map[string]int64{"r": 3, "leases": 900}, false},
		"one of two in turn":                {true, map[string]int64{"r": 71}, false},
		"idle, and a custom resource":       {false, map[string]int64{"r": 0, "leases": 900}, false},
		"an aggregated API, never counted":  {false, map[string]int64{"leases": 900}, true},
	} {
		run := Run{
			Stages: []StageSpan{{Name: "main"}}, Series: []Series{{Stage: "main", Resource: "r", BuiltIn: c.builtIn, Stats: Stats{Succeeded: 142}}},
			Timeline: []Interval{{Seconds: 1, Succeeded: 100}, {StartSeconds: 1, Seconds: 1, Succeeded: 42}},
			Server: []ServerStage{{
				Stage: "main", CPUSeconds: new(1.0), Requests: new(c.counted["r"] + c.counted["leases"]), RequestsByResource: c.counted,
				Samples: []ServerSample{{}, {AtSeconds: 2}},
			}},
		}
		if run.fitServer(); len(run.Server) > 0 != c.kept || run.HasWarning("server-elsewhere") == c.kept {
			t.Errorf("%s: %+v, with %v", name, run.Server, run.Warnings)
		}
	}
}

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
		level.Wait.MeanMs != 400 || level.Rejected["queue-full"] != 4 || sum.Objective[0] != (ServerObjective{Kind: "get", Count: 4, P99AtMostMs: 500}) {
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

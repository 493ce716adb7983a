package lifecycle

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// patched awaits Ready and a phase of one object, which has the status before and then, with a patch's own event, the one after.
func patched(generation int, before, after string) *result.Run {
	set := objects.NewSet(&objects.Spec{ObjectSet: profiles.ObjectSet{Name: "dbs", Count: 1, Await: []profiles.Await{
		{Name: "ready", For: "condition=Ready", Timeout: time.Minute}, {Name: "up", For: "jsonpath={.status.phase}=Up", Timeout: time.Minute},
	}}}, "run", nil, shard.Whole)
	t, w := New(set, &objects.Clock{Origin: time.Now()}), objects.Write{Verb: profiles.Patch, Timed: true}
	see := func(version uint64, generation int, status string) {
		t.see(w.Object, fmt.Appendf(nil, `{"metadata":{"generation":%d},"status":%s}`, generation, status), state{version: version})
	}
	t.Expect([]objects.Object{w.Object})
	see(1, 1, before)
	t.Sending(w)
	t.Answered(w, &client.Reply{Code: http.StatusOK, Meta: wire.Meta{Version: "2"}})
	see(2, generation, after)
	run := result.New()
	t.Fill(run)
	return run
}

const readyOfGeneration1 = `{"phase":"Up","conditions":[{"type":"Ready","status":"True","observedGeneration":1}]}`

func TestOneConditionsGenerationVouchesForNoOtherGoal(t *testing.T) {
	run := patched(2, readyOfGeneration1, readyOfGeneration1)
	if len(run.Lifecycle) != 1 || run.Lifecycle[0].Name != "ready" || run.Lifecycle[0].Unfinished != 1 || !run.HasWarning(result.WarnNoObservedGeneration) {
		t.Errorf("got %+v, with %v", run.Lifecycle, run.Warnings)
	}
}

func TestAStatusThatStopsNamingItsGenerationHasNotCaughtUp(t *testing.T) {
	run := patched(2, readyOfGeneration1, `{"conditions":[{"type":"Ready","status":"True"}]}`)
	check.Equal(t, "reached", run.Lifecycle[0].Reached, 0)
	check.Equal(t, "the phase that never came back is told", strings.Contains(fmt.Sprint(run.Warnings), "after 1 of 1, it did not hold"), true)
}

func TestAnAwaitThatNoWriteStartsSaysSo(t *testing.T) {
	run := patched(1, readyOfGeneration1, readyOfGeneration1)
	if len(run.Lifecycle) != 0 || !run.HasWarning(result.WarnNothingAwaited) {
		t.Errorf("got %+v, with %v", run.Lifecycle, run.Warnings)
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

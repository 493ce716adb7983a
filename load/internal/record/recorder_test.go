package record

import (
	"flag"
	"fmt"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// recorded is the run of a recorder that saw the given calls.
func recorded(stages schedule.Schedule, calls []callEnd) *result.Run {
	r, run := New(stages, time.Minute, 0, 1), result.New()
	for i, c := range calls {
		series := r.Series(Key{Clients: c.clients, Verb: profiles.Get, Objects: "o"})
		r.End(Sample{Series: series, Due: c.end - c.server - c.throttle, End: c.end, Outcome: c.outcome, Parts: Parts{Server: c.server, Throttle: c.throttle}})
		if i%3 == 0 {
			r.Compress()
		}
	}
	r.Fill(run, time.Minute, nil)
	return run
}

type callEnd struct {
	clients               string
	end, server, throttle time.Duration
	outcome               Outcome
}

func TestMergingAnySplitEqualsRecordingWhole(t *testing.T) {
	profile := &profiles.Profile{Spec: profiles.Spec{Stages: []profiles.Stage{{Name: "main", Duration: time.Minute, Measure: true, Scale: 1}}}}
	stages := schedule.New(profile.Spec.Stages)
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30", "rapid.nofailfile": "true"} {
		check.Equal(t, name, flag.Set(name, value), nil)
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
				outcome: rapid.SampledFrom([]Outcome{{}, {}, {Failed: true}, {Failed: true, TimedOut: true}, {Unsent: result.UnsentThrottle, TimedOut: true}}).Draw(t, "outcome"),
			}
			i := rapid.IntRange(0, len(shards)-1).Draw(t, "shard")
			all, shards[i] = append(all, s), append(shards[i], s)
		}
		var parts []result.Part
		for _, calls := range shards {
			parts = append(parts, result.Part{Run: recorded(stages, calls)})
		}
		merged, whole := result.Merge(profile, nil, parts), recorded(stages, all)
		byName := func(r *result.Run) map[string]result.Stats {
			series := map[string]result.Stats{}
			for _, s := range r.Series {
				series[s.Clients] = s.Stats
			}
			return series
		}
		if !reflect.DeepEqual(merged.Totals, whole.Totals) || !reflect.DeepEqual(byName(merged), byName(whole)) || !reflect.DeepEqual(merged.Timeline, whole.Timeline) {
			t.Fatalf("merged %+v\nwhole  %+v", merged.Totals, whole.Totals)
		}
	})
}

func TestALateGeneratorIsInvalid(t *testing.T) {
	for lateness, want := range map[time.Duration]bool{90 * time.Millisecond: false, 110 * time.Millisecond: true} {
		r, run := New(schedule.New([]profiles.Stage{{Duration: time.Second, Measure: true}}), 0, 0, 1), result.New()
		r.End(Sample{Series: r.Series(Key{}), End: lateness, Outcome: Outcome{Failed: true}})
		r.Fill(run, time.Second, nil)
		check.Equal(t, fmt.Sprint("late by ", lateness), run.HasWarning(result.WarnFellBehind), want)
	}
}

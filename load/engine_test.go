package load

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/result"
)

type interceptor = func(r *http.Request, n int) (*http.Response, error)

// gets is a profile in which one group, with the given settings, reads ConfigMaps.
func gets(length, group string) string {
	return length + ", objects: [{name: o, resource: cm, count: 5}], clients: [{name: g, " + group + ", requests: [{verb: get, objects: o}]}]"
}

const even = "arrivals: uniform, qps: -1, "

func takes(d time.Duration) interceptor {
	return func(r *http.Request, _ int) (*http.Response, error) {
		pause.For(r.Context(), d)
		return nil, r.Context().Err()
	}
}

func tooMany() *http.Response {
	return answer(429, "Too many requests, please try again later.", "Retry-After", "1")
}

func scenario(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestATotalEndsTheRun(t *testing.T) {
	scenario(t, "closed loop", func(t *testing.T) {
		run := (&fakeServer{intercept: takes(100 * time.Millisecond)}).run(t, gets("duration: 1h", "qps: -1, concurrency: 4, total: 40"))
		check.Equal(t, "attempts", run.Totals.Attempts, 40)
		check.Near(t, "achieved", run.Totals.Achieved(run.MeasuredSeconds), 40)
		check.Equal(t, "status", run.Status, result.Complete)
	})
	scenario(t, "open loop", func(t *testing.T) {
		run := (&fakeServer{}).run(t, gets("duration: 1h", even+"rate: 10, total: 30"))
		check.Equal(t, "attempts", run.Totals.Attempts, 30)
		check.Near(t, "seconds", run.MeasuredSeconds, 3)
	})
	scenario(t, "one that just fills the load does not shorten it", func(t *testing.T) {
		run := (&fakeServer{intercept: takes(time.Millisecond)}).run(t, gets("duration: 4s", even+"rate: 1, total: 4"))
		check.Near(t, "seconds", run.MeasuredSeconds, 4)
		check.Near(t, "the series' seconds", run.StageSeconds(run.Series[0]), 4)
		check.Equal(t, "finished after the load", run.Totals.SucceededLate, 0)
	})
}

func TestAGroupSendsOnlyInItsStages(t *testing.T) {
	scenario(t, "open loop", func(t *testing.T) {
		run := (&fakeServer{}).run(t, gets("stages: [{name: a, duration: 1s}, {name: b, duration: 2s}, {name: c, duration: 4s}]", even+"rate: 10, stages: [b]"))
		check.Equal(t, "series", len(run.Series), 1)
		check.Equal(t, "offered", run.Totals.Offered, 20)
		check.Near(t, "seconds", run.MeasuredSeconds, 7)
	})
}

func TestLatencyRunsFromTheDueTime(t *testing.T) {
	scenario(t, "a slow server does not slow the arrivals", func(t *testing.T) {
		run := (&fakeServer{intercept: takes(200 * time.Millisecond)}).run(t, gets("duration: 2s", even+"rate: 100"))
		check.Equal(t, "attempts", run.Totals.Attempts, 200)
		check.Equal(t, "finished after the load", run.Totals.SucceededLate, 20)
		check.Near(t, "server p50", run.Totals.Latency.Server.P50Ms, 200)
	})
	scenario(t, "a freeze shows in the percentiles", func(t *testing.T) {
		thaw := time.Now().Add(6 * time.Second)
		run := (&fakeServer{intercept: func(r *http.Request, n int) (*http.Response, error) {
			if left := time.Until(thaw); left <= 2*time.Second {
				return takes(left)(r, n)
			}
			return nil, nil
		}}).run(t, gets("duration: 10s", even+"rate: 200"))
		check.Equal(t, "offered", run.Totals.Offered, 2000)
		check.Near(t, "p90", run.Totals.Latency.Total.P90Ms, 1000)
		check.Near(t, "p99", run.Totals.Latency.Total.P99Ms, 1900)
	})
	scenario(t, "requests that are never answered are in the total", func(t *testing.T) {
		run := (&fakeServer{intercept: func(r *http.Request, n int) (*http.Response, error) {
			if n%20 == 0 {
				return takes(time.Hour)(r, n)
			}
			return nil, nil
		}}).run(t, gets("duration: 2s, drain: 3s", even+"rate: 100"))
		check.Equal(t, "timeouts", run.Totals.Rejections[result.CauseClientTimeout], 10)
		check.Equal(t, "timed", run.Totals.Latency.Total.Count, 200)
		check.Near(t, "the first waited until the drain ended", run.Totals.Latency.Total.MaxMs, 5000)
	})
	scenario(t, "two slow requests stay two", func(t *testing.T) {
		run := (&fakeServer{intercept: func(r *http.Request, n int) (*http.Response, error) {
			if n == 100 || n == 200 {
				return takes(time.Second)(r, n)
			}
			return nil, nil
		}}).run(t, gets("duration: 5s", even+"rate: 65"))
		ranks := run.Totals.Latency.Total.Percentiles(323.0/325*100, 324.0/325*100)
		if run.Totals.Latency.Total.Count != 325 || ranks[0] != 0 || ranks[1] < time.Second {
			t.Errorf("of %d, the third and second slowest took %v", run.Totals.Latency.Total.Count, ranks)
		}
	})
	scenario(t, "fast refusals do not improve the total", func(t *testing.T) {
		run := (&fakeServer{intercept: func(r *http.Request, n int) (*http.Response, error) {
			if n%4 != 0 {
				return tooMany(), nil
			}
			return takes(80*time.Millisecond)(r, n)
		}}).run(t, gets("duration: 1s", even+"rate: 100"))
		check.Near(t, "p50", run.Totals.Latency.Total.P50Ms, 80)
		check.Equal(t, "refusals timed", run.Totals.Latency.Rejected.Count, 75)
		check.Equal(t, "codes", run.Causes[0].Codes[429], 75)
	})
}

func TestTokenBucket(t *testing.T) {
	scenario(t, "its wait is throttle, not server", func(t *testing.T) {
		run := new(fakeServer).run(t, gets("duration: 4s", "arrivals: uniform, qps: 5, burst: 10, rate: 10"))
		check.Near(t, "longest throttle", run.Totals.Latency.Throttle.MaxMs, 2100)
		check.Equal(t, "longest on the wire", run.Totals.Latency.Server.MaxMs, 0)
		check.Equal(t, "longest lateness", run.Totals.Latency.Schedule.MaxMs, 0)
		check.Near(t, "achieved", run.Totals.Achieved(run.MeasuredSeconds), 29.0/4)
	})
	scenario(t, "each client has its own", func(t *testing.T) {
		run := new(fakeServer).run(t, gets("duration: 4s", "arrivals: uniform, count: 2, qps: 5, burst: 1, rate: 10"))
		check.Equal(t, "longest throttle", run.Totals.Latency.Throttle.MaxMs, 0)
	})
	scenario(t, "a retry takes a token and honours Retry-After", func(t *testing.T) {
		run := (&fakeServer{intercept: func(_ *http.Request, n int) (*http.Response, error) {
			if n < 2 {
				return tooMany(), nil
			}
			return nil, nil
		}}).run(t, gets("duration: 1s", "arrivals: uniform, qps: 0.25, burst: 1, rate: 1, retries: 2"))
		check.Equal(t, "attempts", run.Totals.Attempts, 3)
		check.Equal(t, "rejections", run.Totals.Rejections[result.CauseMaxInflight], 2)
		check.Equal(t, "succeeded", run.Totals.Succeeded, 1)
		check.Near(t, "backoff", run.Totals.Latency.Backoff.MaxMs, 2000)
		check.Near(t, "the third token comes at 8 s", run.Totals.Latency.Total.MaxMs, 8000)
	})
	scenario(t, "a full queue still leaves the server time to answer", func(t *testing.T) {
		run := (&fakeServer{intercept: takes(20 * time.Millisecond)}).run(t, gets("duration: 4s", "qps: 20, rate: 500, timeout: 500ms"))
		check.Equal(t, "failed", run.Totals.Failed, 0)
		check.Equal(t, "reasons", len(run.Totals.UnsentBy), 1)
	})
	scenario(t, "a backlog that empties in the next stage is not credited to its own", func(t *testing.T) {
		run := new(fakeServer).run(t, gets("stages: [{duration: 2s}, {duration: 5s, scale: 0}]", "arrivals: uniform, qps: 20, burst: 1, rate: 50"))
		check.Equal(t, "after the stage", run.Series[0].SucceededAfterStage, 60)
		check.Equal(t, "after measured time", run.Series[0].SucceededLate, 0)
	})
	scenario(t, "a request that gets none in time is unsent, and leaves it for the next", func(t *testing.T) {
		run := new(fakeServer).run(t, gets("duration: 10s", "arrivals: uniform, qps: 1, burst: 1, rate: 10, timeout: 1950ms"))
		check.Equal(t, "succeeded", run.Totals.Succeeded, 12)
		check.Equal(t, "unsent", run.Totals.UnsentBy[result.UnsentThrottle], 88)
		check.Near(t, "p50", run.Totals.Latency.Total.P50Ms, 1950)
		check.Equal(t, "status", run.Status, result.Complete)
	})
}

func TestBacklogIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := new(fakeServer).run(t, gets("duration: 12s, drain: 1s", "arrivals: uniform, qps: 0.001, burst: 1, rate: 1000"))
		check.Equal(t, "waiting", run.Totals.UnsentBy[result.UnsentThrottle], 10_000)
		check.Equal(t, "shed", run.Totals.UnsentBy[result.UnsentBacklog], 1999)
		check.Equal(t, "timed", run.Totals.Latency.Total.Count, 10_000+1)
		check.Equal(t, "warned", run.HasWarning("backlog-shed"), true)
		check.Equal(t, "status", run.Status, result.Complete)
	})
}

func TestClosedLoopFollowsTheStages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := (&fakeServer{intercept: takes(100 * time.Millisecond)}).run(t,
			gets("stages: [{name: a, duration: 1s}, {name: b, duration: 2s, scale: 3}]", "qps: -1, concurrency: 4"))
		check.Equal(t, "4 slots for 1 s", run.Series[0].Offered, 40)
		check.Equal(t, "12 slots for 2 s", run.Series[1].Offered, 240)
	})
}

func TestWarmUpIsNotMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := new(fakeServer).run(t, gets("stages: [{duration: 3s, measure: false}, {duration: 2s}]", even+"rate: 10"))
		check.Equal(t, "offered", run.Totals.Offered, 20)
		check.Equal(t, "measured seconds", run.MeasuredSeconds, 2)
	})
}

func TestLongRunsGetACoarserTimeline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := new(fakeServer).run(t, gets("duration: 1h", even+"rate: 0.01"))
		if n := len(run.Timeline); n > 300 || n < 150 {
			t.Errorf("an hour has %d intervals", n)
		}
	})
}

func TestRunsThatEndEarly(t *testing.T) {
	scenario(t, "interrupted", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 1050*time.Millisecond)
		defer cancel()
		run, err := (&fakeServer{intercept: takes(300 * time.Millisecond)}).runUntil(ctx, t, gets("duration: 1m", even+"rate: 10"))
		check.Equal(t, "error", err, nil)
		check.Equal(t, "status", run.Status, result.Interrupted)
		check.Equal(t, "those in flight finish", run.Totals.Succeeded, 11)
		check.Near(t, "measured seconds", run.MeasuredSeconds, 1.05)
	})
	scenario(t, "a lasting 401 stops it", func(t *testing.T) {
		run, err := (&fakeServer{intercept: func(*http.Request, int) (*http.Response, error) {
			return answer(401, "Unauthorized"), nil
		}}).runUntil(t.Context(), t, gets("stages: [{duration: 1s, scale: 0}, {duration: 1m}]", even+"rate: 10"))
		if err == nil || !run.HasWarning(result.WarnUnauthorized) || run.Status != result.Invalid || run.Totals.Offered != 51 {
			t.Errorf("got %v, %s and %d offered", err, run.Status, run.Totals.Offered)
		}
	})
	scenario(t, "a passing 401 does not", func(t *testing.T) {
		run := (&fakeServer{intercept: func(_ *http.Request, n int) (*http.Response, error) {
			if n%40 != 0 {
				return answer(401, "Unauthorized"), nil
			}
			return nil, nil
		}}).run(t, gets("duration: 20s", even+"rate: 10"))
		check.Equal(t, "status", run.Status, result.Complete)
	})
}

func TestInvalidRuns(t *testing.T) {
	scenario(t, "nothing succeeded", func(t *testing.T) {
		run := (&fakeServer{intercept: func(*http.Request, int) (*http.Response, error) { return tooMany(), nil }}).run(t, gets("duration: 1s", even+"rate: 5"))
		check.Equal(t, "status", run.Status, result.Invalid)
		check.Equal(t, "warned", run.HasWarning(result.WarnNothingSucceeded), true)
	})
}

func TestWritesNeverFailOfOurOwnMaking(t *testing.T) {
	for name, c := range map[string]struct {
		requests        string
		minMade, minCut int64
	}{
		"only deletes":      {"{verb: delete, objects: o}", 950, 0},
		"only creates":      {"{verb: create, objects: o}", 0, 900},
		"contended updates": {"{verb: update, objects: o}, {verb: patch, objects: o}, {verb: apply, objects: o}", 0, 0},
	} {
		scenario(t, name, func(t *testing.T) {
			server := &fakeServer{intercept: takes(20 * time.Millisecond)}
			run := server.run(t, "duration: 5s, objects: [{name: o, resource: leases, count: 3, pool: 100}], clients: [{name: g, "+
				even+"rate: 200, requests: ["+c.requests+"]}]")
			check.Equal(t, "succeeded", run.Totals.Succeeded, 1000)
			check.Equal(t, "warned of waiting", run.HasWarning("too-few-objects"), name == "contended updates")
			if server.peak > 110 {
				t.Errorf("the server held %d objects at once", server.peak)
			}
			if len(run.Pools) > 0 && (run.Pools[0].Created < c.minMade || run.Pools[0].Deleted < c.minCut) {
				t.Errorf("upkeep: %+v", run.Pools[0])
			}
		})
	}
}

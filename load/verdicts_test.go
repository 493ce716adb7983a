package load

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
)

// freezes makes the server answer nothing between two times, counted from the first call.
func freezes(from, to time.Duration) interceptor {
	start := sync.OnceValue(time.Now)
	return func(r *http.Request, n int) (*http.Response, error) {
		if now := time.Since(start()); now >= from && now < to {
			return takes(to-now)(r, n)
		}
		return takes(10*time.Millisecond)(r, n)
	}
}

func TestASuccessIsAWholeResponseOfTheRightKind(t *testing.T) {
	for name, response := range map[string]func() *http.Response{
		"a login page":       func() *http.Response { return answer(200, "<html>Sign in</html>", "Content-Type", "text/html") },
		"one labelled JSON":  func() *http.Response { return answer(200, "<html>Sign in</html>") },
		"a gateway's own":    func() *http.Response { return answer(200, `{"message":"sign in"}`) },
		"nothing":            func() *http.Response { return answer(204, "") },
		"another kind":       func() *http.Response { return answer(200, `{"kind":"Secret"}`) },
		"a failure in a 200": func() *http.Response { return answer(200, `{"kind":"Status","status":"Failure"}`) },
		"half an object":     func() *http.Response { return answer(200, `{"kind":"ConfigMap","data":{"a":"`) },
	} {
		scenario(t, name, func(t *testing.T) {
			server := &fakeServer{intercept: func(*http.Request, int) (*http.Response, error) { return response(), nil }}
			run := server.run(t, `duration: 1s, objects: [{name: o, resource: cm}], clients: [{name: g, `+even+
				`rate: 100, requests: [{verb: get, objects: o}, {verb: list, objects: o}, {verb: patch, objects: o}, {verb: delete, objects: o}]}]`)
			check.Equal(t, "rejections", run.Totals.Rejections[result.CauseBadResponse], 100)
			check.Equal(t, "status", run.Status, result.Invalid)
		})
	}
}

func TestAClosedLoopShowsAFreeze(t *testing.T) {
	const stages = "drain: 1s, stages: [{duration: 1s, measure: false}, {duration: 5s}]"
	scenario(t, "that began just before the stage", func(t *testing.T) {
		run := (&fakeServer{warmUp: true, intercept: freezes(950*time.Millisecond, 5*time.Second)}).run(t, gets(stages, "qps: -1, concurrency: 4"))
		check.Near(t, "max", run.Totals.Latency.Total.MaxMs, 4050)
		check.Equal(t, "warned", run.HasWarning("stall"), true)
	})
	scenario(t, "that lasts throughout", func(t *testing.T) {
		session := (&fakeServer{warmUp: true, intercept: freezes(950*time.Millisecond, time.Hour)}).session(t, gets(stages, "qps: -1, concurrency: 4"))
		defer session.Abandon()
		run, err := session.Run(t.Context(), Observer{})
		check.Must(t, err)
		check.Equal(t, "failed", run.Totals.Failed, 4)
		check.Equal(t, "cause", run.Totals.Rejections[result.CauseClientTimeout], 4)
		check.Equal(t, "status", run.Status, result.Invalid)
	})
	scenario(t, "and no stall where there is none", func(t *testing.T) {
		run := (&fakeServer{warmUp: true, intercept: takes(600 * time.Millisecond)}).run(t, gets(stages, "qps: -1, concurrency: 4"))
		check.Equal(t, "warned", run.HasWarning("stall"), false)
	})
}

func TestTotalsAreTimedByThemselves(t *testing.T) {
	scenario(t, "a backlog is not achieved load", func(t *testing.T) {
		server := &fakeServer{intercept: func(r *http.Request, n int) (*http.Response, error) {
			return takes(time.Duration(n+1)*9*time.Millisecond)(r, n) // one answer every 10 ms
		}}
		run := server.run(t, gets("duration: 10s", even+"rate: 1000, total: 150"))
		check.Near(t, "seconds", run.MeasuredSeconds, 0.15)
		check.Near(t, "achieved", run.Totals.Achieved(run.MeasuredSeconds), 100)
	})
	const twenty = "duration: 6s, objects: [{name: o, resource: cm}], clients: [{name: g, " + even + "rate: 20, total: 20, requests: [{verb: get, objects: o}]}, "
	scenario(t, "informers do not keep the load going", func(t *testing.T) {
		check.Near(t, "seconds", new(fakeServer).run(t, twenty+"{name: i, informers: o}]").MeasuredSeconds, 1)
	})
	scenario(t, "nor does another group dilute the rate", func(t *testing.T) {
		run := new(fakeServer).run(t, twenty+"{name: other, rate: 1, requests: [{verb: get, objects: o}]}]")
		check.Near(t, "the run's seconds", run.MeasuredSeconds, 6)
		check.Near(t, "the group's", run.StageSeconds(run.Series[0]), 1)
	})
}

func TestThePeakCountsAGroupOnlyInItsStages(t *testing.T) {
	plan := new(fakeServer).plan(t, `stages: [{name: a, duration: 1s}, {name: b, duration: 1s, scale: 10}], objects: [{name: o, resource: cm}], clients: [
  {name: x, qps: -1, rate: 100, stages: [a], requests: [{verb: get, objects: o}]}, {name: y, qps: -1, rate: 1, stages: [b], requests: [{verb: get, objects: o}]}]`, Options{})
	check.Equal(t, "peak", plan.PeakRate, 100)
}

func TestAWatchListThatTheServerEndsSaysSo(t *testing.T) {
	scenario(t, "before its bookmark", func(t *testing.T) {
		server := &fakeServer{intercept: func(*http.Request, int) (*http.Response, error) {
			return answer(200, `{"type":"ADDED","object":{"metadata":{"resourceVersion":"1"}}}`+"\n"), nil
		}}
		run := server.run(t, "duration: 1s, objects: [{name: o, resource: cm}], clients: [{name: g, "+even+"rate: 5, requests: [{verb: list, objects: o, read: watch-list}]}]")
		check.Equal(t, "rejections", run.Totals.Rejections[result.CauseWatchEnded], 5)
	})
}

func TestAThresholdStopsALoadThatHurts(t *testing.T) {
	refusing := func(_ *http.Request, n int) (*http.Response, error) {
		if n >= 200 {
			return nil, errors.New("connection refused")
		}
		return nil, nil
	}
	for name, c := range map[string]struct {
		limit     string
		intercept interceptor
		by        float64 // seconds; 0 is never
	}{
		"requests that are still open count": {"p99: 1s", freezes(2*time.Second, time.Hour), 3.3},
		"failures":                           {"failed: 5%", refusing, 2.7}, // by when the 50 that the run may lose are lost
		"refusals under a limit on latency":  {"p99: 1s", refusing, 2.3},
		"rejections":                         {"rejected: 0%", refusing, 2.2},
		"a short freeze breaks a max":        {"max: 100ms", freezes(2*time.Second, 2130*time.Millisecond), 2.3},
		"but not a p99":                      {"p99: 100ms", freezes(2*time.Second, 2130*time.Millisecond), 0},
		"another group's trouble":            {"p99: 1s, verb: list", freezes(2*time.Second, 6*time.Second), 0},
	} {
		scenario(t, name, func(t *testing.T) {
			run := (&fakeServer{intercept: c.intercept}).run(t, gets("duration: 10s, thresholds: [{abort: true, "+c.limit+"}]", even+"rate: 100"))
			check.Equal(t, "status", run.Status, result.Complete)
			if c.by == 0 {
				check.Equal(t, "aborted", run.Aborted, nil)
			} else if a := run.Aborted; a == nil || a.AtSeconds < 2 || run.MeasuredSeconds > c.by || !strings.HasPrefix(c.limit, a.Metric) {
				t.Errorf("after %v s: %+v", run.MeasuredSeconds, a)
			}
		})
	}
}

func TestABrakeTellsAHiccupFromTrouble(t *testing.T) {
	const warmUp = "drain: 1s, stages: [{duration: 6s, measure: false}, {duration: 5s}]"
	for name, c := range map[string]struct {
		stages, pace, limit string
		intercept           interceptor
		by                  float64 // seconds; 0 is never
	}{
		"a short stall at the start":       {"duration: 15s", even + "rate: 200", "250ms", freezes(100*time.Millisecond, 450*time.Millisecond), 0},
		"one in a warm-up":                 {warmUp, even + "rate: 100", "1s", freezes(time.Second, 3*time.Second), 0},
		"a server that dies in a warm-up":  {warmUp, even + "rate: 100", "1s", freezes(100*time.Millisecond, time.Hour), 5.3},
		"one that dies in a long run":      {"drain: 1s, duration: 10m", even + "rate: 20", "1s", freezes(time.Second, time.Hour), 6.3},
		"a closed loop that stalls":        {"drain: 1s, duration: 6s", "qps: -1, concurrency: 4", "1s", freezes(time.Second, 6*time.Second), 2.3},
		"one whose stall it can make good": {"drain: 1s, duration: 20s", "qps: -1, concurrency: 4", "1s", freezes(time.Second, 2100*time.Millisecond), 0},
	} {
		scenario(t, name, func(t *testing.T) {
			session := (&fakeServer{warmUp: true, intercept: c.intercept}).session(t, gets(c.stages+", thresholds: [{abort: true, p99: "+c.limit+"}]", c.pace))
			defer session.Abandon()
			run, err := session.Run(t.Context(), Observer{})
			check.Must(t, err)
			if a := run.Aborted; (a == nil) != (c.by == 0) || a != nil && a.AtSeconds > c.by {
				t.Errorf("got %+v", a)
			}
		})
	}
}

func TestAPathOfTheAPIMustGiveAnObject(t *testing.T) {
	for path, succeeded := range map[string]int64{"/api/v1/namespaces/a/configmaps?limit=1": 0, "/version": 5} {
		scenario(t, path, func(t *testing.T) {
			server := &fakeServer{intercept: func(*http.Request, int) (*http.Response, error) { return answer(200, `{"message":"sign in"}`), nil }}
			run := server.run(t, "duration: 1s, clients: [{name: g, "+even+"rate: 5, requests: [{verb: get, path: '"+path+"'}]}]")
			check.Equal(t, "succeeded", run.Totals.Succeeded, succeeded)
		})
	}
}

func TestVerifyTellsOfWritesThatTheServerIgnores(t *testing.T) {
	for _, ignored := range []bool{true, false} {
		scenario(t, fmt.Sprint(ignored), func(t *testing.T) {
			server := &fakeServer{intercept: func(*http.Request, int) (*http.Response, error) {
				if ignored {
					return answer(200, `{"kind":"ConfigMap","metadata":{"resourceVersion":"2"}}`), nil
				}
				return nil, nil
			}}
			run := server.run(t, "verify: true, duration: 1s, objects: [{name: o, resource: cm}], clients: [{name: g, "+even+"rate: 5, requests: [{verb: patch, objects: o}]}]")
			check.Equal(t, "warned", run.HasWarning(result.WarnWritesIgnored), ignored)
		})
	}
}

func TestTheTimelineTellsGroupsApart(t *testing.T) {
	scenario(t, "two groups", func(t *testing.T) {
		server := &fakeServer{intercept: func(r *http.Request, n int) (*http.Response, error) {
			if strings.HasSuffix(r.UserAgent(), "(slow)") {
				return takes(50*time.Millisecond)(r, n)
			}
			return takes(5*time.Millisecond)(r, n)
		}}
		run := server.run(t, "duration: 2s, objects: [{name: o, resource: cm}], clients: [{name: slow, "+even+
			"rate: 4, requests: [{verb: get, objects: o}]}, {name: quick, "+even+"rate: 10, requests: [{verb: get, objects: o}]}]")
		check.Equal(t, "the second second", fmt.Sprint(run.Timeline[1].Groups), "[{quick 10 5} {slow 4 50}]")
	})
}

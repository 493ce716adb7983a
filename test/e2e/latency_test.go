//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
)

// slackMs is how late a valid run may send a request, which also bounds the error of a wait.
const slackMs = 100

// gets is a spec with one group, "readers", that gets one object.
func gets(duration, group string) string {
	return fmt.Sprintf(`
  objects: [{name: set, resource: configmaps}]
  duration: %s
  clients:
    - {name: readers, %s, requests: [{verb: get, objects: set, read: cached}]}`, duration, group)
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func TestASlowServerDoesNotSlowArrivals(t *testing.T) {
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		audit := c.Audit(t)
		slow := &faults.Rule{Group: "readers", Fault: faults.Delay(200 * time.Millisecond)}
		r := run(t, faults.Proxy(t, c.Endpoint, slow), gets("2s", "rate: 100, STEADY"))
		flawless(t, r)
		equal(t, "attempts", r.Totals.Attempts, 200)
		equal(t, "requests in the audit log", len(sentBy("readers", audit())), 200)
		arrivals := slow.Arrivals()
		if len(arrivals) != 200 {
			t.Fatalf("%d requests arrived, want 200", len(arrivals))
		}
		between(t, "ms from the first to the last", ms(arrivals[199].Time.Sub(arrivals[0].Time)), 1990-2*slackMs, 1990+2*slackMs)
		between(t, "server p50", r.Totals.Latency.Server.P50Ms, 200, 200+slackMs)
	})
}

func TestAFreezeShowsInThePercentiles(t *testing.T) {
	c := newest(t)
	// Admin is exempt from flow control, which could refuse some of 400 requests at once.
	p := start(t, c.Endpoint, gets("10s", "rate: 200, STEADY"), "--context", cluster.Admin)
	p.AwaitLoad()
	time.Sleep(3 * time.Second)
	frozen, err := c.Freeze(2 * time.Second)
	must(t, err)
	r := p.Exits(0).Result().Runs[0]
	flawless(t, r)
	equal(t, "offered", r.Totals.Offered, 2000)

	// The kth slowest request fell due 5k ms into the freeze, and waited for the
	// rest of it: the p90 is the 201st and the p99 the 21st. Then it waited its
	// turn among 400, at up to 1.5 ms each.
	const catchUpMs, stepsMs = 600, 20
	total := r.Totals.Latency.Total
	t.Logf("frozen for %v: p90 %v ms, p99 %v ms", frozen, total.P90Ms, total.P99Ms)
	between(t, "p90", total.P90Ms, ms(frozen)-1000-stepsMs, ms(frozen)-1000+catchUpMs)
	between(t, "p99", total.P99Ms, ms(frozen)-100-stepsMs, ms(frozen)-100+catchUpMs)
	between(t, "p50", total.P50Ms, 0, slackMs)
}

func TestTheClientsLimitIsNotTheServersLatency(t *testing.T) {
	r := run(t, newest(t).Endpoint, gets("4s", "rate: 10, arrivals: uniform, qps: 5, burst: 10"))
	flawless(t, r)
	equal(t, "offered", r.Totals.Offered, 40)
	// The 40th is due at 3.9 s, and its token comes at (40 - 10) / 5 = 6 s.
	l := r.Totals.Latency
	between(t, "longest throttle", l.Throttle.MaxMs, 2100-slackMs, 2100+slackMs)
	between(t, "longest total", l.Total.MaxMs, 2100-slackMs, 2100+3*slackMs)
	between(t, "longest time on the wire", l.Server.MaxMs, 0, 3*slackMs)
}

func TestEachRetryIsAnAttemptAndTakesAToken(t *testing.T) {
	refusing := &faults.Rule{Group: "readers", Fault: faults.Script(faults.TooManyRequests, faults.TooManyRequests)}
	r := run(t, faults.Proxy(t, newest(t).Endpoint, refusing), gets("1s", "rate: 1, arrivals: uniform, qps: 0.5, burst: 1, retries: 5"))
	s := r.Totals
	equal(t, "offered, succeeded, failed, attempts", [4]int{s.Offered, s.Succeeded, s.Failed, s.Attempts}, [4]int{1, 1, 0, 3})
	equalCounts(t, "rejections", s.Rejections, map[string]int{"max-inflight": 2})

	// A token comes every 2 s. Each retry waits 1 s for Retry-After and 1 s more for its token.
	arrivals := refusing.Arrivals()
	equal(t, "arrivals", len(arrivals), 3)
	for i := 1; i < len(arrivals); i++ {
		between(t, "ms between attempts", ms(arrivals[i].Time.Sub(arrivals[i-1].Time)), 2000-2*slackMs, 2000+2*slackMs)
	}
	between(t, "backoff", s.Latency.Backoff.MaxMs, 1995, 2000+2*slackMs)
	between(t, "throttle", s.Latency.Throttle.MaxMs, 2000-4*slackMs, 2000+slackMs)
	between(t, "total", s.Latency.Total.MaxMs, 3995, 4000+3*slackMs)
}

func TestUnansweredRequestsFailAPercentile(t *testing.T) {
	for name, limits := range map[string]struct{ timeout, drain string }{
		"ended by their timeout": {"2s", "10s"},
		"ended by the drain":     {"60s", "2s"},
	} {
		t.Run(name, func(t *testing.T) {
			deaf := &faults.Rule{Group: "readers", Fault: faults.When(func(n int) bool { return n%20 == 0 }, faults.Hang)}
			result := start(t, faults.Proxy(t, newest(t).Endpoint, deaf), gets("1s", "rate: 200, STEADY, timeout: "+limits.timeout)+`
  drain: `+limits.drain+`
  thresholds: [{p99: 1s}, {p90: 1s}, {failed: 5%}]`).Exits(3).Result()
			s := result.Runs[0].Totals
			equal(t, "succeeded, failed, samples", [3]int{s.Succeeded, s.Failed, s.Latency.Total.Count}, [3]int{190, 10, 200})
			equalCounts(t, "rejections", s.Rejections, map[string]int{"client-timeout": 10})
			if checks := result.Thresholds; len(checks) != 3 || checks[0].Passed || !checks[1].Passed {
				t.Errorf("want the p99 to fail and the p90 to pass: %+v", checks)
			}
		})
	}
}

func TestTwoSlowRequestsStayTwo(t *testing.T) {
	slow := &faults.Rule{Group: "readers", Fault: faults.When(func(n int) bool { return n == 50 || n == 100 }, faults.Delay(2*time.Second))}
	r := run(t, faults.Proxy(t, newest(t).Endpoint, slow), gets("2500ms", "rate: 130, STEADY"))
	flawless(t, r)
	values, err := hdr.Decode([]byte(r.Totals.Latency.Total.HDR))
	must(t, err)
	var overASecond int64
	for _, bucket := range values.Distribution() {
		if bucket.From >= time.Second.Microseconds() {
			overASecond += bucket.Count
		}
	}
	equal(t, "samples", values.TotalCount(), 325)
	equal(t, "samples over a second", overASecond, 2)
}

func TestAThresholdWithoutSamplesFails(t *testing.T) {
	// The one request of the run is refused, which leaves the latency no sample.
	refusing := &faults.Rule{Group: "readers", Fault: faults.TooManyRequests}
	e := faults.Proxy(t, newest(t).Endpoint, refusing)
	spec := gets("1s", "rate: 1, STEADY")
	start(t, e, spec+"\n  thresholds: [{p99: 10s}]").Exits(3)
	equal(t, "status when nothing succeeded", start(t, e, spec).Exits(4).Result().Runs[0].Status, "invalid")
}

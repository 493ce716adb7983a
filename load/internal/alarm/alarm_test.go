package alarm

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/cputime"
)

// Sleeps end on time and by their context all at once, so a wake-up that is lost hangs the test, and one that reaches the
// wrong sleeper makes it return early.
func testWait(t *testing.T, wait func(context.Context, time.Duration)) {
	var group sync.WaitGroup
	for seed := range uint64(50) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			soon := func() time.Duration { return time.Duration(random.IntN(2_000_000)) }
			for range 40 {
				ctx, cancel := context.WithTimeout(t.Context(), soon())
				wait(ctx, soon())
				cancel()

				began, d := time.Now(), soon()
				if wait(t.Context(), d); time.Since(began) < d {
					t.Errorf("a wait of %v ended after %v", d, time.Since(began))
				}
			}
		})
	}
	group.Wait()
}

func TestWait(t *testing.T)          { testWait(t, wait) }
func TestWaitOnRuntime(t *testing.T) { testWait(t, waitOnRuntime) }

func TestALongSleepDoesNotHoldUpShortOnes(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	long := make(chan bool)
	go func() { long <- Sleep(ctx, time.Now().AddDate(1000, 0, 0)) }()
	for range 20 {
		until := time.Now().Add(time.Millisecond)
		if !Sleep(ctx, until) || time.Now().Before(until) {
			t.Error("a sleep ended early")
		}
	}
	if cancel(); <-long {
		t.Error("a cancelled sleep reported that its time had come")
	}
}

func TestATimeThatHasPassed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if !Sleep(ctx, time.Time{}) {
		t.Error("got false with a live context")
	}
	if cancel(); Sleep(ctx, time.Time{}) {
		t.Error("got true with an ended context, so a pacer that is behind would not stop")
	}
}

// BenchmarkPace wakes 2,000 times a second. Read its lateness and CPU, and ignore its ns/op.
func BenchmarkPace(b *testing.B) {
	run := func(name string, sleep func(context.Context, time.Time)) {
		b.Run(name, func(b *testing.B) {
			var late []time.Duration
			before, _ := cputime.Used()
			for due := time.Now(); b.Loop(); {
				due = due.Add(500 * time.Microsecond)
				sleep(b.Context(), due)
				late = append(late, time.Since(due))
			}
			if after, ok := cputime.Used(); ok {
				b.ReportMetric(float64(after-before)/float64(len(late)), "cpu-ns/op")
			}
			slices.Sort(late)
			b.ReportMetric(float64(late[len(late)/2]), "p50-late-ns")
			b.ReportMetric(float64(late[len(late)*99/100]), "p99-late-ns")
			b.ReportAllocs()
		})
	}
	run("alarm", func(ctx context.Context, until time.Time) { Sleep(ctx, until) })
	run("time.Sleep", func(_ context.Context, until time.Time) { time.Sleep(time.Until(until)) })
}

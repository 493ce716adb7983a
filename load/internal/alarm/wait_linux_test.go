package alarm

import (
	"context"
	"runtime"
	"testing"
	"time"
)

func TestTheTimerfdIsUsed(t *testing.T) {
	Sleep(t.Context(), time.Now().Add(20*time.Millisecond))
	c := processClock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken || len(c.sleepers) > 0 {
		t.Errorf("broken is %v, with %d sleepers left", c.broken, len(c.sleepers))
	}
}

// addSleeper returns once the new sleeper is waiting.
func addSleeper(ctx context.Context, c *clock, d time.Duration) <-chan struct{} {
	count := func() int {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.sleepers)
	}
	before, done := count(), make(chan struct{})
	go func() {
		defer close(done)
		c.wait(ctx, d)
	}()
	for count() == before {
		runtime.Gosched()
	}
	return done
}

func TestTheWatchIsPassedOn(t *testing.T) {
	c := newClock()
	defer c.timer.Close()
	var leave []func()
	for range 4 {
		ctx, cancel := context.WithCancel(t.Context())
		done := addSleeper(ctx, c, time.Hour)
		leave = append(leave, func() { cancel(); <-done })
	}
	for _, i := range []int{0, 3, 1, 2} { // the first is the watcher
		leave[i]()
	}
}

func TestATimerfdThatFails(t *testing.T) {
	c := newClock()
	defer c.timer.Close()
	watcher, follower := addSleeper(t.Context(), c, time.Hour), addSleeper(t.Context(), c, time.Hour)
	c.mu.Lock()
	c.fd = -1
	c.mu.Unlock()
	c.wait(t.Context(), time.Minute) // all three return at once, so that Sleep waits again
	<-watcher
	<-follower
	testWait(t, c.wait)
}

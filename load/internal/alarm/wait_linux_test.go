package alarm

import (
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

func TestATimerfdThatFails(t *testing.T) {
	c := &clock{start: time.Now(), fd: -1}
	c.wait(t.Context(), time.Hour) // returns at once, so that Sleep waits again
	testWait(t, c.wait)
}

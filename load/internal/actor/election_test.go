package actor

import (
	"testing"
	"time"
)

func TestTheFailoversPartsAddUp(t *testing.T) {
	for name, c := range map[string]struct{ moments, want [4]time.Duration }{
		"reached before the expiry": {[4]time.Duration{14, 2, 17, 18}, [4]time.Duration{14, 0, 3, 1}},
		"a hang beyond the expiry":  {[4]time.Duration{14, 20, 21, 21}, [4]time.Duration{14, 6, 1, 0}},
		"run out before the stop":   {[4]time.Duration{-3, 1, 2, 4}, [4]time.Duration{0, 1, 1, 2}},
		"taken over early":          {[4]time.Duration{14, 1, 13, 13}, [4]time.Duration{13, 0, 0, 0}},
	} {
		stop := time.Now()
		f := failover{stop, stop.Add(c.moments[0]), stop.Add(c.moments[1]), stop.Add(c.moments[2]), stop.Add(c.moments[3])}
		var got [4]time.Duration
		if got[0], got[1], got[2], got[3] = f.parts(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

package schedule

import (
	"testing"
	"time"
)

func TestTurnsStopTheClock(t *testing.T) {
	turns := Turns{Length: 5, Rest: 6, Load: 15}
	for offset, wall := range map[time.Duration]time.Duration{-2: -2, 0: 0, 4: 4, 5: 11, 10: 22, 14: 26, 15: 27, 40: 52} {
		if turns.Wall(offset) != wall || turns.Offset(wall) != offset || (Turns{}).Wall(offset) != offset {
			t.Errorf("%d is at %d, and %d reads %d", offset, turns.Wall(offset), wall, turns.Offset(wall))
		}
	}
	if got := turns.Offset(8); got != 5 {
		t.Errorf("in a rest the clock reads %d", got)
	}
}

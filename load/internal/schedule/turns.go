package schedule

import "time"

// Turns stops a run's clock for a Rest after each Length of load, so that another run can send meanwhile.
// The zero value never stops it.
type Turns struct {
	Length, Rest time.Duration
	// Load is the length of all the stages. No rest follows the last of it.
	Load time.Duration
}

// Wall returns how long after the start the run's clock shows an offset. Where it stood still, that is when it went on.
func (t Turns) Wall(offset time.Duration) time.Duration {
	if t.Length == 0 {
		return offset
	}
	return offset + max(min(offset, t.Load-1), 0)/t.Length*t.Rest
}

// Offset returns what the run's clock shows so long after the start.
func (t Turns) Offset(wall time.Duration) time.Duration {
	if t.Length == 0 || wall < 0 {
		return wall
	}
	if end := t.Wall(t.Load); wall >= end {
		return t.Load + wall - end
	}
	round := t.Length + t.Rest
	return wall/round*t.Length + min(wall%round, t.Length)
}

// Stretch returns the stages with their rests in them, for whatever follows them by the wall clock.
func (t Turns) Stretch(stages Schedule) Schedule {
	out := make(Schedule, len(stages))
	for i, s := range stages {
		s.Start, s.Duration = t.Wall(s.Start), t.Wall(s.End())-t.Wall(s.Start)
		out[i] = s
	}
	return out
}

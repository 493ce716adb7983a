// Package schedule places a profile's stages on a run's clock. It is pure arithmetic.
package schedule

import (
	"math"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/profiles"
)

// Stage is a profile's stage, placed on the run's clock. Its level, the factor on every
// rate and concurrency, moves in a straight line from one value to another.
type Stage struct {
	profiles.Stage
	Start    time.Duration
	from, to float64
}

// End is the time at which the next stage starts.
func (s Stage) End() time.Duration { return s.Start + s.Duration }

// Area is the level's integral: the stage's requests at a rate of one a second.
func (s Stage) Area() float64 { return (s.from + s.to) / 2 * s.Duration.Seconds() }

// Reach returns how far into the stage the level's integral comes to area.
func (s Stage) Reach(area float64) time.Duration {
	if area <= 0 {
		return 0
	}
	slope := (s.to - s.from) / s.Duration.Seconds()
	// This form of the quadratic's root also holds when the slope is zero.
	seconds := 2 * area / (s.from + math.Sqrt(max(s.from*s.from+2*slope*area, 0)))
	return min(time.Duration(math.Round(seconds*float64(time.Second))), s.Duration-1)
}

// Schedule is a run's stages, end to end.
type Schedule []Stage

// New places the stages.
func New(stages []profiles.Stage) Schedule {
	var out Schedule
	var start time.Duration
	for _, stage := range stages {
		s := Stage{Stage: stage, Start: start, from: stage.Scale, to: stage.Scale}
		if stage.RampTo != nil {
			s.to = *stage.RampTo
		}
		out = append(out, s)
		start += stage.Duration
	}
	return out
}

// Only silences the stages that are not named, unless none is.
func (s Schedule) Only(names []string) Schedule {
	out := slices.Clone(s)
	for i := range out {
		if len(names) > 0 && !slices.Contains(names, out[i].Name) {
			out[i].from, out[i].to = 0, 0
		}
	}
	return out
}

// Duration is the length of all the stages.
func (s Schedule) Duration() time.Duration { return s[len(s)-1].End() }

// Area is the sum of the stages'.
func (s Schedule) Area() float64 {
	var sum float64
	for _, stage := range s {
		sum += stage.Area()
	}
	return sum
}

// AreaUntil is the part of Area that lies before t.
func (s Schedule) AreaUntil(t time.Duration) (sum float64) {
	for _, stage := range s {
		spent := min(max(t-stage.Start, 0), stage.Duration)
		sum += (stage.from + (stage.to-stage.from)*float64(spent)/float64(2*stage.Duration)) * spent.Seconds()
	}
	return sum
}

// At returns the stage that holds t, and false once the last has ended.
func (s Schedule) At(t time.Duration) (int, bool) {
	for i := range s {
		if t < s[i].End() {
			return i, true
		}
	}
	return len(s) - 1, false
}

// Measuring reports whether t is in a measured stage.
func (s Schedule) Measuring(t time.Duration) bool {
	i, ok := s.At(t)
	return ok && t >= 0 && s[i].Measure
}

// NextAtLevel returns the first time from t on at which the level is at least
// want, and its stage. A closed loop's slot works only at such times.
func (s Schedule) NextAtLevel(t time.Duration, want float64) (time.Duration, int, bool) {
	for i, stage := range s {
		if t >= stage.End() {
			continue
		}
		t = max(t, stage.Start)
		rise := stage.to - stage.from
		if stage.from+rise*float64(t-stage.Start)/float64(stage.Duration) >= want {
			return t, i, true
		}
		if rise > 0 && stage.to > want {
			crossing := stage.Start + time.Duration((want-stage.from)/rise*float64(stage.Duration))
			return max(t, crossing), i, true
		}
	}
	return 0, 0, false
}

// Peak is the highest level that any stage reaches.
func (s Schedule) Peak() (level float64) {
	for _, stage := range s {
		level = max(level, stage.from, stage.to)
	}
	return level
}

// Slots is a closed loop's requests in flight at a level.
func Slots(group profiles.Group, level float64) int {
	return int(math.Round(float64(group.Concurrency) * level))
}

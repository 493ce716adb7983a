package load

import (
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
)

// maxIntervals bounds a timeline: a longer run gets longer intervals.
const maxIntervals = 300

// timeline divides a run into intervals. Only the newest holds a live
// histogram; the others are kept compressed. The recorder's lock guards it.
type timeline struct {
	step time.Duration
	all  []*Interval

	current  int
	latency  result.Accumulator
	encoding sync.WaitGroup
}

func newTimeline(longest time.Duration) *timeline {
	seconds := (longest + maxIntervals*time.Second - 1) / (maxIntervals * time.Second)
	return &timeline{step: max(seconds, 1) * time.Second}
}

// index puts whatever comes after the planned end, as when this process was stopped, in a last interval.
func (t *timeline) index(at time.Duration) int { return int(min(max(at/t.step, 0), maxIntervals)) }

func (t *timeline) at(at time.Duration) *Interval {
	i := t.index(at)
	for len(t.all) <= i {
		t.all = append(t.all, &Interval{
			StartSeconds: (time.Duration(len(t.all)) * t.step).Seconds(), Seconds: t.step.Seconds(), Rejections: Rejections{},
		})
	}
	return t.all[i]
}

// record adds a latency to the interval of now, or to a later one if that is already closed.
func (t *timeline) record(now, latency time.Duration) {
	if i := t.index(now); i > t.current {
		t.closeCurrent()
		t.current = i
	}
	t.latency.Record(latency)
}

// closeCurrent compresses on the side: that takes a millisecond, and the recorder is locked.
func (t *timeline) closeCurrent() {
	closed, interval := t.latency, t.at(time.Duration(t.current)*t.step)
	t.latency = result.Accumulator{}
	t.encoding.Go(func() { interval.Latency = closed.Histogram() })
}

// intervals returns the timeline of a run that lasted elapsed.
func (t *timeline) intervals(elapsed time.Duration) []Interval {
	t.closeCurrent()
	t.encoding.Wait()
	t.at(elapsed - 1)
	out := make([]Interval, len(t.all))
	for i, interval := range t.all {
		out[i] = *interval
	}
	if last := &out[len(out)-1]; elapsed.Seconds() > last.StartSeconds {
		last.Seconds = elapsed.Seconds() - last.StartSeconds
	}
	return out
}

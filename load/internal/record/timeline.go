package record

import (
	"time"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

// maxIntervals bounds a timeline: a longer run gets longer intervals.
const maxIntervals = 300

// Step returns the length of the intervals of a run that may last so long.
func Step(longest time.Duration) time.Duration {
	return max((longest+maxIntervals*time.Second-1)/(maxIntervals*time.Second), 1) * time.Second
}

// timeline divides a run into intervals. The recorder's lock guards it.
type timeline struct {
	step time.Duration
	all  []*interval
	// compressed is how many of them Compress has dealt with.
	compressed int
	// byGroup says that the intervals tell the groups apart.
	byGroup bool
}

type interval struct {
	result.Interval
	latency result.Accumulator
}

// maxGroups is how many groups a chart or a terminal can tell apart.
const maxGroups = 12

func newTimeline(longest time.Duration, groups int) timeline {
	return timeline{step: Step(longest), byGroup: groups > 1 && groups <= maxGroups}
}

// at puts whatever comes after the planned end, as when this process was stopped, in a last interval.
func (t *timeline) at(moment time.Duration) *interval {
	i := int(min(max(moment/t.step, 0), maxIntervals))
	for len(t.all) <= i {
		t.all = append(t.all, &interval{Interval: result.Interval{
			StartSeconds: (time.Duration(len(t.all)) * t.step).Seconds(), Seconds: t.step.Seconds(), Rejections: result.Rejections{},
		}})
	}
	return t.all[i]
}

func (t *timeline) add(s *Sample) {
	t.at(s.Due).Offered++
	in := t.at(s.End)
	switch {
	case s.Unsent != "":
		in.Unsent++
	case s.Failed:
		in.Failed++
	default:
		in.Succeeded++
		if t.byGroup {
			in.AddGroup(result.GroupInterval{Clients: s.Clients, Succeeded: 1, MeanMs: s.Total().Seconds() * 1000})
		}
	}
	if s.Timed() {
		in.latency.Record(s.Total())
	}
}

// Compress encodes the histogram of an interval that is over, so that memory does not follow the run's
// length. Call it a few times a second. Encoding takes a millisecond, so the recorder is not locked meanwhile.
func (r *Recorder) Compress() {
	r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	t := &r.timeline
	if t.compressed >= len(t.all)-1 {
		return
	}
	in := t.all[t.compressed]
	t.compressed++
	samples := in.latency
	in.latency = result.Accumulator{}
	r.mu.Unlock()
	encoded := samples.Histogram()
	r.mu.Lock()
	in.latency.AddHistogram(encoded)
}

// intervals returns the timeline of a run that lasted elapsed.
func (t *timeline) intervals(elapsed time.Duration) []result.Interval {
	if elapsed <= 0 {
		return []result.Interval{}
	}
	t.at(elapsed - 1)
	out := fold.Map(t.all, func(in *interval) result.Interval {
		in.Latency = in.latency.Histogram()
		return in.Interval
	})
	if last := &out[len(out)-1]; elapsed.Seconds() > last.StartSeconds {
		last.Seconds = elapsed.Seconds() - last.StartSeconds
	}
	return out
}

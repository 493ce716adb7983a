// Package record adds up a run's requests. It takes plain samples, and knows nothing of how they were made.
package record

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// batch is how many samples a buffer takes before they are added up under the recorder's one lock.
	batch = 64
	// maxFlows bounds what a server can make us remember by varying a header.
	maxFlows = 1000
)

// Key names a series. Stage counts from 0.
type Key struct {
	Stage            int
	Clients, Objects string
	Verb             profiles.Verb
}

// Series is where the samples of one Key go.
type Series struct {
	Key
	tally
}

// Recorder collects everything that a run measures about its requests. It is safe for concurrent
// use. A request locks only one of several buffers, so that many cores do not wait for each other.
type Recorder struct {
	stages  schedule.Schedule
	buffers []buffer

	mu        sync.Mutex
	series    map[Key]*Series
	endpoints []tally
	timeline  timeline
	lastEnd   time.Duration // of any measured request
	// lateness is the schedule part of every measured request, whatever its end.
	lateness result.Accumulator
	flows    map[[3]string]*result.FlowStats
	causes   map[result.Cause]*result.CauseDetail
	// warnings counts Warning headers, of which the first is kept.
	warnings     int64
	firstWarning string

	// These serve Progress, and cover unmeasured stages too.
	rejections result.Rejections
	window     window
	groups     map[string]*window
}

// window is the requests that have ended since the last Progress.
type window struct {
	latency   result.Accumulator
	succeeded int64
	// failed counts from the start.
	failed int64
}

func (w *window) add(s *Sample) {
	if s.Succeeded() {
		w.succeeded++
	} else {
		w.failed++
	}
	if s.Timed() {
		w.latency.Record(s.Total())
	}
}

// take returns the figures, and begins the next window.
func (w *window) take(length time.Duration) (rate float64, p99 time.Duration) {
	rate, p99 = float64(w.succeeded)/length.Seconds(), w.latency.Percentile(99)
	*w = window{failed: w.failed}
	return rate, p99
}

type buffer struct {
	mu       sync.Mutex
	attempts []Attempt
	samples  []Sample
	_        [64]byte // keeps two buffers out of one cache line
}

// New takes the number of replicas that the run was given, which may be zero, and that of its groups.
func New(stages schedule.Schedule, drain time.Duration, endpoints, groups int) *Recorder {
	return &Recorder{
		stages: stages, buffers: make([]buffer, 2*runtime.GOMAXPROCS(0)), timeline: newTimeline(stages.Duration()+drain, groups),
		series: map[Key]*Series{}, endpoints: make([]tally, endpoints),
		flows: map[[3]string]*result.FlowStats{}, causes: map[result.Cause]*result.CauseDetail{}, rejections: result.Rejections{},
		groups: map[string]*window{},
	}
}

// Series returns nil for a stage that is not measured.
func (r *Recorder) Series(key Key) *Series {
	if !r.stages[key.Stage].Measure {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.series[key] == nil {
		r.series[key] = &Series{Key: key}
	}
	return r.series[key]
}

// Attempt records one HTTP request.
func (r *Recorder) Attempt(a Attempt) {
	b := r.lockBuffer()
	defer b.mu.Unlock()
	b.attempts = append(b.attempts, a)
}

// End records the end of a request.
func (r *Recorder) End(s Sample) {
	b := r.lockBuffer()
	defer b.mu.Unlock()
	b.samples = append(b.samples, s)
}

// lockBuffer returns one that has room.
func (r *Recorder) lockBuffer() *buffer {
	b := &r.buffers[rand.IntN(len(r.buffers))]
	b.mu.Lock()
	if len(b.attempts)+len(b.samples) >= batch {
		r.empty(b)
	}
	return b
}

// empty needs b.mu.
func (r *Recorder) empty(b *buffer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range b.attempts {
		r.addAttempt(&b.attempts[i])
	}
	for i := range b.samples {
		r.addSample(&b.samples[i])
	}
	b.attempts, b.samples = b.attempts[:0], b.samples[:0]
}

func (r *Recorder) flush() {
	for i := range r.buffers {
		b := &r.buffers[i]
		b.mu.Lock()
		r.empty(b)
		b.mu.Unlock()
	}
}

// WatchFailed records the cause of a watch's failure.
func (r *Recorder) WatchFailed(f *client.Failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rejections[f.Cause]++
	r.noteCause(f)
}

func (r *Recorder) addAttempt(a *Attempt) {
	if a.Failure != nil {
		r.rejections[a.Failure.Cause]++
	}
	if a.Series == nil {
		return
	}
	a.Series.addAttempt(a)
	if len(r.endpoints) > 0 {
		r.endpoints[a.Endpoint].addAttempt(a)
	}
	if a.Warning != "" {
		if r.warnings++; r.warnings == 1 {
			r.firstWarning = credentials.Sample(a.Warning)
		}
	}
	r.noteFlow(a)
	if a.Failure != nil {
		r.timeline.at(a.End).Rejections[a.Failure.Cause]++
		r.noteCause(a.Failure)
	}
}

func (r *Recorder) noteFlow(a *Attempt) {
	key := [3]string{a.Series.Clients, a.FlowSchema, a.PriorityLevel}
	flow := r.flows[key]
	if flow == nil {
		if a.FlowSchema == "" || a.PriorityLevel == "" || len(r.flows) >= maxFlows {
			return
		}
		flow = &result.FlowStats{Clients: key[0], FlowSchema: key[1], PriorityLevel: key[2]}
		r.flows[key] = flow
	}
	flow.Attempts++
	if a.Failure != nil && a.Failure.Cause == result.CauseAPF {
		flow.Rejected++
	}
}

func (r *Recorder) noteCause(f *client.Failure) {
	detail := r.causes[f.Cause]
	if detail == nil {
		detail = &result.CauseDetail{Cause: f.Cause, Codes: map[int]int64{}}
		r.causes[f.Cause] = detail
	}
	detail.Codes[f.Code]++
	// After a few hundred alike, a different message is not worth looking for.
	if len(detail.Samples) < result.MaxSamples && detail.Codes[f.Code] < 300 {
		if sample := credentials.Sample(f.Message); !slices.Contains(detail.Samples, sample) {
			detail.Samples = append(detail.Samples, sample)
		}
	}
}

func (r *Recorder) addSample(s *Sample) {
	r.window.add(s)
	if r.timeline.byGroup {
		if r.groups[s.Clients] == nil {
			r.groups[s.Clients] = new(window)
		}
		r.groups[s.Clients].add(s)
	}
	if s.Series == nil {
		return
	}
	r.lastEnd = max(r.lastEnd, s.End)
	r.lateness.Record(s.lateness())
	r.timeline.add(s)
	s.Series.addSample(s)
	if len(r.endpoints) > 0 {
		r.endpoints[s.Endpoint].addSample(s)
	}
}

// Progress fills in the part of p that covers the window since the last call.
func (r *Recorder) Progress(p *result.Progress, length time.Duration) {
	r.flush()
	r.mu.Lock()
	defer r.mu.Unlock()
	p.Rate, p.P99 = r.window.take(length)
	p.Rejections = maps.Clone(r.rejections)
	for _, name := range slices.Sorted(maps.Keys(r.groups)) {
		g := result.GroupProgress{Clients: name, Failed: r.groups[name].failed}
		g.Rate, g.P99 = r.groups[name].take(length)
		p.Groups = append(p.Groups, g)
	}
}

// Fill moves the figures into run, once every request has ended. loaded is how long load was offered.
func (r *Recorder) Fill(run *result.Run, loaded time.Duration, endpoints []string) {
	r.flush()
	var total tally
	for _, s := range r.series {
		total.add(&s.tally)
		run.Series = append(run.Series, result.Series{
			Stage: r.stages[s.Stage].Name, Clients: s.Clients, Verb: s.Verb, Class: s.Verb.Class(), Objects: s.Objects, Stats: s.stats(),
		})
	}
	run.Totals, run.Timeline = total.stats(), r.timeline.intervals(max(loaded, r.lastEnd))
	for i, url := range endpoints {
		run.Endpoints = append(run.Endpoints, result.Endpoint{URL: url, Stats: r.endpoints[i].stats()})
	}
	for _, cause := range slices.Sorted(maps.Keys(r.causes)) {
		run.Causes = append(run.Causes, *r.causes[cause])
	}
	for _, flow := range r.flows {
		run.FlowControl = append(run.FlowControl, *flow)
	}
	slices.SortFunc(run.FlowControl, func(a, b result.FlowStats) int {
		return cmp.Or(cmp.Compare(a.Clients, b.Clients), cmp.Compare(b.Attempts, a.Attempts), cmp.Compare(a.FlowSchema, b.FlowSchema))
	})
	if r.warnings > 0 {
		run.Warn("server-warning", "%d responses carried a warning, the first: %s", r.warnings, r.firstWarning)
	}
	if late := max(r.lateness.Percentile(99), total.latency[partSchedule].Percentile(99)); late > result.MaxLateness {
		run.Warn(result.WarnFellBehind, "the generator fell behind: its own lateness has a p99 of %s, over %s; lower the load or give it more CPU",
			(late + time.Millisecond - 1).Truncate(time.Millisecond), result.MaxLateness) // up, so that it never reads as the limit
	}
}

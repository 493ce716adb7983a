package load

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	maxSampleLength = 400
	// maxFlows bounds what a server can make us remember by varying a header.
	maxFlows = 1000
)

// series collects the requests of one Series. The recorder's lock guards it.
type series struct {
	Series
	stageEnd time.Duration
	latency  [partCount]result.Accumulator
}

type seriesKey struct {
	stage            int
	clients, objects string
	verb             profiles.Verb
}

type flowKey struct{ clients, schema, level string }

// recorder collects everything that a run measures about its requests.
type recorder struct {
	stages   schedule
	secrets  secrets
	observer Observer

	mu       sync.Mutex
	start    time.Time
	lastEnd  time.Duration // of any measured call
	series   []*series
	byKey    map[seriesKey]*series
	timeline *timeline
	// lateness is the schedule part of every measured request, whatever its end.
	lateness result.Accumulator
	flows    map[flowKey]*FlowStats
	causes   map[Cause]*CauseDetail
	// serverWarnings counts Warning headers, of which the first is kept.
	serverWarnings int64
	serverWarning  string

	// These serve Progress, and cover unmeasured stages too.
	rejections      Rejections
	window          result.Accumulator
	windowSucceeded int64
}

func newRecorder(stages schedule, drain time.Duration, hidden secrets) *recorder {
	return &recorder{
		stages: stages, secrets: hidden, timeline: newTimeline(stages.duration() + drain),
		byKey: map[seriesKey]*series{}, flows: map[flowKey]*FlowStats{}, causes: map[Cause]*CauseDetail{}, rejections: Rejections{},
	}
}

func (r *recorder) begin(start time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.start = start
}

// seriesFor returns a request's series in each stage in which its group sends any.
func (r *recorder) seriesFor(g profiles.Group, request profiles.Request) []*series {
	byStage := make([]*series, len(r.stages))
	for i, stage := range r.stages {
		if len(g.Stages) == 0 || slices.Contains(g.Stages, stage.Name) {
			byStage[i] = r.seriesIn(i, g.Name, request.Verb, request.Objects)
		}
	}
	return byStage
}

// seriesIn returns nil for a stage that is not measured.
func (r *recorder) seriesIn(index int, clients string, verb profiles.Verb, objects string) *series {
	stage, key := r.stages[index], seriesKey{index, clients, objects, verb}
	if !stage.Measure {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byKey[key] == nil {
		r.byKey[key] = &series{stageEnd: stage.end(), Series: Series{
			Stage: stage.Name, Clients: clients, Verb: verb, Class: verb.Class(), Objects: objects,
			Stats: Stats{Rejections: Rejections{}, UnsentBy: map[string]int64{}},
		}}
		r.series = append(r.series, r.byKey[key])
	}
	return r.byKey[key]
}

// attempt records one HTTP request. s is nil in an unmeasured stage.
func (r *recorder) attempt(s *series, got reply) {
	f := got.failure
	if s != nil && r.observer.Attempted != nil {
		var cause Cause
		if f != nil {
			cause = f.cause
		}
		r.observer.Attempted(s.Clients, s.Verb, cause)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if f != nil {
		r.rejections[f.cause]++
	}
	if s == nil {
		return
	}
	s.Attempts++
	s.Bytes += got.bytes
	r.noteHeaders(s.Clients, got.header, f)
	if f != nil {
		s.Rejections[f.cause]++
		r.timeline.at(time.Since(r.start)).Rejections[f.cause]++
		r.noteCause(f)
	}
}

func (r *recorder) watchFailure(f *failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rejections[f.cause]++
	r.noteCause(f)
}

func (r *recorder) noteHeaders(clients string, header http.Header, f *failure) {
	if warnings := header["Warning"]; len(warnings) > 0 {
		if r.serverWarnings == 0 {
			r.serverWarning = r.sample(warnings[0])
		}
		r.serverWarnings++
	}
	schemas, levels := header[flowSchemaHeader], header[priorityLevelHeader]
	if len(schemas) == 0 || len(levels) == 0 {
		return
	}
	key := flowKey{clients, schemas[0], levels[0]}
	flow := r.flows[key]
	if flow == nil {
		if len(r.flows) >= maxFlows {
			return
		}
		flow = &FlowStats{Clients: clients, FlowSchema: key.schema, PriorityLevel: key.level}
		r.flows[key] = flow
	}
	flow.Attempts++
	if f != nil && f.cause == CauseAPF {
		flow.Rejected++
	}
}

func (r *recorder) noteCause(f *failure) {
	detail := r.causes[f.cause]
	if detail == nil {
		detail = &CauseDetail{Cause: f.cause, Codes: map[int]int64{}}
		r.causes[f.cause] = detail
	}
	detail.Codes[f.code]++
	// After a few hundred alike, a different message is not worth looking for.
	if len(detail.Samples) < result.MaxSamples && detail.Codes[f.code] < 300 {
		if sample := r.sample(f.message); !slices.Contains(detail.Samples, sample) {
			detail.Samples = append(detail.Samples, sample)
		}
	}
}

func (r *recorder) sample(message string) string {
	message = r.secrets.hide(message[:min(len(message), 20*maxSampleLength)])
	if len(message) > maxSampleLength {
		message = message[:maxSampleLength] + "..."
	}
	return strings.Clone(strings.ToValidUTF8(message, string(utf8.RuneError)))
}

// finish records the end of a call.
func (r *recorder) finish(c *call, out outcome, end time.Time) {
	total := end.Sub(c.due)
	schedule := total - c.throttle - c.backoff - c.pool - c.server
	success := out == outcome{}
	r.tell(c, out, total)

	r.mu.Lock()
	defer r.mu.Unlock()
	if success {
		r.windowSucceeded++
	}
	if success || out.timedOut {
		r.window.Record(total)
	}
	s := c.series
	if s == nil {
		return
	}
	now := r.count(c, out, end)
	r.lateness.Record(schedule)
	if !success && !out.timedOut {
		s.latency[partRejected].Record(total)
		return
	}
	r.timeline.record(now, total)
	for part, d := range [...]time.Duration{
		partTotal: total, partSchedule: schedule, partThrottle: c.throttle,
		partBackoff: c.backoff, partPool: c.pool, partServer: c.server,
	} {
		s.latency[part].Record(d)
	}
}

// shed records a call that found its group's backlog full.
func (r *recorder) shed(c *call, now time.Time) {
	if c.series == nil {
		return
	}
	out := outcome{unsent: result.UnsentBacklog}
	r.tell(c, out, 0)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count(c, out, now)
	r.lateness.Record(now.Sub(c.due))
}

func (r *recorder) tell(c *call, out outcome, total time.Duration) {
	if c.series == nil || r.observer.Ended == nil {
		return
	}
	ended := Ended{
		Clients: c.series.Clients, Verb: c.series.Verb, Outcome: "succeeded",
		Timed: out == outcome{} || out.timedOut, Total: total, Throttle: c.throttle, Server: c.server,
	}
	if out.unsent != "" {
		ended.Outcome = "unsent"
	} else if out.failed {
		ended.Outcome = "failed"
	}
	r.observer.Ended(ended)
}

// count books a measured call under exactly one of the three ends, and returns when that was.
func (r *recorder) count(c *call, out outcome, end time.Time) time.Duration {
	s, now := c.series, end.Sub(r.start)
	r.lastEnd = max(r.lastEnd, now)
	s.Offered++
	r.timeline.at(c.due.Sub(r.start)).Offered++
	interval := r.timeline.at(now)
	switch {
	case out.unsent != "":
		s.Unsent++
		s.UnsentBy[out.unsent]++
		interval.Unsent++
	case out.failed:
		s.Failed++
		interval.Failed++
	default:
		s.Succeeded++
		interval.Succeeded++
		interrupted := c.group.engine.interrupted.Err() != nil
		if interrupted || !r.stages.measuring(now) {
			s.SucceededLate++
		}
		if interrupted || now >= s.stageEnd {
			s.SucceededAfterStage++
		}
	}
	return now
}

// glance fills in the part of a Progress that covers the window since the last one.
func (r *recorder) glance(p *Progress, window time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.Rate, p.P99 = float64(r.windowSucceeded)/window.Seconds(), r.window.Percentile(99)
	p.Rejections = maps.Clone(r.rejections)
	r.windowSucceeded = 0
	r.window = result.Accumulator{}
}

// fill moves the figures into run, once every call has ended.
func (r *recorder) fill(run *Run, elapsed time.Duration) {
	var parts []Stats
	for _, s := range r.series {
		for part, into := range [...]*Histogram{&s.Latency.Total, &s.Latency.Schedule, &s.Latency.Throttle, &s.Latency.Backoff, &s.Latency.Pool, &s.Latency.Server, &s.Latency.Rejected} {
			*into = s.latency[part].Histogram()
		}
		run.Series = append(run.Series, s.Series)
		parts = append(parts, s.Stats)
	}
	run.Totals = MergeStats(parts...)
	run.Timeline = r.timeline.intervals(elapsed)
	for _, cause := range slices.Sorted(maps.Keys(r.causes)) {
		run.Causes = append(run.Causes, *r.causes[cause])
	}
	for _, flow := range r.flows {
		run.FlowControl = append(run.FlowControl, *flow)
	}
	slices.SortFunc(run.FlowControl, func(a, b FlowStats) int {
		return cmp.Or(cmp.Compare(a.Clients, b.Clients), cmp.Compare(b.Attempts, a.Attempts), cmp.Compare(a.FlowSchema, b.FlowSchema))
	})
}

const (
	partTotal = iota
	partSchedule
	partThrottle
	partBackoff
	partPool
	partServer
	partRejected
	partCount
)

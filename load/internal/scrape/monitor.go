package scrape

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// scrapeTimeout bounds a scrape, which waits in the user's own priority level.
	scrapeTimeout = 10 * time.Second
	// A run gets about usualSamples, but no closer than usualInterval, unless it asks. It never gets more than maxSamples.
	usualInterval            = 2 * time.Second
	usualSamples, maxSamples = 150, 10_000
)

// Options say what is read.
type Options struct {
	// Metrics turns the scrapes on. Interval is the time between them, or zero for the usual one.
	Metrics  bool
	Interval time.Duration
	// ProfileDir is a folder for pprof profiles, whose names start with ProfilePrefix. Empty takes none.
	ProfileDir, ProfilePrefix string
	// Sampled is told of each scrape of a measured stage, and with EveryStage of the others too.
	Sampled    func(stage string, sample result.ServerSample)
	EveryStage bool
}

// monitor follows one server through one run.
type monitor struct {
	// endpoint names the replica, if the run was given any.
	endpoint string
	client   *kube.Client
	stages   schedule.Schedule
	options  Options
	profiler profiler

	start time.Time
	stop  context.CancelFunc
	// drained ends the sampling, which goes on after the last stage: a server with a backlog peaks then.
	drained context.CancelFunc
	running sync.WaitGroup

	// One goroutine at a time uses the fields below. first and last are the
	// readings at the start of the stage under way, and most recently within it.
	stage       int
	first, last reading
	samples     []result.ServerSample
	restarted   bool
	done        []result.ServerStage
	late        []string
	failure     error
}

// reading is a scrape, or a nil one if it failed, and its times. due is when it should have been taken.
type reading struct {
	scrape
	due, sent, answered time.Time
}

// slow reports whether the reading took so long that it cannot be placed in a window of time.
func (r reading) slow(window time.Duration) bool {
	return r.answered.Sub(r.due) > max(window/2, time.Second/2)
}

func newMonitor(client *kube.Client, stages schedule.Schedule, options Options) *monitor {
	length := stages.Duration()
	options.Interval = max(cmp.Or(options.Interval, max(usualInterval, length/usualSamples)), length/maxSamples)
	return &monitor{client: client, stages: stages, options: options, profiler: profiler{client: client, dir: options.ProfileDir, prefix: options.ProfilePrefix}}
}

func (m *monitor) open(ctx context.Context) {
	if m.stages[0].Measure {
		m.first = m.read(ctx, time.Now(), true)
		m.first.due = m.first.answered // the load waits for it, so it cannot be late
	}
}

func (m *monitor) begin(ctx context.Context, start time.Time) {
	loading, stop := context.WithCancel(ctx)
	sampling, drained := context.WithCancel(loading)
	m.start, m.stop, m.drained = start, stop, drained
	m.running.Go(func() { m.follow(ctx, loading, sampling) })
	if m.profiler.dir != "" {
		m.running.Go(func() { m.profiler.cpu(ctx, loading, start, m.stages) })
		m.running.Go(func() { m.profiler.heap(ctx, loading, start, m.stages) })
	}
}

// follow leaves the stage in which the load ends for finish to close, after the drain.
func (m *monitor) follow(ctx, loading, sampling context.Context) {
	for i, stage := range m.stages {
		if i > 0 {
			edge := m.start.Add(stage.Start)
			if !pause.Until(loading, edge) {
				return
			}
			var now reading
			if stage.Measure || m.stages[i-1].Measure {
				now = m.read(ctx, edge, true)
			}
			m.closeStage(now)
			m.stage, m.first = i, now
		}
		m.last, m.samples, m.restarted = reading{}, nil, false
		if !stage.Measure && !m.options.EveryStage {
			continue
		}
		m.note(m.first)
		end := m.start.Add(stage.End())
		within, cancel := context.WithDeadline(loading, end)
		// A sample just before the stage's end would say no more than the one at its end.
		for next := m.start.Add(stage.Start + m.options.Interval); end.Sub(next) >= m.options.Interval/2 && pause.Until(within, next); {
			m.note(m.read(within, next, false))
			next = next.Add((time.Since(next)/m.options.Interval + 1) * m.options.Interval)
		}
		cancel()
	}
	for m.stages[m.stage].Measure && pause.Until(sampling, m.afterEnd()) {
		m.note(m.read(sampling, time.Now(), false))
	}
}

// afterEnd is when the next sample of the drain is due.
func (m *monitor) afterEnd() time.Time {
	end := m.start.Add(m.stages.Duration())
	return end.Add((max(time.Since(end), 0)/m.options.Interval + 1) * m.options.Interval)
}

func (m *monitor) finish(ctx context.Context, early bool) {
	if early {
		m.stop()
	}
	m.drained()
	m.running.Wait()
	m.stop()
	ctx, cancel := pause.Outlasting(ctx, kube.Grace)
	defer cancel()
	if m.stages[m.stage].Measure && m.first.scrape != nil {
		m.closeStage(m.read(ctx, time.Now(), true))
	}
}

func (m *monitor) note(now reading) {
	if now.scrape == nil {
		return
	}
	m.restarted = m.restarted || m.last.scrape != nil && !now.follows(m.last.scrape)
	sample := sampleOf(now, m.last, m.start)
	m.last, m.samples = now, append(m.samples, sample)
	if m.options.Sampled != nil {
		m.options.Sampled(m.stages[m.stage].Name, sample)
	}
}

func (m *monitor) closeStage(end reading) {
	stage := m.stages[m.stage]
	if !stage.Measure || m.first.scrape == nil || end.scrape == nil {
		return
	}
	m.note(end)
	if m.stage < len(m.stages)-1 { // the seats in use are the next stage's by now
		m.samples[len(m.samples)-1].Levels = nil
	}
	// A late start leaves out the very time in which the server was in trouble. A late end spoils only the CPU time.
	if m.first.slow(stage.Duration) {
		m.late = append(m.late, strconv.Quote(stage.Name))
		return
	}
	figures := result.ServerStage{Stage: stage.Name, Seconds: end.answered.Sub(m.first.answered).Seconds(), Restarted: true}
	if !m.restarted {
		figures = serverStage(stage.Name, figures.Seconds, m.first.scrape, end.scrape)
		figures.Samples = m.samples
		if m.stage < len(m.stages)-1 && end.slow(stage.Duration) {
			figures.CPUSeconds = nil // much of it is the next stage's
		}
	}
	figures.Endpoint = m.endpoint
	for _, sample := range figures.Samples {
		if peak := figures.PeakMemoryBytes; sample.MemoryBytes != nil && (peak == nil || *sample.MemoryBytes > *peak) {
			figures.PeakMemoryBytes = sample.MemoryBytes
		}
	}
	m.done = append(m.done, figures)
}

// read tries once: a later reading would put one stage's work in another.
func (m *monitor) read(ctx context.Context, due time.Time, atEdge bool) reading {
	r := reading{due: due, sent: time.Now()}
	if !m.options.Metrics || apierrors.IsForbidden(m.failure) {
		return r
	}
	bounded, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	var err error
	r.scrape, err = fetch(bounded, m.client.Request(http.MethodGet, "/metrics").SetHeader("Accept", "text/plain;version=0.0.4"), func(body io.Reader) (scrape, error) {
		r.answered = time.Now()
		s, err := readScrape(body, atEdge)
		if err != nil {
			err = fmt.Errorf("the page cannot be read: %w", err)
		}
		return s, err
	})
	if ctx.Err() == nil {
		m.failure = cmp.Or(m.failure, err)
	}
	return r
}

func fetch[T any](ctx context.Context, request *rest.Request, read func(io.Reader) (T, error)) (none T, err error) {
	var body io.ReadCloser
	err = kube.RetryWhile(ctx, utilnet.IsHTTP2ConnectionLost, func(context.Context) (err error) {
		body, err = kube.Stream(ctx, request) // the body outlives the try's own context
		return err
	})
	if err != nil {
		return none, err
	}
	defer body.Close()
	return read(body)
}

func (m *monitor) fill(run *result.Run) {
	server := "the server"
	if m.endpoint != "" {
		server = m.endpoint
	}
	run.Server = append(run.Server, m.done...)
	var restarted []string
	for _, stage := range m.done {
		if stage.Restarted {
			restarted = append(restarted, strconv.Quote(stage.Stage))
		}
	}
	if len(restarted) > 0 {
		run.Warn("server-changed", "%s restarted, or another replica answered, during stage %s, which so has no server figures; "+
			"behind a load balancer, name the replicas with --endpoint", server, strings.Join(restarted, ", "))
	}
	if len(m.late) > 0 {
		run.Warn("late-server-metrics", "%s answered the scrape at the start of stage %s only when most of it was over, so there are no server figures for it",
			server, strings.Join(m.late, ", "))
	}
	switch {
	case apierrors.IsForbidden(m.failure):
		run.Warn("no-server-metrics", "you may not get /metrics, so the diagnosis cannot see queues, webhooks or storage; "+
			"ask for the ClusterRole system:monitoring, or pass --scrape=false")
	case m.failure != nil:
		run.Warn("no-server-metrics", "a scrape of /metrics failed, so the figures of %s are missing for a stage, or may miss its peak: %s",
			server, credentials.Sample(m.failure.Error()))
	}
	if err := m.profiler.failed.Load(); err != nil {
		run.Warn("no-pprof", "not every profile of %s was saved: %s", server, credentials.Sample((*err).Error()))
	}
}

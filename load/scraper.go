package load

import (
	"context"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/cputime"
)

// scrapePatience bounds a scrape, which waits in the user's own priority level.
const scrapePatience = 10 * time.Second

// witness gathers what the server and the operating system say of a run. It never fails one.
type witness struct {
	admin   *admin
	stages  schedule
	options Options

	// edges[i] is the scrape at the start of stage i, and the last is the one after
	// the drain. One goroutine at a time writes them and scrapeFailure.
	edges         []edge
	scrapeFailure *failure
	profiler      profiler
	generator     *GeneratorStats

	start   time.Time // zero until begin
	stop    context.CancelFunc
	running sync.WaitGroup
}

type edge struct {
	at     time.Time
	scrape scrape // nil if none was taken
}

func (s *Session) newWitness() *witness {
	p := s.plan
	options := p.options
	if s.part.guest { // one reading of the server is enough
		options.NoScrape, options.ProfileDir = true, ""
	}
	return &witness{
		admin: s.admin, stages: p.stages, options: options, edges: make([]edge, len(p.stages)+1),
		profiler: profiler{admin: s.admin, dir: options.ProfileDir, runID: s.id},
	}
}

// begin is called as timing begins, after the scrape of edge 0.
func (w *witness) begin(ctx context.Context) {
	w.start = time.Now()
	loading, stop := context.WithCancel(ctx)
	w.stop = stop
	w.running.Go(func() {
		for i := 1; i < len(w.stages) && sleep(loading, time.Until(w.start.Add(w.stages[i].start))); i++ {
			w.scrape(ctx, i)
		}
	})
	w.running.Go(func() { w.timeGenerator(loading) })
	if w.profiler.dir != "" {
		w.running.Go(func() { w.profiler.cpu(ctx, loading, w.start, w.stages) })
		w.running.Go(func() { w.profiler.heap(ctx, loading, w.start, w.stages) })
	}
}

// finish closes the stage in which the load ended.
func (w *witness) finish(ctx context.Context, end ending) {
	if end.cause != nil || end.loaded < w.stages.duration() {
		w.stop()
	}
	w.running.Wait()
	w.stop()
	ctx, cancel := withGrace(ctx)
	defer cancel()
	last, _ := w.stages.at(end.loaded)
	if w.edges[last].scrape != nil && w.edges[last+1].scrape == nil {
		w.scrape(ctx, last+1)
	}
}

func (w *witness) timeGenerator(ctx context.Context) {
	before, known := cputime.Used()
	sleep(ctx, time.Until(w.start.Add(w.stages.duration())))
	if after, _ := cputime.Used(); known {
		w.generator = &GeneratorStats{
			CPUSeconds: (after - before).Seconds(), Seconds: time.Since(w.start).Seconds(),
			CPUs: runtime.GOMAXPROCS(0), Shared: w.options.SharedProcess,
		}
	}
}

// scrape reads the metrics at edge i, if a measured stage is on either side of it. It
// tries once: a later reading would put one stage's work in another.
func (w *witness) scrape(ctx context.Context, i int) {
	needed := i > 0 && w.stages[i-1].Measure || i < len(w.stages) && w.stages[i].Measure
	if !needed || w.options.NoScrape || w.scrapeFailure != nil && w.scrapeFailure.cause == CauseForbidden {
		return
	}
	patient, cancel := context.WithTimeout(ctx, scrapePatience)
	defer cancel()
	var read edge
	got := w.admin.conn.exchange(patient,
		request{method: http.MethodGet, path: "/metrics", header: newHeader(w.admin.agent, "text/plain;version=0.0.4", "", true)},
		func(body io.Reader, _ bool) (err error) {
			read.at = time.Now()
			if read.scrape, err = readScrape(body, w.admin.secrets); err != nil {
				defer cancel() // the rest of the page may have no end
				w.noteFailure(ctx, &failure{cause: CauseOther, message: "the page cannot be read: " + err.Error()})
			}
			return err
		})
	if got.failure != nil {
		w.noteFailure(ctx, got.failure)
		return
	}
	w.edges[i] = read
}

func (w *witness) noteFailure(ctx context.Context, f *failure) {
	if w.scrapeFailure == nil && ctx.Err() == nil {
		w.scrapeFailure = f
	}
}

func (w *witness) fill(run *Run, r *recorder) {
	run.Server, run.Generator = []ServerStage{}, w.generator
	var restarted []string
	for i, stage := range w.stages {
		before, after := w.edges[i], w.edges[i+1]
		if !stage.Measure || before.scrape == nil || after.scrape == nil {
			continue
		}
		figures := serverStage(stage.Name, after.at.Sub(before.at).Seconds(), before.scrape, after.scrape)
		run.Server = append(run.Server, figures)
		if figures.Restarted {
			restarted = append(restarted, strconv.Quote(stage.Name))
		}
	}
	if len(restarted) > 0 {
		run.Warn("server-changed", "the server restarted, or another replica answered, during stage %s, which so has no server figures; "+
			"behind a load balancer, point --server at one replica", strings.Join(restarted, ", "))
	}
	switch f := w.scrapeFailure; {
	case f == nil:
	case f.cause == CauseForbidden:
		run.Warn("no-server-metrics", "you may not get /metrics, so the diagnosis cannot see queues, webhooks or storage; "+
			"ask for the ClusterRole system:monitoring, or pass --scrape=false")
	default:
		run.Warn("no-server-metrics", "a scrape of /metrics failed, so the stages beside it have no server figures: %s", r.sample(f.Error()))
	}
	if err := w.profiler.failed.Load(); err != nil {
		run.Warn("no-pprof", "not every profile of the server was saved: %s", r.sample((*err).Error()))
	}
}

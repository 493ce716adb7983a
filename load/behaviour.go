package load

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// These bound what a behaviour, or a server through it, can make a run remember.
const maxEvents, maxManagers = 1000, 20

// behaviour is the running form of an actor.Behaviour, and its actor.Figures.
type behaviour struct {
	actor.Behaviour
	group *group
	env   actor.Env

	mu       sync.Mutex
	stats    BehaviourStats
	timings  map[string]*result.Accumulator
	events   []Event
	warnings []Warning
}

func (s *Session) newBehaviour(g *group, wg *watchGroup, spec actor.Behaviour) *behaviour {
	e := g.engine
	b := &behaviour{
		Behaviour: spec, group: g, timings: map[string]*result.Accumulator{},
		stats: MergeBehaviours(BehaviourStats{Clients: g.Name, Kind: spec.Kind})[0],
	}
	b.env = actor.Env{
		Size: g.Count, Clients: map[int]actor.Client{},
		Sets: map[string]*actor.Set{}, Setup: rest.CopyConfig(s.plan.config), Seed: s.plan.seed(spec.Kind + "/" + g.Name),
		NodeName:  func(n int) string { return nodeName(s.id, s.plan.groupIndex(g.Name), n) },
		Measuring: e.measuring, Figures: b,
		ChangeOf: func(obj metav1.Object) actor.Change {
			stamp := parseStamp(obj.GetAnnotations()[stampAnnotation])
			ours := e.clock.made(stamp)
			return actor.Change{ID: stamp.id, Sent: e.clock.origin.Add(stamp.sent), Measured: stamp.measured && ours, Elsewhere: stamp.measured && !ours}
		},
	}
	b.env.Setup.UserAgent, b.env.Setup.QPS, b.env.Setup.WarningHandler = s.admin.agent, -1, rest.NoWarnings{}
	for _, set := range s.sets {
		b.env.Sets[set.Name] = set.forActors(g.Group)
	}
	for n, c := range g.clients {
		if c == nil {
			continue
		}
		b.env.Clients[n] = meter{
			group: g, client: c, watches: wg, gzip: s.plan.wantsGzip(g.Group),
			agent: userAgent(s.plan.options.Version, g.Name), setupAgent: s.admin.agent, flying: new(sync.RWMutex),
		}
	}
	return b
}

func nodeName(runID string, group, n int) string {
	return "cpload-" + runID + "-g" + strconv.Itoa(group) + "-node-" + strconv.Itoa(n)
}

func (s *objectSet) forActors(group profiles.Group) *actor.Set {
	kind := s.resource.gvk()
	return &actor.Set{
		Resource: kind.GroupVersion().WithResource(s.resource.Name), Kind: kind, Protobuf: usesProtobuf(group, s), Count: s.Count,
		Object:   func(n int) (string, string) { return s.namespace(object{n: n}), s.name(object{n: n}) },
		Manifest: func(n int) []byte { return s.manifest(object{n: n}).json() },
		Number: func(name string) (int, bool) {
			o, ours := s.parseName(name)
			return o.n, ours && !o.pooled
		},
		Select: func(selection profiles.Selection, n int) (string, metav1.ListOptions) {
			query := s.selectors(selection.LabelSelector, selection.FieldSelector)
			return s.scopeNamespace(selection.Scope, uint64(n)),
				metav1.ListOptions{LabelSelector: query.Get("labelSelector"), FieldSelector: query.Get("fieldSelector")}
		},
	}
}

// run lasts as long as the load.
func (b *behaviour) run() {
	e := b.group.engine
	// What client-go would log is in the figures. An end by deadline would look like the server's fault.
	ctx, stop := context.WithCancel(logr.NewContext(e.interrupted, logr.Discard()))
	defer stop()
	defer time.AfterFunc(time.Until(e.start.Add(e.stages.duration())), stop).Stop()
	b.env.Start = e.start
	if err := b.Run(ctx, &b.env); err != nil && ctx.Err() == nil {
		e.abort(fmt.Errorf("%w: the %s of clients %q: %s", errStopped, b.Kind, b.group.Name, e.recorder.secrets.hide(err.Error())))
	}
}

func (b *behaviour) Count(name string, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stats.Counts[name] += n
}

func (b *behaviour) Peak(name string, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stats.Peaks[name] = max(b.stats.Peaks[name], n)
}

func (b *behaviour) Time(name string, d time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timings[name] == nil {
		b.timings[name] = new(result.Accumulator)
	}
	b.timings[name].Record(d)
}

func (b *behaviour) Manager(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.stats.Managers) < maxManagers && !slices.Contains(b.stats.Managers, name) {
		b.stats.Managers = append(b.stats.Managers, name)
	}
}

func (b *behaviour) Event(kind, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.events) < maxEvents {
		b.events = append(b.events, Event{AtSeconds: time.Since(b.env.Start).Seconds(), Kind: kind, Text: b.group.Name + ": " + text})
	}
}

func (b *behaviour) Warn(code, message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.ContainsFunc(b.warnings, func(w Warning) bool { return w.Code == code }) {
		b.warnings = append(b.warnings, Warning{code, fmt.Sprintf("clients %q: %s", b.group.Name, b.group.engine.recorder.sample(message))})
	}
}

func (b *behaviour) fill(run *Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	stats := b.stats
	stats.Counts, stats.Peaks, stats.Timings = maps.Clone(stats.Counts), maps.Clone(stats.Peaks), map[string]Histogram{}
	stats.Managers = append([]string{}, slices.Sorted(slices.Values(stats.Managers))...)
	for name, samples := range b.timings {
		stats.Timings[name] = samples.Histogram()
	}
	run.Behaviours = append(run.Behaviours, stats)
	run.Events = append(run.Events, b.events...)
	run.Warnings = append(run.Warnings, b.warnings...)
}

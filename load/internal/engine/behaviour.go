package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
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
	stats    result.BehaviourStats
	timings  map[string]*result.Accumulator
	events   []result.Event
	warnings []result.Warning
}

func (g *group) newBehaviour(spec actor.Behaviour) (*behaviour, error) {
	e := g.engine
	b := &behaviour{
		Behaviour: spec, group: g, timings: map[string]*result.Accumulator{},
		stats: result.BehaviourStats{
			Clients: g.Name, Kind: spec.Kind, Counts: map[string]int64{}, Peaks: map[string]int64{},
			Unfinished: map[string]int64{},
		},
	}
	index := slices.IndexFunc(e.plan.Profile.Spec.Clients, func(other profiles.Group) bool { return other.Name == g.Name })
	setup := e.fixture.Client
	b.env = actor.Env{
		Size: g.Count, Clients: map[int]actor.Client{}, Sets: map[string]*actor.Set{}, Seed: e.plan.Seed(spec.Kind + "/" + g.Name),
		Setup:    &rest.Config{Host: setup.Server, Transport: setup.HTTP.Transport, QPS: -1, UserAgent: e.setupAgent(), WarningHandler: rest.NoWarnings{}},
		NodeName: func(n int) string { return objects.NodeName(e.fixture.DataID, index, n) },
		Clock:    e.clock, Figures: b,
		Measured: func(at time.Time) bool {
			offset := at.Sub(e.start)
			return e.stages.Measuring(offset) && offset < time.Duration(e.loaded.Load())
		},
	}
	for name, set := range e.sets {
		b.env.Sets[name] = set.forActors(g.Group)
	}
	for n, c := range g.clients {
		if c != nil {
			b.env.Clients[n] = meter{group: g, client: c, drains: spec.Drains, flying: new(sync.RWMutex)}
		}
	}
	if spec.Follow == nil {
		return b, nil
	}
	var err error
	if b.env.Ledger, err = spec.Follow(&b.env); err != nil {
		return nil, fmt.Errorf("%w: %s: %w", profiles.ErrUnfit, spec.Kind, err)
	}
	set := e.sets[b.env.Ledger.Objects]
	set.followers, set.timesChanges = append(set.followers, b.env.Ledger), true
	return b, nil
}

func (s *set) forActors(group profiles.Group) *actor.Set {
	kind, count := s.Type.GVK(), s.Count
	if s.Existing {
		count = 0
	}
	return &actor.Set{
		Source: s.Set, Resource: kind.GroupVersion().WithResource(s.Type.Name), Kind: kind, Protobuf: s.Protobuf(group), Count: count,
		Object: func(n int) (string, string) {
			return s.NamespaceOf(objects.Object{N: n}), s.NameOf(objects.Object{N: n})
		},
		Manifest: func(n int) []byte { return s.Manifest(objects.Object{N: n}, objects.Stamp{}) },
		Finish: func(ctx context.Context, n int) error {
			_, err := s.Finish(ctx, s.engine.fixture.Client, objects.Object{N: n}, nil)
			return err
		},
		Number: func(name string) (int, bool) {
			o, ours := s.Parse(name)
			return o.N, ours && !o.Pooled && !s.Existing
		},
		Select: func(selection profiles.Selection, n int) (string, metav1.ListOptions) {
			return s.Scoped(selection.Scope, uint64(n)).Namespace, s.Select(selection)
		},
	}
}

// run lasts as long as the load, and into the drain while something that it times is under way.
func (b *behaviour) run() {
	e := b.group.engine
	b.env.Start = e.start
	// What client-go would log is in the figures.
	ctx := logr.NewContext(e.loading, logr.Discard())
	draining, stop := pause.Outlasting(ctx, max(e.plan.Profile.Spec.Drain, watchGrace))
	defer stop()
	cutShort, release := pause.Outlasting(e.interrupted, watchGrace)
	defer release()
	context.AfterFunc(cutShort, stop)
	b.env.Draining = draining
	if err := b.Run(ctx, &b.env); err != nil && e.loading.Err() == nil {
		e.abort(stopError{result.WarnStopped, fmt.Sprintf("the load had to be stopped: the %s of clients %q: %v", b.Kind, b.group.Name, err)})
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

func (b *behaviour) Unfinished(name string, n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > 0 {
		b.stats.Unfinished[name] += n
	}
}

func (b *behaviour) Uncounted(name string, n int64, reason string) {
	if n > 0 {
		b.Unfinished(name, n)
		b.Warn("timing-uncounted", name+" counts as unfinished what could not be followed: "+reason)
	}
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
		b.events = append(b.events, result.Event{AtSeconds: time.Since(b.env.Start).Seconds(), Kind: kind, Text: b.group.Name + ": " + text})
	}
}

func (b *behaviour) Warn(code, message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.ContainsFunc(b.warnings, func(w result.Warning) bool { return w.Code == code }) {
		b.warnings = append(b.warnings, result.Warning{Code: code, Message: fmt.Sprintf("clients %q: %s", b.group.Name, credentials.Sample(message))})
	}
}

func (b *behaviour) fill(run *result.Run) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stats.Timings = map[string]result.Histogram{}
	for name, samples := range b.timings {
		b.stats.Timings[name] = samples.Histogram()
	}
	run.Behaviours = append(run.Behaviours, result.MergeBehaviours(b.stats)...) // a copy, in order
	run.Events = append(run.Events, b.events...)
	run.Warnings = append(run.Warnings, b.warnings...)
}

package load

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/profiles"
)

// setUp does all that must not be timed: it makes the objects, opens every
// client's connection, and opens the watches, each of which it hands to watch to run.
func (s *Session) setUp(ctx context.Context, e *engine, watch func(*watcher)) error {
	p := s.plan
	steps := p.Namespaces + p.Clients + p.Watches
	for _, set := range p.sets {
		steps += set.Count + set.poolSeed()
	}
	s.steps.Store(int64(steps))

	// A create that is cut off may still land, and after clean-up has looked.
	wire, cancel := withGrace(ctx)
	defer cancel()
	s.namespaces = s.Namespaces()
	for _, plan := range p.sets {
		s.sets = append(s.sets, s.newObjectSet(plan, e))
	}
	if !s.part.guest {
		s.heartbeat = s.startHeartbeat()
		if err := s.inSteps(ctx, len(s.namespaces), func(i int) error { return s.makeNamespace(wire, s.namespaces[i]) }); err != nil {
			return err
		}
	}
	for _, set := range s.sets {
		if err := s.fill(ctx, wire, set); err != nil {
			return fmt.Errorf("setting up objects %q (%s): %w", set.Name, set.resource, err)
		}
	}
	for _, spec := range p.profile.Spec.Clients {
		if !s.part.ofGroup(spec).has() {
			continue
		}
		if err := s.connect(ctx, e, spec); err != nil {
			return fmt.Errorf("connecting clients %q: %w", spec.Name, err)
		}
	}
	for _, wg := range e.watches {
		if err := s.openWatches(ctx, wg, watch); err != nil {
			return fmt.Errorf("opening the watches of clients %q: %w", wg.stats.Clients, err)
		}
	}
	return ctx.Err()
}

func (s *Session) name(suffix string) string { return "cpload-" + s.id + "-" + suffix }

func (s *Session) inSteps(ctx context.Context, n int, step func(int) error) error {
	return inParallel(ctx, n, func(i int) error {
		defer s.done.Add(1)
		return step(i)
	})
}

// bare returns an object that has nothing but a name and the run's label.
func (s *Session) bare(r resource, name string) []byte {
	m := manifest{meta: metav1.ObjectMeta{Name: name, Labels: map[string]string{runIDLabel: s.id}}}
	return m.withField("apiVersion", quote(r.gvk().GroupVersion().String())).withField("kind", quote(r.Kind)).json()
}

func (s *Session) makeNamespace(ctx context.Context, name string) error {
	_, err := s.admin.do(ctx, request{
		method: http.MethodPost, path: namespaceResource.collection(""), body: s.bare(namespaceResource, name),
	}, nil)
	if err != nil && !failedWith(err, CauseAlreadyExists) {
		return fmt.Errorf("making the namespace %s: %w; with -n, the run uses an existing one instead", name, err)
	}
	return nil
}

func (s *Session) newObjectSet(plan *setPlan, e *engine) *objectSet {
	set := &objectSet{
		setPlan: plan, runID: s.id, prefix: s.name(strconv.Itoa(plan.index) + "-"),
		wide: s.plan.fixedNamespace(plan), namespaces: s.namespaces, writers: s.plan.ofWriters(s.part, plan, changesStanding),
	}
	if plan.spec.AsNodes {
		set.prefix = strings.TrimSuffix(nodeName(s.id, plan.spec.group, 0), "0")
	}
	if set.wide != "" || !plan.resource.Namespaced {
		set.namespaces = []string{set.wide}
	}
	if plan.verbs[profiles.Update] {
		set.stored = make([]manifest, plan.Count)
	}
	if plan.exclusive() {
		set.free = make(chan int, plan.Count)
		for n := range plan.Count {
			if set.writers.owns(n) {
				set.free <- n
			}
		}
	}
	if share := s.plan.ofWriters(s.part, plan, usesPool); plan.Pool > 0 && share.has() {
		set.pool = newPool(set, e.upkeep, share)
	}
	if plan.watched && !plan.Existing {
		set.ledger = newLedger(set, e.clock)
	}
	return set
}

// fill makes or finds a set's objects, and waits until the server's cache has them.
func (s *Session) fill(ctx, wire context.Context, set *objectSet) error {
	var err error
	switch {
	case set.Existing:
		err = s.find(ctx, set)
	case s.part.guest:
		err = s.join(ctx, set)
	default:
		err = s.inSteps(ctx, set.Count, func(n int) error { return s.seed(wire, set, object{n: n}) })
	}
	if err == nil && set.pool != nil {
		err = s.inSteps(ctx, len(set.pool.ready), func(i int) error {
			return s.onceHosted(ctx, func() error { return s.seed(wire, set, object{n: set.pool.ready[i], pooled: true}) })
		})
	}
	if err != nil {
		if failedWith(err, CauseInvalid) && set.spec.Template == "" {
			err = fmt.Errorf("%w; give the set a template", err)
		}
		return err
	}
	if set.Existing && !set.watched {
		return nil
	}

	// Otherwise a cached read could meet a 404, and a watch a cache that is still starting.
	path := set.resource.collection(set.namespaces[0])
	nothing := url.Values{"fieldSelector": {"metadata.name=" + s.name("none")}}
	cached := url.Values{
		"fieldSelector":   nothing["fieldSelector"],
		"resourceVersion": {strconv.FormatUint(set.newest, 10)}, "resourceVersionMatch": {string(metav1.ResourceVersionMatchNotOlderThan)},
	}
	if _, err := s.admin.listPage(ctx, path, cached); err != nil || !set.watched {
		return err
	}
	page, err := s.admin.listPage(ctx, path, nothing)
	set.version = page.ResourceVersion
	return err
}

func (s *Session) seed(ctx context.Context, set *objectSet, o object) error {
	body := set.manifest(o).withAnnotation(stampAnnotation, stamp{}.String()).json()
	stored, err := s.admin.create(ctx, set.collection(o), set.name(o), body)
	if err != nil {
		return err
	}
	return set.learn(o, stored)
}

// find learns the names of an existing set's objects, and the namespaces that they are in.
func (s *Session) find(ctx context.Context, set *objectSet) error {
	for _, name := range set.spec.Names {
		set.found = append(set.found, foundObject{set.wide, name})
	}
	spread := set.resource.Namespaced && set.wide == ""
	if len(set.found) > 0 || !spread && !set.verbs[profiles.Get] {
		return nil
	}
	err := s.admin.list(ctx, set.resource.collection(set.wide), nil, func(page metadataPage) bool {
		for _, item := range page.Items {
			if len(set.found) < set.spec.Count && item.DeletionTimestamp == nil {
				set.found = append(set.found, foundObject{item.Namespace, item.Name})
			}
		}
		return len(set.found) < set.spec.Count
	})
	if err != nil {
		return err
	}
	if len(set.found) == 0 && set.verbs[profiles.Get] {
		return errors.New("there are none to get; name a namespace that has some, or remove existing: true to have them made")
	}
	if spread {
		set.namespaces = nil
		for _, o := range set.found {
			set.namespaces = append(set.namespaces, o.namespace)
		}
		slices.Sort(set.namespaces)
		if set.namespaces = slices.Compact(set.namespaces); len(set.namespaces) == 0 {
			set.namespaces = []string{metav1.NamespaceDefault}
		}
	}
	return nil
}

// connect builds a group. Its first requests pay for the handshakes and any credential plugin.
func (s *Session) connect(ctx context.Context, e *engine, spec profiles.Group) error {
	seed := s.plan.seed("clients/" + spec.Name)
	g := &group{Group: spec, engine: e, seed: seed, mixer: newMixer(spec.Requests, seed), clients: make([]*client, spec.Count)}
	g.stages, g.part = e.stages.only(spec.Stages), s.part.ofGroup(spec)
	e.groups = append(e.groups, g)
	for _, r := range spec.Requests {
		op := s.newOperation(spec, r)
		op.series = e.recorder.seriesFor(spec, r)
		g.operations = append(g.operations, op)
	}
	err := s.inSteps(ctx, spec.Count, func(n int) error {
		if !g.part.owns(n) {
			return nil
		}
		c, err := newConn(s.plan.clientConfig(spec, n), spec.HTTP2)
		if err != nil {
			return err
		}
		g.clients[n] = &client{conn: c, margin: min(time.Second, spec.Timeout/4)}
		if spec.QPS > 0 {
			g.clients[n].bucket = rate.NewLimiter(rate.Limit(spec.QPS), spec.Burst)
		}
		_, err = contact(ctx, &admin{conn: c, agent: s.admin.agent, secrets: e.recorder.secrets})
		return err
	})
	if err != nil {
		return err
	}
	wg, err := s.newWatchGroup(g)
	if err != nil {
		return err
	}
	watches := len(wg.watchers)
	for _, b := range actor.Of(spec) {
		g.behaviours, watches = append(g.behaviours, s.newBehaviour(g, wg, b)), watches+b.Watches
	}
	if watches > 0 {
		e.watches = append(e.watches, wg)
	}
	return nil
}

func (s *Session) openWatches(ctx context.Context, wg *watchGroup, watch func(*watcher)) error {
	return s.inSteps(ctx, len(wg.watchers), func(i int) error {
		opened := make(chan error, 1)
		wg.watchers[i].opened = opened
		watch(wg.watchers[i])
		patience, cancel := context.WithTimeout(ctx, adminPatience)
		defer cancel()
		select {
		case err := <-opened:
			if err != nil {
				return errors.New(wg.engine.recorder.secrets.hide(err.Error()))
			}
			return nil
		case <-patience.Done():
			return fmt.Errorf("the server opened none within %s; try fewer watches", adminPatience)
		}
	})
}

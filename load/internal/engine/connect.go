package engine

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Connect does the clients' part of what must not be timed: once the objects are as awaited, it opens every connection, and then every watch.
func (e *Engine) Connect(ctx context.Context) error {
	defer e.waitingFor.Store(nil)
	e.waitingFor.Store(new("the objects to be as awaited"))
	if e.plan.Reuse != "" {
		e.clock.Pass(e.fixture.LastStamp)
	}
	if err := e.awaitSetUp(ctx); err != nil {
		return err
	}
	e.waitingFor.Store(new("clients to connect"))
	for _, spec := range e.plan.Profile.Spec.Clients {
		if e.part.OfGroup(spec).Empty() {
			continue
		}
		if err := e.newGroup(spec).connect(ctx); err != nil {
			return fmt.Errorf("connecting clients %q: %w", spec.Name, err)
		}
	}
	e.waitingFor.Store(new("watches to open"))
	for _, g := range e.groups {
		if err := e.fixture.InSteps(ctx, len(g.watchers), func(i int) error { return e.open(ctx, g.watchers[i]) }); err != nil {
			return fmt.Errorf("opening the watches of clients %q: %w", g.Name, err)
		}
	}
	return ctx.Err()
}

// WaitingFor names the step that Connect is at, if it is under way.
func (e *Engine) WaitingFor() string {
	if step := e.waitingFor.Load(); step != nil {
		return *step
	}
	return ""
}

func (e *Engine) newGroup(spec profiles.Group) *group {
	seed := e.plan.Seed("clients/" + spec.Name)
	g := &group{
		Group: spec, engine: e, part: e.part.OfGroup(spec), stages: e.stages.Only(spec.Stages),
		seed: seed, mixer: newMixer(spec.Requests, seed), clients: make([]*simulatedClient, spec.Count),
		agent: kube.UserAgent(e.plan.Version, spec.Name), watchStats: watch.NewGroup(spec.Name, e, e.clock),
	}
	for _, r := range spec.Requests {
		g.operations = append(g.operations, g.newOperation(r))
	}
	e.groups = append(e.groups, g)
	return g
}

// connect makes the group's clients. Their first requests pay for the handshakes and any credential plugin.
func (g *group) connect(ctx context.Context) error {
	e := g.engine
	header := client.NewHeader(e.setupAgent(), client.JSON, "", false)
	options := client.Options{HTTP2: g.HTTP2, Transport: e.plan.Transport, Dialers: new(client.Dialers)}
	err := e.fixture.InSteps(ctx, g.Count, func(n int) error {
		if !g.part.Owns(n) {
			return nil
		}
		endpoint := e.plan.EndpointOf(g.Group, n)
		conn, err := client.New(e.plan.At(endpoint, e.plan.ClientConfig(g.Group, n)), options)
		if err != nil {
			return err
		}
		g.clients[n] = &simulatedClient{conn: conn, endpoint: endpoint, margin: min(time.Second, g.Timeout/4)}
		if g.QPS > 0 {
			g.clients[n].bucket = rate.NewLimiter(rate.Limit(g.QPS), g.Burst)
		}
		if err = contact(ctx, conn, header); err == nil && !conn.Multiplexed() && e.plan.Config.Transport == nil {
			g.downgraded.Store(true)
		}
		return err
	})
	g.own = slices.DeleteFunc(slices.Clone(g.clients), func(c *simulatedClient) bool { return c == nil })
	if err != nil {
		return err
	}
	for _, spec := range g.Watches {
		if err := g.addWatchers(spec); err != nil {
			return fmt.Errorf("%w: a watch: %w", profiles.ErrUnfit, err)
		}
	}
	for _, spec := range actor.Of(g.Group) {
		b, err := g.newBehaviour(spec)
		if err != nil {
			return err
		}
		g.behaviours = append(g.behaviours, b)
	}
	return nil
}

func (e *Engine) setupAgent() string { return kube.UserAgent(e.plan.Version, kube.SetupGroup) }

func contact(ctx context.Context, conn *client.Conn, header *client.Header) error {
	ctx, cancel := context.WithTimeout(ctx, kube.ContactTimeout)
	defer cancel()
	return kube.ExplainContact(conn.Server, kube.Retry(ctx, func(ctx context.Context) error {
		reply := conn.Do(&client.Request{Method: http.MethodGet, Path: "/version", Header: header, Cancel: ctx.Done(), Expect: client.Expect{Text: true}})
		if reply.Failure != nil && !kube.IsConstrained(reply.Failure) { // such a refusal has opened the connection too
			return reply.Failure
		}
		return nil
	}))
}

func (g *group) addWatchers(spec profiles.Watch) error {
	set := g.engine.sets[spec.Objects]
	protobuf := set.Protobuf(g.Group)
	conns := make([]*client.Conn, g.Count*spec.Count)
	for n := range conns {
		if c := g.clients[n/spec.Count]; c != nil {
			conns[n] = c.conn
		}
	}
	kind := &watch.Kind{
		Watch: spec, Set: set.Set, Ledger: set.ledger,
		Header:     client.NewHeader(g.agent, client.Accept(protobuf, spec.MetadataOnly, false), "", g.Gzip),
		ListHeader: client.NewHeader(g.agent, client.Accept(protobuf, spec.MetadataOnly, true), "", g.Gzip),
	}
	if set.checker != nil {
		kind.Listen = set.checker.Listen(spec.Selection)
	}
	watchers, err := g.watchStats.Add(kind, conns)
	g.watchers = append(g.watchers, watchers...)
	return err
}

// open starts a watcher, and waits until it has a stream.
func (e *Engine) open(ctx context.Context, w *watch.Watcher) error {
	opened := make(chan error, 1)
	e.watchers.Go(func() { w.Run(e.watching, opened) })
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	e.watchers.Go(func() { w.Nudge(ctx, client.NewHeader(e.setupAgent(), client.JSON, "", false)) })
	select {
	case err := <-opened:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the server opened none within %s; try fewer watches, and check that no gateway buffers responses", kube.Timeout)
	}
}

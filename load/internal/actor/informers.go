package actor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// downtime lets a transport notice that its connection is closed, so that no new request fails on it.
const downtime = 50 * time.Millisecond

func informers(g profiles.Group) Behaviour {
	spec := *g.Informers
	perClient, handlers := 1, spec.Consumers
	if !spec.Shared {
		perClient, handlers = handlers, perClient
	}
	return Behaviour{
		Kind: "informers", Watches: g.Count * perClient, Drains: true,
		Caches: []Caches{{
			Objects: spec.Objects, Selection: spec.Selection, PerClient: perClient, Decoded: 1, StartRate: spec.StartRate, Restarts: len(spec.RestartAt),
		}},
		// A watch-list that is refused falls back to a list.
		Uses:   []Use{{Objects: spec.Objects, Verbs: []string{"list", "watch"}, Scope: spec.Scope}},
		Follow: func(env *Env) (*Ledger, error) { return stalenessOf(spec, env, handlers) },
		Run: func(ctx context.Context, env *Env) error {
			return informerGroup{spec, env, perClient, handlers}.run(ctx)
		},
	}
}

func stalenessOf(spec profiles.Informers, env *Env, handlers int) (l *Ledger, err error) {
	l = newLedger(env, spec.Objects, "staleness", handlers, func(objects.Object) bool { return true })
	if l.set.Existing { // nothing writes to it
		return l, nil
	}
	if key := l.set.VaryingKey(spec.Selection); key != "" {
		l.doubt = fmt.Sprintf("the informers select by %s, which differs between the objects or may change; select by cpload/bucket", key)
		return l, nil
	}
	l.covers, err = l.set.Covers(spec.Selection)
	return l, err
}

// informerGroup is a group's informers.
type informerGroup struct {
	spec profiles.Informers
	env  *Env
	// Each client has perClient informers, each with that many handlers.
	perClient, handlers int
}

func (g informerGroup) run(ctx context.Context) error {
	for _, name := range []string{"starts", "relists", "resyncs", "unsynced"} {
		g.env.Count(name, 0)
	}
	(&cacheSizes{figures: g.env}).report()
	defer g.env.Ledger.close()
	from := g.env.Start
	for _, at := range g.spec.RestartAt {
		life, stop := context.WithDeadlineCause(ctx, g.env.Start.Add(at), errRestart)
		err := g.live(life, from)
		stop()
		if err != nil || ctx.Err() != nil {
			return err
		}
		for _, client := range g.env.Clients {
			client.Disconnect()
		}
		if ctx.Err() != nil {
			return nil
		}
		g.env.Event("informers-restart", fmt.Sprintf("%d informers start again", len(g.env.Clients)*g.perClient))
		if !pause.For(ctx, downtime) {
			return nil
		}
		from = time.Now()
	}
	return g.live(ctx, from)
}

// live starts every informer with an empty cache, and returns when life has ended. The last life has the drain too.
func (g informerGroup) live(life context.Context, from time.Time) error {
	running, ledger := newFleet(g.env), g.env.Ledger
	defer running.stop()
	sizes, byNamespace := &cacheSizes{figures: g.env, trim: g.spec.Trim}, map[string]*cacheSize{}
	err := startInTurn(life, g.env, from, g.spec.StartRate, func(client int, _ time.Time) error {
		for k := range g.perClient {
			i := &informer{source: g.source(client), resync: g.spec.Resync}
			// Informers of one namespace hold the same objects, so only the first decodes them, to weigh them.
			size := byNamespace[i.namespace]
			if size == nil {
				size = &cacheSize{all: sizes}
				byNamespace[i.namespace], i.keeper = size, size
			}
			g.count(i, size)
			if !ledger.set.Existing {
				i.follower = ledger.follow(client*g.perClient+k, i.namespace)
			}
			g.env.Count("starts", 1)
			if err := running.start(i); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	<-life.Done()
	if errors.Is(context.Cause(life), errRestart) {
		ledger.restart()
		return nil
	}
	ledger.seal()
	g.env.drain(func() bool { return running.syncing() || ledger.owes() })
	return nil
}

// source gives all of a client's informers the same selection, so that sharing one changes only the cost.
func (g informerGroup) source(client int) source {
	s := source{
		config: g.env.Clients[client].Config(g.spec.Objects), set: g.env.Sets[g.spec.Objects],
		watchList: g.spec.Sync == profiles.SyncWatchList, metadataOnly: g.spec.MetadataOnly,
	}
	s.namespace, s.selectors = s.set.Select(g.spec.Selection, client)
	return s
}

// count has an informer add to the group's figures.
func (g informerGroup) count(i *informer, size *cacheSize) {
	i.loaded = func(first bool) {
		if first {
			size.addCopy()
		} else if g.env.Measuring() {
			g.env.Count("relists", 1)
		}
	}
	i.resynced = func() {
		if g.env.Measuring() {
			g.env.Count("resyncs", size.objects()*int64(g.handlers))
		}
	}
}

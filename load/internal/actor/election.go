package actor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const leaseResource = "leases.coordination.k8s.io"

func election(g profiles.Group) Behaviour {
	spec, lease := *g.Election, g.Name+"/election"
	renewals := 1 / spec.RetryPeriod.Seconds()
	b := Behaviour{
		Kind: "election",
		// With no holder, the first leader need not wait for the Lease to run out.
		Makes: []Implied{{ObjectSet: profiles.ObjectSet{Name: lease, Resource: leaseResource, Count: 1, Template: `{"spec":{}}`}}},
		Uses:  []Use{{Objects: lease, Verbs: []string{"get", "update"}, WriteRate: renewals}},
		// A standby's period is stretched at random, on average by half of the jitter.
		Rate: renewals + float64(g.Count-1)*renewals/(1+leaderelection.JitterFactor/2),
		Run: func(ctx context.Context, env *Env) error {
			return (&contest{Election: spec, env: env, changed: make(chan struct{})}).run(ctx, lease)
		},
	}
	if spec.Objects != "" {
		b.Uses, b.Watches = append(b.Uses, Use{Objects: spec.Objects, Verbs: []string{"list", "watch"}}), 1
	}
	return b
}

// contest is a running election.
type contest struct {
	profiles.Election
	env *Env

	mu sync.Mutex
	// leaders is those who believe that they lead, and ready the one of them whose cache is filled.
	leaders []*candidate
	ready   *candidate
	// changed is closed, and replaced, when a leader becomes ready.
	changed  chan struct{}
	hangEnd  time.Time
	underWay *failover
}

// failover holds the moments at which each part of one ended.
type failover struct{ stopped, expired, reached, acquired, ready time.Time }

// parts add up to the whole. One that was over before those ahead of it takes no time.
func (f failover) parts() (leaseExpiry, reconnect, acquisition, cacheSync time.Duration) {
	held := f.acquired.Sub(f.stopped)
	// client-go compares renewals to the second, so a standby may take over a little early.
	leaseExpiry = min(max(f.expired.Sub(f.stopped), 0), held)
	reconnect = min(max(f.reached.Sub(f.stopped), leaseExpiry), held) - leaseExpiry
	return leaseExpiry, reconnect, held - leaseExpiry - reconnect, f.ready.Sub(f.acquired)
}

func (e *contest) run(ctx context.Context, lease string) error {
	for _, name := range []string{"failovers", "unfinished", "lost"} {
		e.env.Count(name, 0)
	}
	e.env.Peak("leaders", 0)
	set := e.env.Sets[lease]
	namespace, name := set.Object(0)

	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var all sync.WaitGroup
	for n, client := range e.env.Clients {
		leases, err := restClient(client.Config(lease), set)
		if err != nil {
			fail(err)
			break
		}
		life, die := context.WithCancel(running)
		c := &candidate{contest: e, client: client, die: die, Interface: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Client: coordinationclient.New(leases),
			LockConfig: resourcelock.ResourceLockConfig{Identity: fmt.Sprintf("client-%d", n)},
		}}
		all.Go(func() {
			defer die()
			// Replicas do not start in the same instant: the first has one period to itself.
			if n == 0 || pause.Until(life, firstTick(e.env, n, e.RetryPeriod).Add(e.RetryPeriod)) {
				e.stand(life, c, fail)
			}
		})
	}
	stops := 0
	for _, at := range e.StopLeaderAt {
		if pause.Until(running, e.env.Start.Add(at)) && e.stopLeader(running) {
			stops++
		}
	}
	all.Wait()

	if e.underWay != nil {
		e.env.Count("unfinished", 1)
		e.giveUp(*e.underWay)
		e.env.Warn("failover-unfinished", fmt.Sprintf("no new leader was ready when the load ended, %s after the stop, "+
			"so that failover is not timed; run for longer", time.Since(e.underWay.stopped).Round(100*time.Millisecond)))
	}
	if stops < len(e.StopLeaderAt) {
		for _, timing := range []string{"failover", "leaseExpiry", "reconnect", "acquisition", "cacheSync"} {
			e.env.Uncounted(timing, int64(len(e.StopLeaderAt)-stops), "the load ended with no leader to stop")
		}
		e.env.Warn("leader-not-stopped", fmt.Sprintf("only %d of %d stops happened, as the load ended with no leader to stop",
			stops, len(e.StopLeaderAt)))
	}
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

// giveUp counts a failover as unfinished, with each of its parts that is not over.
func (e *contest) giveUp(f failover) {
	for timing, over := range map[string]bool{
		"failover": false, "leaseExpiry": time.Now().After(f.expired), "reconnect": !f.reached.IsZero(),
		"acquisition": !f.acquired.IsZero(), "cacheSync": false,
	} {
		if !over {
			e.env.Unfinished(timing, 1)
		}
	}
}

// stand has c contend until it dies. It stands again after losing the lead, as a restarted process would.
func (e *contest) stand(life context.Context, c *candidate, fail func(error)) {
	for life.Err() == nil {
		led := make(chan struct{})
		elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: c, LeaseDuration: e.LeaseDuration, RenewDeadline: e.RenewDeadline, RetryPeriod: e.RetryPeriod,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) {
					defer close(led)
					if err := e.lead(term, c); err != nil {
						fail(err)
					}
				},
				OnStoppedLeading: func() { e.stepDown(c, life.Err() == nil) },
			},
		})
		if err != nil {
			fail(err)
			return
		}
		c.won = false
		if elector.Run(life); c.won {
			<-led
		}
	}
}

func (e *contest) lead(term context.Context, c *candidate) error {
	if e.Objects == "" {
		e.becomeReady(c)
		return nil
	}
	set := e.env.Sets[e.Objects]
	namespace, options := set.Select(profiles.Selection{Scope: profiles.ClusterScope}, 0)
	informer, err := newInformer(source{config: c.client.Config(e.Objects), set: set, namespace: namespace, selectors: options})
	if err != nil {
		return err
	}
	var caching sync.WaitGroup
	defer caching.Wait()
	caching.Go(func() { informer.RunWithContext(term) })
	select {
	case <-informer.HasSyncedChecker().Done():
		e.becomeReady(c)
	case <-term.Done():
	}
	return nil
}

// stopLeader waits for a leader that is ready, so that failovers never overlap.
func (e *contest) stopLeader(ctx context.Context) bool {
	for ctx.Err() == nil {
		e.mu.Lock()
		c, changed := e.ready, e.changed
		if c != nil {
			now := time.Now()
			c.die()
			c.dead = true
			e.remove(c)
			e.underWay = &failover{stopped: now, expired: c.renewed.Add(e.LeaseDuration)}
			if e.Hang > 0 {
				e.hangEnd = now.Add(e.Hang)
			}
			e.env.Event("stop-leader", c.Identity()+" stopped without releasing the Lease")
			e.mu.Unlock()
			return true
		}
		e.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}

func (e *contest) hangsUntil() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.hangEnd
}

// reached notes the answer to a read. One that began before the stop says nothing of the time after it.
func (e *contest) reached(began time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if f := e.underWay; f != nil && f.reached.IsZero() && began.After(f.stopped) {
		f.reached = time.Now()
	}
}

// holds notes that the server has acknowledged c's claim.
func (e *contest) holds(c *candidate, renewed time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.renewed = renewed; c.dead || slices.Contains(e.leaders, c) {
		return
	}
	c.acquired, e.leaders = time.Now(), append(e.leaders, c)
	if e.underWay != nil {
		e.underWay.acquired = c.acquired
	}
	e.env.Peak("leaders", int64(len(e.leaders)))
	if len(e.leaders) > 1 {
		e.env.Warn(result.WarnTwoLeaders, fmt.Sprintf("%s took the Lease while %s still believed that it led; "+
			"keep leaseDuration well above renewDeadline plus retryPeriod", c.Identity(), e.leaders[0].Identity()))
	}
}

func (e *contest) becomeReady(c *candidate) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !slices.Contains(e.leaders, c) {
		return
	}
	e.ready = c
	close(e.changed)
	e.changed = make(chan struct{})

	f := e.underWay
	if f == nil {
		return
	}
	e.underWay = nil
	// Of two leaders at once, the survivor may have held the Lease since before the stop.
	f.acquired = slices.MaxFunc([]time.Time{c.acquired, f.stopped}, time.Time.Compare)
	if f.ready = f.acquired; e.Objects != "" {
		f.ready = time.Now()
	}
	leaseExpiry, reconnect, acquisition, cacheSync := f.parts()
	e.env.Count("failovers", 1)
	e.env.Time("failover", f.ready.Sub(f.stopped))
	e.env.Time("leaseExpiry", leaseExpiry)
	e.env.Time("reconnect", reconnect)
	e.env.Time("acquisition", acquisition)
	e.env.Time("cacheSync", cacheSync)
	e.env.Event("new-leader", c.Identity()+" leads, and is ready")
}

func (e *contest) stepDown(c *candidate, unwillingly bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.remove(c) || !unwillingly {
		return
	}
	if e.env.Measuring() {
		e.env.Count("lost", 1)
	}
	text := fmt.Sprintf("%s lost the lead, as it could not renew the Lease within %s", c.Identity(), e.RenewDeadline)
	e.env.Event("leadership-lost", text)
	e.env.Warn("leadership-lost", text+"; a real controller would have exited")
}

// remove reports whether c led. The caller holds mu.
func (e *contest) remove(c *candidate) bool {
	if e.ready == c {
		e.ready = nil
	}
	before := len(e.leaders)
	e.leaders = slices.DeleteFunc(e.leaders, func(leader *candidate) bool { return leader == c })
	return len(e.leaders) < before
}

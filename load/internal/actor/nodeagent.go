package actor

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// A kubelet's Lease lasts for four of its renewals.
	renewalsInLease = 4
	// heartbeat is the one thing that a status patch sets. Only a readiness gate could
	// give it a meaning, and the pods have none: phase, readiness and addresses stay as they are.
	heartbeat corev1.PodConditionType = "cpload/Heartbeat"
	// A measured heartbeat has this reason. Each has its time as the message.
	measuredReason = "Measured"

	recreateTimeout, recreatePause = 2 * time.Second, time.Second
)

func nodeAgent(g profiles.Group) Behaviour {
	spec, leases, pods := *g.NodeAgent, g.Name+"/leases", g.Name+"/pods"
	renewals, patches := float64(g.Count)/spec.LeaseInterval.Seconds(), float64(g.Count)/spec.StatusInterval.Seconds()
	b := Behaviour{
		Kind: "nodeAgent", Rate: renewals + patches, Watches: g.Count, Drains: true,
		Makes: []Implied{
			{ObjectSet: profiles.ObjectSet{Name: g.Name + "/nodes", Resource: "nodes", Count: g.Count, Shape: spec.Shape}, AsNodes: true},
			{ObjectSet: profiles.ObjectSet{Name: leases, Resource: leaseResource, Count: g.Count}},
			{ObjectSet: profiles.ObjectSet{Name: pods, Resource: "pods", Count: g.Count * spec.Pods, Shape: spec.Shape}, Nodes: g.Count},
		},
		Caches: []Caches{{Objects: pods, Only: spec.Pods, PerClient: 1, Decoded: g.Count, StartRate: spec.StartRate}},
		Uses: []Use{
			{Objects: leases, Verbs: []string{"get", "update"}, WriteRate: renewals},
			{Objects: pods, Verbs: []string{"list", "watch"}},
			{Objects: pods, Subresource: "status", Verbs: []string{"patch"}, WriteRate: patches},
		},
		Run: func(ctx context.Context, env *Env) error { return runAgents(ctx, env, spec, g.Name) },
	}
	if spec.AllWatches {
		addNodeWatches(&b, g)
	}
	return b
}

// agent is the client of one node. Its ith pod is number n + i*env.Size of the set.
type agent struct {
	profiles.NodeAgent
	env          *Env
	n            int
	start        time.Time
	leases, pods *Set
	leaseClient  coordinationclient.LeasesGetter
	podClient    coreclient.PodsGetter
	setup        coreclient.CoreV1Interface
	lags         *podLags
	// present belongs to the pods' informer.
	present []bool
	// A pod is leaving from the first sign of its deletion until it is back, and missing until it has been made again.
	leaving, missing []atomic.Bool
	deleted          chan struct{}
}

func runAgents(ctx context.Context, env *Env, spec profiles.NodeAgent, group string) error {
	for _, name := range []string{"skipped", "unsynced", "lateRenewals", "podsRecreated"} {
		env.Count(name, 0)
	}
	setup, err := coreclient.NewForConfig(env.Setup)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	informers, lags := newFleet(env), &podLags{env: env, unseen: map[int][]beat{}}
	defer lags.close()
	defer informers.stop()
	var duties sync.WaitGroup
	leases, pods := group+"/leases", group+"/pods"
	err = startInTurn(ctx, env, env.Start, spec.StartRate, func(n int, due time.Time) error {
		a := &agent{
			NodeAgent: spec, env: env, n: n, start: due, leases: env.Sets[leases], pods: env.Sets[pods], setup: setup, lags: lags,
			present: make([]bool, spec.Pods), leaving: make([]atomic.Bool, spec.Pods), missing: make([]atomic.Bool, spec.Pods),
			deleted: make(chan struct{}, 1),
		}
		leaseAPI, leaseErr := restClient(env.Clients[n].Config(leases), a.leases)
		podAPI, podErr := restClient(env.Clients[n].Config(pods), a.pods)
		if err := cmp.Or(leaseErr, podErr); err != nil {
			return err
		}
		a.leaseClient, a.podClient = coordinationclient.New(leaseAPI), coreclient.New(podAPI)
		if err := informers.start(a.informers(group)...); err != nil {
			return err
		}
		for _, duty := range []func(context.Context){a.renew, a.report, a.recreate} {
			duties.Go(func() { duty(ctx) })
		}
		return nil
	})
	if err != nil {
		stop()
	}
	<-ctx.Done()
	duties.Wait()
	env.drain(func() bool { return err == nil && (informers.syncing() || lags.owes()) })
	return err
}

// firstTick is within one interval of the agent's own start.
func (a *agent) firstTick(stream int, interval time.Duration) time.Time {
	return firstTick(a.env, stream, interval).Add(a.start.Sub(a.env.Start))
}

func (a *agent) renew(ctx context.Context) {
	namespace, name := a.leases.Object(a.n)
	client, lasts := a.leaseClient.Leases(namespace), renewalsInLease*a.LeaseInterval
	first := a.firstTick(2*a.n, a.LeaseInterval)
	lapse := time.AfterFunc(time.Until(first)+lasts, func() {
		if ctx.Err() == nil && a.env.Measuring() {
			a.env.Count("lateRenewals", 1)
		}
	})
	defer lapse.Stop()

	var lease *coordinationv1.Lease
	// After any failure the version is in doubt, so the next renewal reads it first.
	known := false
	everyTick(ctx, a.env, "leaseRenewal", first, a.LeaseInterval, func(bool) bool {
		var err error
		if !known {
			if lease, err = client.Get(a.env.Draining, name, metav1.GetOptions{}); err != nil {
				return false
			}
		}
		lease.Spec.HolderIdentity, lease.Spec.RenewTime = new(a.env.NodeName(a.n)), new(metav1.NowMicro())
		lease, err = client.Update(a.env.Draining, lease, metav1.UpdateOptions{})
		if known = err == nil; known {
			lapse.Reset(lasts)
		}
		return known
	})
}

func (a *agent) podNumber(i int) int { return a.n + i*a.env.Size }

func (a *agent) report(ctx context.Context) {
	turn := 0
	everyTick(ctx, a.env, "statusPatch", a.firstTick(2*a.n+1, a.StatusInterval), a.StatusInterval, func(measured bool) bool {
		for range a.Pods {
			i := turn % a.Pods
			if turn++; a.leaving[i].Load() {
				continue
			}
			reason := "Unmeasured"
			if measured {
				reason = measuredReason
			}
			namespace, name := a.pods.Object(a.podNumber(i))
			sent := a.lags.sending(a.podNumber(i), measured)
			patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":"True","reason":%q,"message":"%d"}]}}`,
				heartbeat, reason, sent)
			_, err := a.podClient.Pods(namespace).Patch(a.env.Draining, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
			if err != nil {
				a.lags.failed(a.podNumber(i), sent)
			}
			return err == nil
		}
		if measured {
			a.env.Count("skipped", 1)
		}
		return false
	})
}

// own returns a pod's place among the agent's.
func (a *agent) own(pod apiObject) (i int, ok bool) {
	n, standing := a.pods.Number(pod.GetName())
	i = n / a.env.Size
	return i, standing && i >= 0 && i < a.Pods && a.podNumber(i) == n
}

func (a *agent) put(obj apiObject) {
	pod, isPod := obj.(*corev1.Pod)
	i, isOwn := a.own(obj)
	if !isPod || !isOwn {
		return
	}
	a.present[i] = true
	// The pod garbage collector marks a pod as failed just before it deletes it.
	a.leaving[i].Store(pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed)
	for _, condition := range pod.Status.Conditions {
		if sent, err := strconv.ParseInt(condition.Message, 10, 64); condition.Type == heartbeat && err == nil {
			a.lags.saw(a.podNumber(i), time.Duration(sent))
		}
	}
}

func (a *agent) remove(obj apiObject) {
	if i, ok := a.own(obj); ok {
		a.lose(i)
	}
}

func (a *agent) replace(all []apiObject) {
	before := a.present
	a.present = make([]bool, a.Pods)
	for _, obj := range all {
		a.put(obj)
	}
	for i, was := range before {
		if was && !a.present[i] {
			a.lose(i)
		}
	}
}

func (a *agent) lose(i int) {
	a.present[i] = false
	a.leaving[i].Store(true)
	a.missing[i].Store(true)
	a.lags.sawDeleted(a.podNumber(i))
	a.wake()
}

func (a *agent) wake() {
	select {
	case a.deleted <- struct{}{}:
	default:
	}
}

// recreate undoes the work of a cluster's pod garbage collector, which deletes pods whose node does not exist.
func (a *agent) recreate(ctx context.Context) {
	for {
		select {
		case <-a.deleted:
		case <-ctx.Done():
			return
		}
		for i := range a.missing {
			if ctx.Err() != nil || !a.missing[i].Swap(false) {
				continue
			}
			if err := a.create(ctx, a.podNumber(i)); err == nil {
				a.env.Count("podsRecreated", 1)
			} else if !apierrors.IsAlreadyExists(err) {
				a.env.Warn("pod-not-recreated", "a deleted pod could not be made again at once: "+err.Error())
				a.missing[i].Store(true)
				pause.For(ctx, recreatePause)
				a.wake()
			}
		}
	}
}

// create outlasts ctx, so that the pod does not appear behind clean-up's back.
func (a *agent) create(ctx context.Context, n int) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recreateTimeout)
	defer cancel()
	namespace, _ := a.pods.Object(n)
	err := a.setup.RESTClient().Post().Namespace(namespace).Resource("pods").
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(a.pods.Manifest(n)).Do(ctx).Error()
	if err != nil {
		return err
	}
	return a.pods.Finish(ctx, n)
}

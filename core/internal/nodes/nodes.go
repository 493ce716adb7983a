package nodes

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

const (
	// standInLabel marks the Node objects of this package.
	standInLabel = "cpload/stand-in"
	// A kubelet renews its lease this often, and for this long.
	renewInterval = 10 * time.Second
	leaseSeconds  = 40
	// workers is how many writes may be under way, which matters only on etcd.
	workers = 16
	// retryDelay is the pause after a write has failed.
	retryDelay = 200 * time.Millisecond
)

// Nodes is a fixed set of stand-in nodes.
type Nodes struct {
	nodes, leases, pods *registry.Resource
	startDelay          time.Duration
	names               []string
	numbers             map[string]int // the index of each of names

	queue workqueue.TypedDelayingInterface[task]
	turn  atomic.Uint64 // where the search for the next pod's node begins
}

// New returns count nodes, on which a pod takes startDelay to become ready.
func New(objects *registry.Registry, count int, startDelay time.Duration) *Nodes {
	n := &Nodes{
		nodes: objects.Builtin("nodes"), leases: objects.Builtin("leases.coordination.k8s.io"), pods: objects.Builtin("pods"),
		startDelay: startDelay, numbers: map[string]int{},
	}
	for i := range count {
		n.names = append(n.names, fmt.Sprintf("stand-in-%d", i))
		n.numbers[n.names[i]] = i
	}
	return n
}

// Run registers the nodes, calls ready, and looks after their pods until ctx ends.
func (n *Nodes) Run(ctx context.Context, ready func()) error {
	if err := n.register(ctx); err != nil {
		return err
	}
	n.queue = workqueue.NewTypedDelayingQueue[task]()
	var running sync.WaitGroup
	defer running.Wait()
	defer n.queue.ShutDown()
	for range workers {
		running.Go(func() { n.work(ctx) })
	}
	running.Go(func() { n.pods.Follow(ctx, n.notice) })
	ready()
	n.renewLeases(ctx)
	return nil
}

// register also removes the nodes that an earlier start, with a higher count, left in the store.
func (n *Nodes) register(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for name, node := range n.nodes.Cached().Range("", "") {
		if _, wanted := n.numbers[name]; !wanted && node.GetLabels()[standInLabel] != "" {
			group.Go(func() error { return n.retire(ctx, node) })
		}
	}
	for i, name := range n.names {
		group.Go(func() error {
			return errors.Join(n.nodes.Add(ctx, newNode(name, i)), n.leases.Add(ctx, newLease(name)))
		})
	}
	return group.Wait()
}

func (n *Nodes) retire(ctx context.Context, node registry.Object) error {
	if lease, ok := n.leases.Lookup(corev1.NamespaceNodeLease, node.GetName()); ok {
		if _, err := n.leases.Remove(ctx, lease); err != nil {
			return err
		}
	}
	_, err := n.nodes.Remove(ctx, node)
	return err
}

// renewLeases keeps a real controller manager from taking the nodes for dead. It spreads the writes evenly.
func (n *Nodes) renewLeases(ctx context.Context) {
	tick := time.NewTicker(renewInterval / time.Duration(len(n.names)))
	defer tick.Stop()
	for i := 0; ; i = (i + 1) % len(n.names) {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if lease, ok := n.leases.Lookup(corev1.NamespaceNodeLease, n.names[i]); ok {
			// After a failure, the next round is early enough.
			_ = edit(ctx, n.leases, lease, func(lease *coordinationv1.Lease) bool {
				lease.Spec.RenewTime = new(metav1.NowMicro())
				return true
			})
		}
	}
}

// edit is Resource.Edit for a resource whose Go type is T.
func edit[T registry.Object](ctx context.Context, r *registry.Resource, seen metav1.Object, change func(T) bool) error {
	return r.Edit(ctx, seen, func(obj registry.Object) bool {
		typed, ok := obj.(T)
		return ok && change(typed)
	})
}

// The addresses come from 240.0.0.0/4, which is reserved, so that nothing that dials one reaches a real machine.
func nodeAddress(number int) string    { return address(240<<24 | uint32(number+1)) }
func podAddress(revision int64) string { return address(244<<24 | uint32(revision%(1<<26))) }

func address(bits uint32) string {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, bits))).String()
}

func newNode(name string, number int) *corev1.Node {
	// There is room for whatever a real scheduler is asked to place.
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("1000"), corev1.ResourceMemory: resource.MustParse("4Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("4Ti"), corev1.ResourcePods: resource.MustParse("1000000"),
	}
	now := metav1.Now()
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			standInLabel: "true", corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: nodeAddress(number)}},
			NodeInfo:  corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: "amd64"},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "StandIn", LastHeartbeatTime: now, LastTransitionTime: now,
			}},
		},
	}
}

func newLease(name string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro())},
	}
}

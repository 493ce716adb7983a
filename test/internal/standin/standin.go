//go:build e2e

// Package standin does, for the pods of one image, the little that a scheduler and a
// kubelet would: it runs each as a local process of CPLOAD_BINARY, with only that pod's
// environment, files and service account token, and reports the pod's status.
//
// It isolates nothing, enforces no resource limit, serves no logs and never updates a
// volume. A pod that needs more than it can give fails the test.
package standin

import (
	"context"
	"net/url"
	"os"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

const (
	// Image stands for an image whose entry point is CPLOAD_BINARY.
	Image = "cpload.invalid/worker:e2e"
	// MissingImage is one that cannot be pulled: its pods wait in ImagePullBackOff.
	MissingImage = "cpload.invalid/worker:missing"

	nodeName = "stand-in"
)

// Node runs pods until the test ends.
type Node struct {
	t           testing.TB
	client      kubernetes.Interface
	server      *url.URL
	binary, dir string
	running     sync.WaitGroup

	mu   sync.Mutex
	pods map[types.UID]*Pod
}

// Start begins to run the pods of Image in c.
func Start(t testing.TB, c *cluster.Cluster) *Node {
	t.Helper()
	server, err := url.Parse(c.URL)
	if err != nil {
		t.Fatal(err)
	}
	n := &Node{t: t, client: c.Client, server: server, binary: os.Getenv("CPLOAD_BINARY"), dir: t.TempDir(), pods: map[types.UID]*Pod{}}
	ctx := t.Context()
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), "pods", "", fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(o any) { n.observe(ctx, o, false) },
			UpdateFunc: func(_, o any) { n.observe(ctx, o, false) },
			DeleteFunc: func(o any) { n.observe(ctx, o, true) },
		},
	})
	n.running.Go(func() { informer.RunWithContext(ctx) })
	t.Cleanup(n.running.Wait)
	return n
}

func (n *Node) observe(ctx context.Context, object any, gone bool) {
	if last, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = last.Obj
	}
	pod, ok := object.(*corev1.Pod)
	if !ok || !slices.Contains([]string{Image, MissingImage}, pod.Spec.Containers[0].Image) {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.pods[pod.UID]
	if p == nil {
		p = newPod(n, pod)
		n.pods[pod.UID] = p
		n.running.Go(func() {
			if err := p.live(ctx); err != nil && ctx.Err() == nil {
				n.t.Errorf("stand-in: pod %s/%s: %v", pod.Namespace, pod.Name, err)
			}
		})
	}
	if gone || pod.DeletionTimestamp != nil {
		p.markDeleted()
	}
}

// Pods returns every pod that a run has ever had, by completion index.
func (n *Node) Pods(runID string) []*Pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	var pods []*Pod
	for _, p := range n.pods {
		if p.Labels["cpload/run-id"] == runID {
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, func(a, b *Pod) int { return a.Index - b.Index })
	return pods
}

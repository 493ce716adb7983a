//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// served is a core in its own process.
type served struct {
	*plugin.Process
	kubeconfig string
}

func serve(t *testing.T, flags ...string) served {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	p := plugin.Start(t, plugin.Command{Args: append([]string{"serve", "--kubeconfig-out", path}, flags...)})
	p.Await("the kubeconfig", func() bool { _, err := os.Stat(path); return err == nil })
	return served{p, path}
}

func (s served) client(t *testing.T) *kubernetes.Clientset {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	must(t, err)
	config.QPS = -1
	return kubernetes.NewForConfigOrDie(config)
}

func TestServeIsReadyWhenItsKubeconfigAppearsAndStopsCleanly(t *testing.T) {
	for _, settings := range []string{"apf", "max-inflight", "priority-queue", "none", "unsharded", "tuned"} {
		s := serve(t, "--core-config", settings)
		info, err := os.Stat(s.kubeconfig)
		must(t, err)
		equal(t, "the kubeconfig's mode", info.Mode().Perm(), 0o600)
		for _, path := range []string{"/readyz", "/livez", "/healthz", "/version", "/metrics", "/api/v1/pods"} {
			must(t, s.client(t).RESTClient().Get().AbsPath(path).Do(t.Context()).Error())
		}
		s.Signal(syscall.SIGTERM)
		s.Exits(0)
		if _, err := os.Stat(s.kubeconfig); err == nil {
			t.Errorf("%s: the kubeconfig outlived the core", settings)
		}
	}
}

func TestServeNeverReplacesSomeoneElsesKubeconfig(t *testing.T) {
	path := newest(t).Kubeconfig(t)
	before, err := os.ReadFile(path)
	must(t, err)
	plugin.Start(t, plugin.Command{Args: []string{"serve", "--kubeconfig-out", path}}).Exits(1).Says("did not write it")
	after, _ := os.ReadFile(path)
	equal(t, "the file is unchanged", string(after) == string(before), true)
}

func TestInformersAndLeaderElectionWorkOnTheCore(t *testing.T) {
	s := serve(t)
	ctx, client := t.Context(), s.client(t)
	maps := client.CoreV1().ConfigMaps("default")
	create := func(name string) {
		_, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		must(t, err)
	}
	create("before")
	informer := cache.NewSharedInformer(cache.NewFilteredListWatchFromClient(client.CoreV1().RESTClient(), "configmaps", "", func(*metav1.ListOptions) {}), &corev1.ConfigMap{}, 0)
	go informer.RunWithContext(ctx)
	holdsOnly := func(key string) func() bool {
		return func() bool { keys := informer.GetStore().ListKeys(); return len(keys) == 1 && keys[0] == key }
	}
	s.Await("the informer's list", holdsOnly("default/before"))
	create("after")
	must(t, maps.Delete(ctx, "before", metav1.DeleteOptions{}))
	s.Await("the informer's events", holdsOnly("default/after"))

	var leader atomic.Value
	stand := func(name string) context.CancelFunc {
		ctx, resign := context.WithCancel(ctx)
		go leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta: metav1.ObjectMeta{Namespace: "default", Name: "lock"}, Client: client.CoordinationV1(),
				LockConfig: resourcelock.ResourceLockConfig{Identity: name},
			},
			LeaseDuration: time.Minute, RenewDeadline: 30 * time.Second, RetryPeriod: 50 * time.Millisecond, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { leader.Store(name) }, OnStoppedLeading: func() {}},
		})
		return resign
	}
	resign := stand("first")
	s.Await("a leader", func() bool { return leader.Load() == "first" })
	stand("second")
	time.Sleep(300 * time.Millisecond)
	equal(t, "the first leads while it renews", leader.Load() == "first", true)
	resign()
	s.Await("the standby to lead", func() bool { return leader.Load() == "second" })
}

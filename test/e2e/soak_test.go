//go:build e2e && soak

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
)

var soakLength = flag.Duration("soak", 10*time.Minute, "how long the soak lasts; at least 2m")

// The history is short, so that it is full well within the warm-up.
const soakSettings = "apiVersion: cpload/v1\nkind: CoreConfig\nspec: {watchCache: {ttl: 10s, bookmarkInterval: 2s}}\n"

// TestSoak compares the second fifth of its time with the last. The first is the warm-up.
func TestSoak(t *testing.T) {
	if *soakLength < 2*time.Minute {
		t.Fatal("-soak is under 2m, which leaves no steady state to compare")
	}
	settings := filepath.Join(t.TempDir(), "core.yaml")
	must(t, os.WriteFile(settings, []byte(soakSettings), 0o600))
	s := serve(t, "--core-config", settings)
	client := s.client(t)

	ctx, cancel := context.WithTimeout(t.Context(), *soakLength)
	var churn sync.WaitGroup
	defer churn.Wait()
	defer cancel()
	every := func(period time.Duration, what string, step func(context.Context, kubernetes.Interface, int) error) {
		churn.Go(func() {
			n := 0
			for tick := time.Tick(period); ctx.Err() == nil; n++ {
				// A step may outlast ctx, so that every error is a real one.
				patient, done := context.WithTimeout(t.Context(), time.Minute)
				if err := step(patient, client, n); err != nil {
					t.Errorf("%s, round %d: %v", what, n, err)
					cancel()
				}
				done()
				<-tick
			}
			t.Logf("%s: %d rounds", what, n)
		})
	}
	every(100*time.Millisecond, "create, patch and delete", soakWrites)
	every(100*time.Millisecond, "watch and hang up", soakWatch)
	every(250*time.Millisecond, "a namespace's life", soakNamespace)

	var heap, goroutines []float64
	var page []byte
	for tick := time.Tick(time.Second); ctx.Err() == nil; <-tick {
		var err error
		page, err = client.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		must(t, err)
		heap = append(heap, gauge(t, page, "go_memstats_heap_alloc_bytes")/(1<<20))
		goroutines = append(goroutines, gauge(t, page, "go_goroutines"))
	}
	if t.Failed() {
		return
	}
	t.Logf("the core used %.2f of a CPU", gauge(t, page, "process_cpu_seconds_total")/soakLength.Seconds())
	staysFlat(t, "heap in MiB", heap, 1)
	staysFlat(t, "goroutines", goroutines, 10)
}

// staysFlat goes by each fifth's lowest sample, which has the least garbage and work in hand.
func staysFlat(t *testing.T, what string, samples []float64, slack float64) {
	t.Helper()
	var floors [5]float64
	for i := range floors {
		floors[i] = slices.Min(samples[i*len(samples)/5 : (i+1)*len(samples)/5])
	}
	t.Logf("%s, by fifths: %.1f", what, floors)
	if floors[4] > floors[1]+slack {
		t.Errorf("%s grew from %.1f to %.1f", what, floors[1], floors[4])
	}
}

func gauge(t *testing.T, page []byte, name string) float64 {
	t.Helper()
	line := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(page)
	if line == nil {
		t.Fatalf("/metrics has no %s", name)
	}
	value, err := strconv.ParseFloat(string(line[1]), 64)
	must(t, err)
	return value
}

// soakObject has a name that is never used again, so that whatever is kept by name shows.
func soakObject(n int) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("soak-", n)},
		BinaryData: map[string][]byte{"payload": make([]byte, 1<<10)},
	}
}

func soakWrites(ctx context.Context, client kubernetes.Interface, n int) error {
	const standing = 50
	maps := client.CoreV1().ConfigMaps("default")
	made, err := maps.Create(ctx, soakObject(n), metav1.CreateOptions{})
	if err != nil {
		return err
	}
	_, err = maps.Patch(ctx, made.Name, types.MergePatchType, []byte(`{"data":{"k":"v"}}`), metav1.PatchOptions{})
	if err != nil || n < standing {
		return err
	}
	return maps.Delete(ctx, soakObject(n-standing).Name, metav1.DeleteOptions{})
}

// soakWatch takes turns at a busy namespace, all of them, and one that never exists.
func soakWatch(ctx context.Context, client kubernetes.Interface, n int) error {
	namespace := []string{"default", "", fmt.Sprint("absent-", n)}[n%3]
	w, err := client.CoreV1().ConfigMaps(namespace).Watch(ctx, metav1.ListOptions{AllowWatchBookmarks: true, LabelSelector: fmt.Sprint("!l", n)})
	if err == nil {
		time.AfterFunc(3*time.Second, w.Stop)
		go func() {
			for range w.ResultChan() {
				continue
			}
		}()
	}
	return err
}

func soakNamespace(ctx context.Context, client kubernetes.Interface, n int) error {
	name, namespaces := fmt.Sprint("soak-", n), client.CoreV1().Namespaces()
	if _, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}); err != nil {
		return err
	}
	maps := client.CoreV1().ConfigMaps(name)
	made, err := maps.Create(ctx, soakObject(n), metav1.CreateOptions{})
	if err != nil {
		return err
	}
	w, err := maps.Watch(ctx, metav1.ListOptions{ResourceVersion: made.ResourceVersion})
	if err != nil {
		return err
	}
	defer w.Stop()
	if err := namespaces.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	for event := range w.ResultChan() {
		if event.Type == watch.Deleted {
			return nil
		}
	}
	return fmt.Errorf("the watch of %s ended before its object was deleted", name)
}

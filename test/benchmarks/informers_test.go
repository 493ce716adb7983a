//go:build bench && e2e

package benchmarks

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

const informedObjects, informedSize = 2000, 10 << 10

// Neither side asks for gzip, which client-go would have to inflate and cpload would not.
func TestSpeedOfInformers(t *testing.T) {
	// This version streams a list, so many at once do not exhaust the machine.
	a := arenaOf(t, cluster.Newest, informedObjects, func() string {
		var text strings.Builder
		for text.Len() < informedSize {
			text.WriteString(rand.Text())
		}
		return text.String()[:informedSize]
	})
	for _, encoding := range []string{"json", "protobuf"} {
		t.Run("CPU/"+encoding, func(t *testing.T) {
			ours := func(n int) (int, time.Duration) { return n, a.informers(t, encoding, n, 2).cpu }
			us := inRounds(marginal(ours, 1, 41), marginal(a.peer(t, "informers", encoding), 1, 9))
			ratioRow(t, "CPU to sync an informer on 2,000 objects of 10 KiB in "+encoding+", to a client-go informer's", us[0], us[1], 0.2)
		})
	}
	t.Run("Memory", func(t *testing.T) {
		further := func(run func(n int) usage, more int) func() float64 {
			return func() float64 { return (run(1+more).peakMiB() - run(1).peakMiB()) / float64(more) }
		}
		mib := inRounds(
			further(func(n int) usage { return a.informers(t, "protobuf", n, 2) }, 120),
			further(func(n int) usage { return a.runPeer(t, "informers", "protobuf", n) }, 8))
		limitRow(t, "Peak memory for each further informer on that set, in MiB", mib[0], 2, 0.25)
		row(t, "The same for client-go's informer", byRound(mib[1]).text(0), "", false)
	})
}

// informers starts n at a rate, and stops the test unless each had every object from one list.
func (a arena) informers(t *testing.T, encoding string, n, rate int) usage {
	run, u := generate(t, a.kubeconfig, fmt.Sprintf(`%s, duration: %dms, drain: 4m,
		clients: [{name: g, count: %d, timeout: 4m, contentType: %s, gzip: false, informers: {objects: o, startRate: %d}}]`,
		`objects: [{name: o, resource: configmaps, existing: true, namespace: `+benchNamespace+`}]`, 1000*n/rate+2000, n, encoding, rate))
	var result struct {
		Runs []struct {
			Behaviours []struct{ Peaks map[string]int }
		}
	}
	must(t, json.Unmarshal([]byte(u.stdout), &result))
	cached := result.Runs[0].Behaviours[0].Peaks["cachedObjects"]
	if run.Totals.Succeeded != n || run.Totals.Bytes < n*informedObjects*informedSize || cached != n*informedObjects {
		t.Fatalf("%d informers made %d lists of %d bytes, and cached %d objects", n, run.Totals.Succeeded, run.Totals.Bytes, cached)
	}
	return u
}

// listing is a client whose informers list, whatever client-go's feature gate says.
type listing struct{ kubernetes.Interface }

func (listing) IsWatchListSemanticsUnSupported() bool { return true }

// typedInformers syncs n, one after another, and leaves them running.
func typedInformers(ctx context.Context, config *rest.Config, n int) error {
	for range n {
		informer := coreinformers.NewConfigMapInformer(listing{kubernetes.NewForConfigOrDie(config)}, benchNamespace, 0, cache.Indexers{})
		go informer.RunWithContext(ctx)
		<-informer.HasSyncedChecker().Done()
		if cached := len(informer.GetStore().ListKeys()); cached != informedObjects {
			return fmt.Errorf("%d objects cached, want %d", cached, informedObjects)
		}
	}
	return nil
}

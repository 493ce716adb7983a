//go:build e2e

package e2e

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
)

// watchWriter lets a test choose what becomes of each piece of a watch.
type watchWriter struct {
	http.ResponseWriter
	write func([]byte)
}

func (w watchWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w watchWriter) Write(p []byte) (int, error) {
	w.write(p)
	return len(p), nil
}

// silent keeps a watch open, and lets nothing through.
func silent(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
	next.ServeHTTP(watchWriter{w, func([]byte) {}}, r)
}

// gzipEachFlush compresses a watch as kube-apiserver 1.37 does a watch-list. It refuses a client that does not ask for that.
func gzipEachFlush(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
	if r.Header.Get("Accept-Encoding") != "gzip" {
		w.WriteHeader(http.StatusNotAcceptable)
		return
	}
	r.Header.Del("Accept-Encoding")
	w.Header().Set("Content-Encoding", "gzip")
	next.ServeHTTP(watchWriter{w, func(p []byte) {
		zip := gzip.NewWriter(w)
		_, _ = zip.Write(p) // a client that has gone ends the request
		zip.Close()
	}}, r)
}

func TestWhatAFrozenWatchNeverBringsIsUnfinished(t *testing.T) {
	t.Parallel()
	var rules []*faults.Rule
	for _, group := range []string{"informers", "controller", "agents"} {
		rules = append(rules, &faults.Rule{Group: "frozen-" + group, Watches: true, Fault: silent})
	}
	const spec = `
  objects: [{name: set, resource: configmaps, count: 5}]
  stages: [{duration: 2s, scale: 0}, {duration: 1s}]
  drain: 3s
  clients:
    - {name: writer, rate: 20, STEADY, requests: [{verb: patch, objects: set}]}
    - {name: KIND-informers, count: 3, informers: {objects: set, consumers: 2}}
    - {name: KIND-controller, qps: -1, controller: {objects: set}}
    - {name: KIND-agents, count: 2, qps: -1, nodeAgent: {pods: 2, statusInterval: 200ms}}
  thresholds: [{timing: staleness, max: 1m}, {timing: reconcile, max: 1m}, {timing: podLag, max: 1m}]`
	through := faults.Proxy(t, newest(t).Endpoint, rules...)
	frozen, healthy := start(t, through, strings.ReplaceAll(spec, "KIND", "frozen")), start(t, through, strings.ReplaceAll(spec, "KIND", "healthy"))

	r := actedWith(t, frozen, 3)
	writes := r.stats("writer", "patch").Succeeded
	equalCounts(t, "informers", r.by["frozen-informers"].Unfinished, map[string]int{"staleness": 3 * 2 * writes})
	equalCounts(t, "controller", r.by["frozen-controller"].Unfinished, map[string]int{"reconcile": writes})
	// A patch may be in the first list.
	agents := r.by["frozen-agents"]
	between(t, "podLag", agents.Unfinished["podLag"], max(r.stats("frozen-agents", "patch").Succeeded-agents.Timings["podLag"].Count, 10), 30)

	// The writes go on to the last moment, and the drain sees them in.
	for group, b := range actedWith(t, healthy, 0).by {
		equalCounts(t, group, b.Unfinished, nil)
	}
}

func TestWatchListsMayBeCompressed(t *testing.T) {
	t.Parallel()
	r := actedIn(t, start(t, faults.Proxy(t, newest(t).Endpoint,
		&faults.Rule{Group: "informers", Watches: true, Fault: gzipEachFlush},
		&faults.Rule{Group: "lists", Watches: true, Fault: gzipEachFlush},
	), `
  objects: [{name: set, resource: configmaps, count: 10, size: 10Ki}]
  stages: [{duration: 2s, scale: 0}, {duration: 1s}]
  clients:
    - {name: writer, rate: 5, STEADY, requests: [{verb: patch, objects: set}]}
    - {name: informers, count: 2, contentType: protobuf, informers: {objects: set, sync: watch-list}}
    - {name: lists, rate: 2, STEADY, requests: [{verb: list, objects: set, read: watch-list}]}`))
	flawless(t, r.Run)
	equal(t, "lists in place of a watch-list", r.stats("informers", "list").Attempts, 0)
	equal(t, "cached", r.by["informers"].Peaks["cachedObjects"], 20)
	equalCounts(t, "unfinished", r.by["informers"].Unfinished, nil)
}

func TestNodesStartAtTheirRateWithAllTheirWatches(t *testing.T) {
	const spec = `
  duration: 3s
  clients:
    - {name: nodes, count: 3, qps: -1, contentType: protobuf, nodeAgent: {pods: 2, allWatches: true, startRate: 1, sync: watch-list}}`
	c := newest(t)
	audit := c.Audit(t)
	r := actedIn(t, start(t, c.Endpoint, spec))
	equal(t, "syncs", r.by["nodes"].Timings["sync"].Count, 3)
	equalCounts(t, "unfinished", r.by["nodes"].Unfinished, nil)
	watches := slices.DeleteFunc(sentBy("nodes", audit()), func(r cluster.Request) bool { return r.Verb != "watch" })
	want := map[string]int{
		"configmaps": 4, "pods": 2, "secrets": 2, "services": 2, "nodes": 2,
		"namespaces": 1, "endpoints": 1, "endpointslices": 1, "csidrivers": 1, "runtimeclasses": 1, "networkpolicies": 1,
	}
	equal(t, "watches", len(watches), 3*18)
	for node := range slices.Chunk(watches, 18) { // one after another
		equalCounts(t, "a node's watches", countBy(node, func(r cluster.Request) string { return r.ObjectRef.Resource }), want)
	}
	for _, w := range watches {
		if !strings.Contains(w.RequestURI, "sendInitialEvents") || w.ObjectRef.Resource == "secrets" && !strings.Contains(w.ObjectRef.Name, r.ID) {
			t.Errorf("not a watch-list, or of a Secret that is not the run's: %s", w.RequestURI)
		}
	}
	leavesNothing(t, c, r.ID)

	onCore := actedIn(t, command(t, profile(spec), "run", "-", "-o=json", "--target=core"))
	equal(t, "watches on the core", watchesOf(t, onCore.Run, "nodes").Opened, 3*18)
	equalCounts(t, "unfinished on the core", onCore.by["nodes"].Unfinished, nil)
}

// listing is a client whose informers list, whatever client-go's feature gate says.
type listing struct{ kubernetes.Interface }

func (listing) IsWatchListSemanticsUnSupported() bool { return true }

// In each group, client 0 decodes what it gets and client 1 does not.
func TestInformersSendWhatClientGosOwnDo(t *testing.T) {
	t.Parallel()
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest})
	must(t, err)
	defer c.Close()
	var (
		restarting sync.RWMutex
		expiring   atomic.Pointer[sync.Map]
	)
	fault := func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		restarting.RLock()
		if users := expiring.Load(); users != nil {
			if _, again := users.LoadOrStore(r.Header.Get("Impersonate-User"), true); !again {
				query := r.URL.Query()
				query.Set("resourceVersion", "1")
				r.URL.RawQuery = query.Encode()
			}
		}
		restarting.RUnlock()
		next.ServeHTTP(w, r)
	}
	modes := []string{"list", "watch-list"}
	relay := faults.NewRelay(t, faults.Proxy(t, c.Endpoint,
		&faults.Rule{Group: modes[0], Watches: true, Fault: fault}, &faults.Rule{Group: modes[1], Watches: true, Fault: fault}))
	var written []int
	write := func() {
		made, err := c.Client.CoreV1().ConfigMaps("default").Create(t.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "step-"}}, metav1.CreateOptions{})
		must(t, err)
		version, err := strconv.Atoi(made.ResourceVersion)
		must(t, err)
		written = append(written, version)
	}
	write()
	audit := c.Audit(t)

	spec := `
  duration: 10m
  objects: [{name: set, resource: configmaps, existing: true, namespace: default}]
  clients:`
	for _, mode := range modes {
		spec += fmt.Sprintf(`
    - {name: %s, count: 2, as: {user: "%[1]s-{n}", groups: [system:masters]}, informers: {objects: set, sync: %[1]s}}`, mode)
		config := relay.Config(cluster.Admin)
		config.UserAgent, config.Impersonate.UserName, config.Impersonate.Groups = "client-go ("+mode+")", mode+"-own", []string{"system:masters"}
		var client kubernetes.Interface = kubernetes.NewForConfigOrDie(config)
		if mode == "list" {
			client = listing{client}
		}
		go coreinformers.NewConfigMapInformer(client, "default", 0, cache.Indexers{}).RunWithContext(t.Context())
	}
	p := start(t, relay.Endpoint, spec, "--scrape=false")

	// sent has each user's requests, with a random timeout left out and a version given as the writes that it includes.
	sent := func() map[string][]string {
		all := map[string][]string{}
		for _, r := range audit() {
			if uri, err := url.Parse(r.RequestURI); err == nil && r.ObjectRef.Resource == "configmaps" {
				query := uri.Query()
				for _, key := range []string{"timeout", "timeoutSeconds"} {
					if query.Has(key) {
						query.Set(key, "random")
					}
				}
				if version, _ := strconv.Atoi(query.Get("resourceVersion")); version > 1 {
					n, _ := slices.BinarySearch(written, version+1)
					query.Set("resourceVersion", fmt.Sprint("write", n))
				}
				all[r.ImpersonatedUser.Username] = append(all[r.ImpersonatedUser.Username], uri.Path+"?"+query.Encode())
			}
		}
		return all
	}
	settle := func(step string, counts ...int) {
		p.Await("the requests of "+step, func() bool {
			all := sent()
			return !slices.ContainsFunc([]string{"-own", "-0", "-1"}, func(user string) bool {
				return len(all[modes[0]+user]) < counts[0] || len(all[modes[1]+user]) < counts[1]
			})
		})
		write()
		time.Sleep(2 * time.Second) // for its event to arrive
	}
	settle("a start", 2, 1)
	relay.Refuse(t, 500*time.Millisecond)
	settle("a refused connection", 3, 2)
	restarting.Lock()
	relay.Cut()
	write()
	err = c.Crash(t.Context())
	if err == nil { // its cache is ready
		_, err = c.Client.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	}
	restarting.Unlock()
	must(t, err)
	settle("a restart", 6, 4)
	expiring.Store(new(sync.Map))
	relay.Cut()
	settle("a 410", 9, 6)
	all := sent()
	p.Signal(syscall.SIGINT)

	for _, mode := range modes {
		want := strings.Join(all[mode+"-own"], "\n")
		t.Logf("by %s:\n%s", mode, want)
		equal(t, mode+", decoding", strings.Join(all[mode+"-0"], "\n"), want)
		equal(t, mode+", scanning", strings.Join(all[mode+"-1"], "\n"), want)
	}
}

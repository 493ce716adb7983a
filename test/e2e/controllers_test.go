//go:build e2e

package e2e

import (
	"encoding/json"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// acted is a run, with the figures of each group's one behaviour.
type acted struct {
	plugin.Run
	by map[string]actedFigures
}

type actedFigures struct {
	Clients       string
	Counts, Peaks map[string]int
	Timings       map[string]plugin.Histogram
	Unfinished    map[string]int
	Managers      []string
}

func actedIn(t *testing.T, p *plugin.Process) acted {
	t.Helper()
	return actedWith(t, p, 0)
}

func actedWith(t *testing.T, p *plugin.Process, exit int) acted {
	t.Helper()
	r := acted{p.Exits(exit).Result().Runs[0], map[string]actedFigures{}}
	var result struct {
		Runs []struct{ Behaviours []actedFigures }
	}
	must(t, json.Unmarshal([]byte(p.Stdout()), &result))
	for _, b := range result.Runs[0].Behaviours {
		r.by[b.Clients] = b
		t.Logf("%s: %v %v %v", b.Clients, b.Counts, b.Peaks, b.Managers)
	}
	return r
}

func (r acted) stats(group, verb string) (sum plugin.Stats) {
	for _, s := range r.Series {
		if s.Clients == group && s.Verb == verb {
			sum.Attempts += s.Attempts
			sum.Succeeded += s.Succeeded
		}
	}
	return sum
}

// actOnBoth runs a spec on each target. On the real server, it also holds the attempts of
// every group with a behaviour against the audit log.
func actOnBoth(t *testing.T, spec string, check func(*testing.T, acted)) {
	t.Run("core", func(t *testing.T) {
		check(t, actedIn(t, plugin.Start(t, plugin.Command{Args: []string{"run", "-", "-o=json", "--target=core"}, Stdin: profile(spec)})))
	})
	t.Run("cluster", func(t *testing.T) {
		c := newest(t)
		audit := c.Audit(t)
		r := actedIn(t, start(t, c.Endpoint, spec))
		check(t, r)
		requests := audit()
		for group := range r.by {
			logged := countBy(sentBy(group, requests), verbOf)
			for verb, logs := range map[string]string{"list": "list", "update": "update", "apply": "patch"} {
				equal(t, group+": attempts to "+verb+" against the audit log", r.stats(group, verb).Attempts, logged[logs])
			}
			equal(t, group+": watches against the audit log", watchesOf(t, r.Run, group).Opened, logged["watch"])
		}
		leavesNothing(t, c, r.ID)
	})
}

func TestInformersCostWhatTheirDesignImplies(t *testing.T) {
	actOnBoth(t, `
  objects: [{name: set, resource: configmaps, count: 10, size: 2Ki}]
  stages: [{duration: 1s, scale: 0}, {duration: 1s}, {duration: 2s, scale: 0}]
  clients:
    - {name: writer, rate: 10, STEADY, requests: [{verb: patch, objects: set}]}
    - {name: shared, informers: {objects: set, consumers: 4, resync: 1s}}
    - {name: each, contentType: protobuf, informers: {objects: set, consumers: 4, shared: false}}
    - {name: streaming, informers: {objects: set, sync: watch-list, trim: true}}
    - {name: metadata, contentType: protobuf, informers: {objects: set, metadataOnly: true}}
    - {name: restarted, count: 2, informers: {objects: set, restartAt: [2500ms]}}`, func(t *testing.T, r acted) {
		flawless(t, r.Run)
		type cost struct{ lists, starts, syncs, unsynced, relists, objects int }
		for group, want := range map[string]cost{
			"shared":    {lists: 1, starts: 1, syncs: 1, objects: 10},
			"each":      {lists: 4, starts: 4, syncs: 4, objects: 40},
			"streaming": {lists: 0, starts: 1, syncs: 1, objects: 10},
			"metadata":  {lists: 1, starts: 1, syncs: 1, objects: 10},
			"restarted": {lists: 4, starts: 4, syncs: 4, objects: 20},
		} {
			b := r.by[group]
			equal(t, group, cost{
				r.stats(group, "list").Attempts, b.Counts["starts"], b.Timings["sync"].Count,
				b.Counts["unsynced"], b.Counts["relists"], b.Peaks["cachedObjects"],
			}, want)
		}
		writes := r.stats("writer", "patch").Succeeded
		for group, consumers := range map[string]int{"shared": 4, "each": 4, "streaming": 1, "metadata": 1} {
			equal(t, group+": samples of staleness", r.by[group].Timings["staleness"].Count, writes*consumers)
		}
		between(t, "resyncs", r.by["shared"].Counts["resyncs"], 40, 160)
		equal(t, "resyncs that nobody asked for", r.by["each"].Counts["resyncs"], 0)

		const payloads = 10 * 2048
		whole, trimmed := r.by["shared"].Peaks, r.by["streaming"].Peaks
		equal(t, "a whole cache", whole["cacheBytes"], whole["untrimmedBytes"])
		equal(t, "a trimmed cache", trimmed["cacheBytes"], trimmed["trimmedBytes"])
		equal(t, "the size before trimming", trimmed["untrimmedBytes"], whole["untrimmedBytes"])
		between(t, "what trimming saves", whole["untrimmedBytes"]-whole["trimmedBytes"], payloads, 2*payloads)
		between(t, "a cache of metadata", r.by["metadata"].Peaks["cacheBytes"], 1, whole["cacheBytes"]-payloads)
	})
}

func TestInformersReportWhatGoesWrong(t *testing.T) {
	r := actedIn(t, start(t, faults.Proxy(t, newest(t).Endpoint,
		&faults.Rule{Group: "hung", Watches: true, Fault: faults.Hang},
		&faults.Rule{Group: "refused", Watches: true, Fault: faults.Script(refuseWatchList)},
		&faults.Rule{Group: "expired", Watches: true, Fault: faults.Script(faults.Expired)},
	), `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 4s
  drain: 1s
  clients:
    - {name: hung, informers: {objects: set, sync: watch-list}}
    - {name: refused, informers: {objects: set, sync: watch-list}}
    - {name: expired, informers: {objects: set}}`))
	equal(t, "unsynced", r.by["hung"].Counts["unsynced"], 1)
	between(t, "the wait of one that never synced", r.by["hung"].Timings["sync"].MaxMs, 2000, math.Inf(1))
	equal(t, "lists in place of a watch-list", r.stats("refused", "list").Succeeded, 1)
	equal(t, "warnings", countBy(r.Warnings, func(w struct{ Code, Message string }) string { return w.Code })["watch-list-off"], 1)
	equal(t, "re-lists after a 410", r.by["expired"].Counts["relists"], 1)
	equal(t, "resyncs after a 410", r.by["expired"].Counts["resyncs"], 0)
}

func refuseWatchList(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	http.Error(w, "sendInitialEvents is forbidden", http.StatusUnprocessableEntity)
}

func TestControllersReconcileAndRetry(t *testing.T) {
	actOnBoth(t, `
  objects: [{name: set, resource: configmaps, count: 6}, {name: broken, resource: configmaps, count: 1}]
  stages: [{duration: 1s, scale: 0}, {duration: 1s}, {duration: 2s, scale: 0}]
  drain: 1s
  clients:
    - {name: writer, rate: 20, STEADY, requests: [{verb: patch, objects: set}]}
    - {name: healthy, count: 2, qps: -1, contentType: protobuf, controller: {objects: set}}
    - {name: stuck, controller: {objects: set, workers: 1, work: 1h}}
    - {name: queue, qps: 200, controller: {objects: broken, failing: 1}}
    - {name: tight, qps: 200, controller: {objects: broken, failing: 1, retry: tight}}`, func(t *testing.T, r acted) {
		equal(t, "writes", r.stats("writer", "patch").Succeeded, 20)
		for group, pending := range map[string]int{"healthy": 0, "stuck": 20} {
			b := r.by[group]
			equal(t, group+": changes, samples, pending and unfinished",
				[4]int{b.Counts["changes"], b.Timings["reconcile"].Count, b.Counts["pending"], b.Unfinished["reconcile"]},
				[4]int{20, 20 - pending, pending, pending})
		}
		updates, healthy := r.stats("healthy", "update"), r.by["healthy"].Counts
		between(t, "updates", updates.Succeeded, 1, 20)
		equal(t, "reconciles", healthy["reconciles"], updates.Attempts)
		equal(t, "retries", healthy["retries"], updates.Attempts-updates.Succeeded)
		between(t, "a queue that folds duplicates", r.by["stuck"].Peaks["queueDepth"], 1, 6)

		queue, tight := r.stats("queue", "update"), r.stats("tight", "update")
		equal(t, "successes with an object that always fails", queue.Succeeded+tight.Succeeded, 0)
		// From 5 ms and doubling, the eleventh attempt would come after 5.1 s.
		between(t, "attempts of the work queue", queue.Attempts, 2, 10)
		between(t, "attempts of the tight loop", tight.Attempts, 10*queue.Attempts, math.MaxInt)
	})
}

func TestAFightReportsFlipsAndManagers(t *testing.T) {
	actOnBoth(t, `
  objects:
    - {name: a, resource: configmaps, count: 2}
    - {name: b, resource: secrets, count: 2}
    - {name: c, resource: configmaps, count: 2}
  duration: 2s
  clients:
    - {name: forced, count: 2, qps: 20, fight: {objects: a}}
    - {name: updated, count: 2, qps: 20, fight: {objects: b, verb: update}}
    - {name: polite, count: 2, qps: 20, fight: {objects: c, force: false}}`, func(t *testing.T, r acted) {
		for group, verb := range map[string]string{"forced": "apply", "updated": "update"} {
			b, acknowledged := r.by[group], r.stats(group, verb).Succeeded
			// Each client may have had one write in flight at the end.
			between(t, group+": flips", b.Counts["flips"], max(5, acknowledged-2), acknowledged)
			equal(t, group+": managers", strings.Join(b.Managers, " "), "cpload-"+group+"-0 cpload-"+group+"-1")
		}
		equal(t, "conflicts with force", r.by["forced"].Counts["conflicts"], 0)
		equal(t, "flips without force", r.by["polite"].Counts["flips"], 2)
		between(t, "conflicts without force", r.by["polite"].Counts["conflicts"], 2, r.stats("polite", "apply").Attempts-2)
	})
}

func TestBehavioursOnACustomResource(t *testing.T) {
	c := newest(t)
	c.Define(t, "Sprocket", "Cluster")
	r := actedIn(t, start(t, c.Endpoint, `
  objects: [{name: a, resource: sprockets, count: 3, size: 1Ki}, {name: b, resource: sprockets, count: 1}]
  stages: [{duration: 500ms}, {duration: 1500ms, scale: 0}]
  clients:
    - {name: writer, rate: 10, STEADY, requests: [{verb: patch, objects: a}]}
    - {name: cache, informers: {objects: a, trim: true}}
    - {name: metadata, informers: {objects: a, metadataOnly: true, sync: watch-list}}
    - {name: operator, qps: -1, controller: {objects: a}}
    - {name: rivals, count: 2, fight: {objects: b}}`, "--allow-unsafe"))
	cached := r.by["cache"].Peaks
	between(t, "what trimming saves", cached["untrimmedBytes"]-cached["cacheBytes"], 3<<10, 9<<10)
	equal(t, "objects cached as metadata", r.by["metadata"].Peaks["cachedObjects"], 3)
	between(t, "updates", r.stats("operator", "update").Succeeded, 1, 5)
	equal(t, "pending", r.by["operator"].Counts["pending"], 0)
	equal(t, "managers", len(r.by["rivals"].Managers), 2)
}

// A bookmark comes 2 s before each timeout, so it is 40 events old when the watch resumes.
const idleWatchers = `
  namespaces: 1
  objects: [{name: idle, resource: configmaps, count: 2}, {name: busy, resource: configmaps, count: 5}]
  duration: 6s
  clients:
    - {name: churn, rate: 20, STEADY, requests: [{verb: patch, objects: busy}]}
    - {name: without, count: 3, watches: [{objects: idle, timeout: 5s, bookmarks: false}]}`

func expiredAndListed(t *testing.T, r plugin.Run) {
	t.Helper()
	w := watchesOf(t, r, "without")
	equal(t, "expiries and restarts without bookmarks", [2]int{w.Expired, w.Restarts}, [2]int{3, 0})
}

func TestBookmarksSpareIdleWatchersARelist(t *testing.T) {
	r, _ := runOnCore(t, "{watchCache: {shardEvents: 75}}", idleWatchers+`
    - {name: with, count: 3, watches: [{objects: idle, timeout: 5s}]}`)
	expiredAndListed(t, r)
	w := watchesOf(t, r, "with")
	equal(t, "expiries and restarts with bookmarks", [2]int{w.Expired, w.Restarts}, [2]int{0, 0})
}

// kube-apiserver's history is short only without its watch cache, and then it sends no bookmarks.
func TestIdleWatchersRelistAfterACompaction(t *testing.T) {
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest, Flags: []string{"--watch-cache=false", "--etcd-compaction-interval=1s"}})
	must(t, err)
	defer c.Close()
	audit := c.Audit(t)
	expiredAndListed(t, run(t, c.Endpoint, idleWatchers))
	equalCounts(t, "the audit log", countBy(sentBy("without", audit()), verbOf), map[string]int{"watch": 9, "list": 3})
}

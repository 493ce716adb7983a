//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
)

const keptData = `
  params: {objects: 30, colour: red}
  namespaces: 2
  duration: 500ms
  objects:
    - {name: locks, resource: leases, count: 4}
    - {name: data, count: $(params.objects), template: {apiVersion: v1, kind: ConfigMap, data: {colour: $(params.colour)}}}
  clients:
    - name: g
      qps: -1
      rate: 100
      requests: [{verb: get, objects: data}, {verb: update, objects: data}, {verb: update, objects: locks}, {verb: create, objects: data}, {verb: delete, objects: data}]
      watches: [{objects: data, scope: cluster}]`

func TestKeptObjectsServeManyRunsAndGoOnlyByTheirID(t *testing.T) {
	c := newest(t)
	const spec = keptData
	for name, where := range map[string][]string{"in its own namespaces": nil, "as a tenant": {"--context", cluster.Tenant, "-n", c.TenantNamespace(t)}} {
		t.Run(name, func(t *testing.T) {
			with := func(flags ...string) []string { return append(flags, where...) }
			first := start(t, c.Endpoint, spec, with("--keep")...).Exits(0).Says("and kept", "--reuse")
			id := first.Result().Runs[0].ID
			kept := c.Objects(t, id)
			equal(t, "objects, with the marker", len(slices.DeleteFunc(slices.Clone(kept), func(o string) bool { return strings.HasPrefix(o, "namespaces") })), 30+4+1)

			audit := c.Audit(t)
			// The sets are matched by name, in any order.
			locks := "    - {name: locks, resource: leases, count: 4}\n"
			reordered := strings.Replace(strings.Replace(spec, locks, "", 1), "  clients:", locks+"  clients:", 1)
			for _, r := range start(t, c.Endpoint, reordered, with("--reuse", id, "--repeat", "2", "--verify")...).Exits(0).Result().Runs {
				flawless(t, r)
				w := watchesOf(t, r, "g")
				between(t, "events that were timed", w.Lag.Count, 5, w.Events)
				between(t, "the longest lag, on this run's own clock", w.Lag.MaxMs, 0, 1000*r.MeasuredSeconds+2000)
			}
			for _, r := range sentBy("setup", audit()) {
				if r.Verb == "create" && !r.DryRun() && r.ObjectRef.Name != "" && !regexp.MustCompile(`-p\d+$|-alive-`).MatchString(r.ObjectRef.Name) {
					t.Errorf("a run on kept objects made %s", r.ObjectRef.Name)
				}
			}
			equal(t, "what is there after them", fmt.Sprint(c.Objects(t, id)), fmt.Sprint(kept))

			start(t, c.Endpoint, spec, with("--reuse", id, "--set", "objects=31")...).Exits(2).Says(`objects "data": the count is 31, and was 30`)
			start(t, c.Endpoint, spec, with("--reuse", id, "--set", "colour=blue")...).Exits(2).Says("the template, or a parameter in it, has changed")
			start(t, c.Endpoint, strings.ReplaceAll(spec, "locks", "leases"), with("--reuse", id)...).Exits(2).Says(`no set of that name was kept, only "locks", "data"`)

			listed := cpload(t, c.Endpoint, "", with("cleanup", "--dry-run")...).Exits(0).Stdout()
			if !regexp.MustCompile("run " + id + ".*kept for --reuse").MatchString(listed) {
				t.Errorf("cleanup lists:\n%s", listed)
			}
			cpload(t, c.Endpoint, "", with("cleanup", "--yes", "--run-id", id)...).Exits(0)
			leavesNothing(t, c, id)
			start(t, c.Endpoint, spec, with("--reuse", id)...).Exits(2).Says("has kept nothing here")
		})
	}
}

func TestKeepLeavesNothingOfASetUpThatFailedAndReuseNoticesALoss(t *testing.T) {
	c := newest(t)
	const spec = `
  duration: 200ms
  objects: [{name: data, resource: configmaps, count: 10}]
  clients: [{name: g, STEADY, rate: 20, requests: [{verb: get, objects: data}]}]`
	// The label is too long only from the tenth object on, so the plan's dry run passes.
	broken := strings.Replace(spec, "count: 10}", `count: 10},
    {name: bad, count: 11, template: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {n: "`+strings.Repeat("x", 62)+`$(object.index)"}}}}`, 1)
	leavesNothing(t, c, start(t, c.Endpoint, broken, "--keep").Exits(1).Says("63").RunID())

	id := run(t, c.Endpoint, spec, "--keep").ID
	must(t, c.Client.CoreV1().ConfigMaps("cpload-"+id+"-0").Delete(t.Context(), "cpload-"+id+"-0-3", metav1.DeleteOptions{}))
	start(t, c.Endpoint, spec, "--reuse", id).Exits(1).Says("only 9 of the 10")
	start(t, c.Endpoint, spec, "--keep", "--repeat", "2").Exits(2).Says("a set of objects for every run")
	cpload(t, c.Endpoint, "", "cleanup", "--yes", "--run-id", id).Exits(0)
}

func TestOnlyOneRunAtATimeWorksOnKeptObjects(t *testing.T) {
	c := newest(t)
	long := strings.Replace(keptData, "500ms", "2m", 1)
	first := start(t, c.Endpoint, long, "--keep")
	first.AwaitLoad()
	id := first.RunID()
	for range 2 { // beside the run that keeps them, and then beside one that reuses them
		start(t, c.Endpoint, keptData, "--reuse", id).Exits(1).Says("are in use by run", first.RunID())
		first.Signal(syscall.SIGINT)
		totals := first.Exits(130).Result().Runs[0].Totals
		equal(t, "the first run's rejections", len(totals.Rejections), 0)
		first = start(t, c.Endpoint, long, "--reuse", id)
		first.AwaitLoad()
	}

	first.Signal(syscall.SIGKILL)
	first.Exits(-1)
	start(t, c.Endpoint, keptData, "--reuse", id).Exits(1).Says("for a minute if it was killed")
	// A lock's age is on the server's clock, which this proxy puts ahead.
	later := func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		w.Header().Set("Date", time.Now().Add(2*time.Minute).UTC().Format(http.TimeFormat))
		next.ServeHTTP(w, r)
	}
	flawless(t, run(t, faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "setup", Fault: later}), keptData, "--reuse", id))
	removeRun(t, c, id)
}

// A lock is one of the run's own kinds where it cannot be a Lease, and such a kind may have a finalizer.
func TestARunEndsOnlyOnceItsLockIsGone(t *testing.T) {
	c := newest(t)
	p := start(t, c.Endpoint, strings.Replace(keptData, "500ms", "2m", 1), "--keep")
	p.AwaitLoad()
	id := p.RunID()
	leases, lock := c.Client.CoordinationV1().Leases("cpload-"+id+"-0"), "cpload-"+id+"-alive-lock"
	setFinalizers := func(list string) error {
		_, err := leases.Patch(t.Context(), lock, types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`), metav1.PatchOptions{})
		return err
	}
	must(t, setFinalizers(`["example.test/slow"]`))
	finalized := make(chan error, 1)
	go func() {
		pause.While(t.Context(), 20*time.Millisecond, func() bool {
			lease, err := leases.Get(t.Context(), lock, metav1.GetOptions{})
			return err == nil && lease.DeletionTimestamp == nil
		})
		time.Sleep(time.Second)
		finalized <- setFinalizers("null")
	}()
	p.Signal(syscall.SIGINT)
	p.Exits(130)
	_, err := leases.Get(t.Context(), lock, metav1.GetOptions{})
	equal(t, "the lock is gone", apierrors.IsNotFound(err), true)
	must(t, <-finalized)
	removeRun(t, c, id)
}

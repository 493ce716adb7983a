//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// The tests named TestTransports are one suite, in which both transports must give the same results.

// transport is a value of --transport.
type transport string

const (
	builtin  transport = "builtin"
	clientGo transport = "client-go"
)

func onEachTransport(t *testing.T, test func(*testing.T, transport)) {
	for _, tr := range []transport{builtin, clientGo} {
		t.Run(string(tr), func(t *testing.T) { test(t, tr) })
	}
}

func (tr transport) flag() string { return "--transport=" + string(tr) }

// command is a confirmed run that prints JSON.
func (tr transport) command(kubeconfig, spec string, flags ...string) plugin.Command {
	return plugin.Command{Stdin: profile(spec), Args: append([]string{"run", "-", "--yes", "-o", "json", "--scrape=false", "--kubeconfig", kubeconfig, tr.flag()}, flags...)}
}

// result returns what a run that exits 0 measured, and checks that it did not fall back to the other transport.
func (tr transport) result(t *testing.T, p *plugin.Process) plugin.Run {
	t.Helper()
	r := p.Exits(0).Result().Runs[0]
	equal(t, "transport", r.Transport, string(tr))
	return r
}

func (tr transport) run(t *testing.T, e cluster.Endpoint, spec string, flags ...string) plugin.Run {
	t.Helper()
	return tr.result(t, plugin.Start(t, tr.command(e.Kubeconfig(t), spec, flags...)))
}

// ownServer is for a test that needs flags, or leaves a server the worse for wear.
func ownServer(t *testing.T, flags ...string) *cluster.Cluster {
	t.Helper()
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest, Flags: flags})
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestTransportsMatchTheAuditLog(t *testing.T) {
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		onEachTransport(t, func(t *testing.T, tr transport) {
			equal(t, "transport", exercise(t, c, "resource: configmaps, size: 1Ki", "contentType: json", tr.flag()).Transport, string(tr))
		})
	})
}

func TestTransportsSendTheSameHeaders(t *testing.T) {
	c := newest(t)
	// These differ from run to run: its ID, versions, page tokens, and the numbers of objects, and so the lengths of bodies.
	varying := regexp.MustCompile(`continue=[^&]+|\d+`)
	groups := map[string]string{
		"plain": "requests: " + everyVerb("set"),
		"masked": `contentType: protobuf, gzip: false, as: {user: "bot/{n}", groups: [testers, others]}, watches: [{objects: set}],
       requests: [{verb: list, objects: set, limit: 2, metadataOnly: true, labelSelector: "cpload/bucket in (0,1,2)"}, {verb: update, objects: set}]`,
		"plugged": "context: bob, requests: [{verb: get, objects: set}, {verb: patch, objects: set}]",
	}
	spec := `
  objects: [{name: set, resource: configmaps, count: 5, pool: 20}]
  duration: 1m
  clients:`
	for name, fields := range groups {
		spec += fmt.Sprintf("\n    - {name: %s, qps: -1, concurrency: 1, total: 30, %s}", name, fields)
	}
	forms := map[transport][]string{}
	onEachTransport(t, func(t *testing.T, tr transport) {
		relay := faults.NewFrameRelay(t, c.Endpoint, func(string, int) faults.Fate { return faults.Served })
		kubeconfig, credential := execKubeconfig(t, relay.Endpoint, cluster.Bob)
		handOut(t, credential, tokenOf(c, cluster.Bob))
		r := tr.result(t, plugin.Start(t, tr.command(kubeconfig, spec)))
		flawless(t, r)
		for group := range groups {
			for _, fields := range relay.Headers(group) {
				var lines []string
				for _, f := range fields {
					value := strings.NewReplacer(r.ID, "RUN", cluster.Secret, "SECRET").Replace(f.Value)
					lines = append(lines, f.Name+": "+varying.ReplaceAllString(value, "N"))
				}
				slices.Sort(lines)
				forms[tr] = append(forms[tr], strings.Join(lines, " | "))
			}
		}
		slices.Sort(forms[tr])
	})
	ours, theirs := strings.Join(slices.Compact(forms[builtin]), "\n"), strings.Join(slices.Compact(forms[clientGo]), "\n")
	equal(t, "the builtin transport's requests", ours, theirs)
	for _, field := range []string{"Bearer alice-SECRET", "Bearer bob-SECRET", "impersonate-group: others", "content-length: N", "watch=true", ":method: DELETE"} {
		equal(t, "a request has "+field, strings.Contains(ours, field), true)
	}
}

// The captured failures in the unit tests cover the causes that differ only in a message. The tests of
// credentials cover a 401, with which the server would close the connection that the proxy shares among these groups.
func TestTransportsGiveTheSameCauses(t *testing.T) {
	c := newest(t)
	header := func(name, value string) faults.Fault {
		return faults.Alter(func(r *http.Request) { r.Header.Set(name, value) })
	}
	query := func(q string) faults.Fault { return faults.Alter(func(r *http.Request) { r.URL.RawQuery = q }) }
	answer := func(code int, contentType, body string) faults.Fault {
		return func(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(code)
			fmt.Fprint(w, body)
		}
	}
	cases := []struct {
		cause, verb string
		fault       faults.Fault
	}{
		{"forbidden", "patch", header("Impersonate-User", cluster.Nobody)},
		{"not-found", "get", faults.Alter(func(r *http.Request) { r.URL.Path += "-absent" })},
		{"bad-request", "patch", header("Content-Type", "text/plain")},
		{"invalid", "list", query("resourceVersionMatch=Exact")},
		{"server-timeout", "patch", query("timeout=1ns")},
		{"max-inflight", "patch", faults.TooManyRequests},
		{"unavailable", "get", answer(http.StatusBadGateway, "text/plain", "")},
		{"bad-response", "get", answer(http.StatusOK, "text/html", "<p>Log in")},
		{"bad-response", "get", answer(http.StatusOK, "application/json", `{"kind":"ConfigMap","data":`)},
		{"stream-reset", "list", faults.Abandon},
		{"client-timeout", "patch", faults.Hang},
		{"client-timeout", "list", faults.Drip(200, 300*time.Millisecond)},
	}
	onEachTransport(t, func(t *testing.T, tr transport) {
		spec := `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 1m
  clients:`
		var rules []*faults.Rule
		var want []string
		for i, test := range cases {
			for _, encoding := range []string{"json", "protobuf"} {
				group := fmt.Sprint(encoding, i)
				spec += fmt.Sprintf("\n    - {name: %s, contentType: %s, concurrency: 1, total: 2, timeout: 3s, requests: [{verb: %s, objects: set}]}", group, encoding, test.verb)
				rules, want = append(rules, &faults.Rule{Group: group, Fault: faults.Script(test.fault)}), append(want, test.cause)
			}
		}
		r := tr.run(t, faults.Proxy(t, c.Endpoint, rules...), spec)
		for i, rule := range rules {
			s := seriesOf(t, r, rule.Group)
			equalCounts(t, "causes of "+rule.Group, s.Rejections, map[string]int{want[i]: 1})
			equal(t, rule.Group+": attempts, arrivals and successes", [3]int{s.Attempts, len(rule.Arrivals()), s.Succeeded}, [3]int{2, 2, 1})
		}
	})
}

func TestTransportsTimeABodyToItsLastByte(t *testing.T) {
	onEachTransport(t, func(t *testing.T, tr transport) {
		r := tr.run(t, faults.Proxy(t, newest(t).Endpoint,
			&faults.Rule{Group: "slow", Fault: faults.Drip(10, 50*time.Millisecond)},
			&faults.Rule{Group: "endless", Fault: faults.Drip(200, 300*time.Millisecond)},
		), `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 1s
  clients:
    - {name: slow, rate: 5, STEADY, requests: [{verb: list, objects: set, limit: 10}]}
    - {name: endless, rate: 5, STEADY, timeout: 1s, requests: [{verb: list, objects: set, limit: 10}]}`)
		slow, endless := seriesOf(t, r, "slow"), seriesOf(t, r, "endless")
		equal(t, "slow lists that succeeded", slow.Succeeded, 5)
		between(t, "their time at the server", slow.Latency.Server.P50Ms, 500, 60_000)
		equalCounts(t, "endless lists", endless.Rejections, map[string]int{"client-timeout": 5})
		between(t, "their latency", endless.Latency.Total.P50Ms, 999, 30_000)
	})
}

// padded is large when it is sent and small when it is stored, since stringData replaces data. size is a multiple of 4.
func padded(size int) string {
	return "template: {apiVersion: v1, kind: Secret, stringData: {key: replaced}, data: {key: " + strings.Repeat("x", size) + "}}"
}

func TestTransportsCarryAWriteOf3MiB(t *testing.T) {
	c := newest(t)
	// kube-apiserver reads up to 3 MiB, and etcd stores half of that.
	spec := `
  objects:
    - {name: fits, count: 0, ` + padded(3<<20-1<<10) + `}
    - {name: over, count: 0, resource: configmaps, size: 3Mi}
  duration: 1m
  clients:
    - {name: fits, qps: -1, concurrency: 2, total: 4, requests: [{verb: create, objects: fits}]}
    - {name: over, qps: -1, concurrency: 2, total: 4, requests: [{verb: create, objects: over}]}`
	onEachTransport(t, func(t *testing.T, tr transport) {
		audit := c.Audit(t)
		r := tr.run(t, c.Endpoint, spec)
		equal(t, "writes just under the limit that succeeded", seriesOf(t, r, "fits").Succeeded, 4)
		equalCounts(t, "writes just over it", seriesOf(t, r, "over").Rejections, map[string]int{"too-large": 4})
		equal(t, "writes in the audit log", [2]int{len(sentBy("fits", audit())), len(sentBy("over", audit()))}, [2]int{4, 4})
		leavesNothing(t, c, r.ID)
	})
}

func TestTransportsCarryAListOf100MB(t *testing.T) {
	c := ownServer(t)
	const namespace, count, size = "kube-node-lease", 100, 1_000_000
	var creates errgroup.Group
	creates.SetLimit(4)
	for i := range count {
		creates.Go(func() error {
			_, err := c.Client.CoreV1().ConfigMaps(namespace).Create(t.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("large-", i)}, Data: map[string]string{"data": strings.Repeat("x", size)},
			}, metav1.CreateOptions{})
			return err
		})
	}
	must(t, creates.Wait())
	whole, err := c.Client.CoreV1().RESTClient().Get().Namespace(namespace).Resource("configmaps").SetHeader("Accept", "application/json").DoRaw(t.Context())
	must(t, err)
	between(t, "bytes that client-go reads", len(whole), count*size, count*(size+1000))

	// A list with a limit is read for its token, and one without is only counted.
	groups := map[string]string{"counted": "gzip: false, requests: [{verb: list, objects: set}]",
		"read": "gzip: false, requests: [{verb: list, objects: set, limit: 500}]", "gzip": "requests: [{verb: list, objects: set, limit: 500}]"}
	spec := `
  objects: [{name: set, resource: configmaps, existing: true, namespace: ` + namespace + `}]
  duration: 1m
  clients:`
	for name, fields := range groups {
		spec += fmt.Sprintf("\n    - {name: %s, concurrency: 1, total: 1, %s}", name, fields)
	}
	onEachTransport(t, func(t *testing.T, tr transport) {
		r := tr.run(t, c.Endpoint, spec, "--context", cluster.Admin)
		flawless(t, r)
		for _, s := range r.Series {
			// The list's version may have gained a digit.
			between(t, "plain bytes of "+s.Clients, s.PlainBytes, len(whole), len(whole)+1)
			equal(t, s.Clients+" came compressed", s.Bytes < s.PlainBytes, s.Clients == "gzip")
		}
	})
}

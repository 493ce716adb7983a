//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	reviewv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// diagnosed checks that a finished run has exactly the given finding, and that its evidence holds each of texts.
func diagnosed(t *testing.T, p *plugin.Process, code string, texts ...string) result.Run {
	t.Helper()
	r := wholeRun(t, p)
	var codes []string
	var evidence string
	for _, f := range r.Findings {
		codes, evidence = append(codes, f.Code), evidence+f.Evidence
		t.Log(f)
	}
	equal(t, "findings", strings.Join(codes, ", "), code)
	for _, text := range texts {
		equal(t, "the evidence says "+text, strings.Contains(evidence, text), true)
	}
	return r
}

// oneGroup is three seconds of one group's requests on small objects.
func oneGroup(fields string) string {
	return "\n  duration: 3s\n  objects: [{name: o, resource: configmaps, count: 30}]\n  clients: [{name: c, " + fields + "}]"
}

const (
	fewGets    = "STEADY, rate: 20, requests: [{verb: get, objects: o}]"
	fewPatches = "STEADY, rate: 8, requests: [{verb: patch, objects: o}]"
)

// install creates a cluster-wide object until the test ends.
func install(t *testing.T, c *cluster.Cluster, collection, name, fields string) {
	t.Helper()
	api := c.Client.CoreV1().RESTClient()
	body := fmt.Appendf(nil, `{"metadata":{"name":%q},%s}`, name, fields)
	must(t, api.Post().AbsPath(collection).SetHeader("Content-Type", "application/json").Body(body).Do(t.Context()).Error())
	t.Cleanup(func() {
		must(t, api.Delete().AbsPath(collection, name).Do(context.WithoutCancel(t.Context())).Error())
	})
}

// tightLevel gives a user a level of three seats, and returns a group's `as` for that user.
func tightLevel(t *testing.T, c *cluster.Cluster, user, limitResponse string) string {
	t.Helper()
	const api = "/apis/flowcontrol.apiserver.k8s.io/v1/"
	install(t, c, api+"prioritylevelconfigurations", user+"-level",
		`"spec":{"type":"Limited","limited":{"nominalConcurrencyShares":1,"borrowingLimitPercent":0,"limitResponse":`+limitResponse+`}}`)
	install(t, c, api+"flowschemas", user+"-schema", fmt.Sprintf(`"spec":{"priorityLevelConfiguration":{"name":"%s-level"},"rules":[{
		"subjects":[{"kind":"User","user":{"name":%[1]q}}],
		"resourceRules":[{"verbs":["*"],"apiGroups":[""],"resources":["configmaps"],"namespaces":["*"]}]}]}`, user))
	must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		schema, err := c.Client.FlowcontrolV1().FlowSchemas().Get(ctx, user+"-schema", metav1.GetOptions{})
		return err == nil && len(schema.Status.Conditions) > 0 && schema.Status.Conditions[0].Status == "False", err
	}))
	return fmt.Sprintf("as: {user: %s, groups: [%s]}", user, cluster.Testers)
}

func TestDiagnosisOfAHealthyRun(t *testing.T) {
	dir := t.TempDir()
	p := start(t, newest(t).Endpoint, oneGroup("STEADY, rate: 30, watches: [{objects: o}], requests: "+everyVerb("o")), "--pprof", dir)
	r := diagnosed(t, p.Exits(0), "")
	if len(r.Server) != 1 {
		t.Fatal(r.Server, r.Warnings)
	}
	s := r.Server[0]
	if s.Etcd == nil || s.CPUSeconds == nil || s.MemoryBytes == nil || s.DatabaseBytes == nil || len(s.PriorityLevels) == 0 {
		t.Errorf("figures are missing: %+v", s)
	}
	files, _ := filepath.Glob(filepath.Join(dir, r.ID+"-1-main-*.pprof"))
	equal(t, "profiles", len(files), 2)
}

func TestDiagnosisWithoutTheRightToScrape(t *testing.T) {
	c := newest(t)
	p := start(t, c.Endpoint, oneGroup(fewGets), "--duration", "1s", "--context", cluster.Tenant, "-n", c.TenantNamespace(t), "--pprof", t.TempDir())
	r := diagnosed(t, p.Exits(0), "")
	equal(t, "stages with server figures", len(r.Server), 0)
	equalCounts(t, "warnings", countBy(r.Warnings, func(w result.Warning) string { return w.Code }), map[string]int{"no-server-metrics": 1, "no-pprof": 1})
}

func TestDiagnosisOfClientThrottling(t *testing.T) {
	p := start(t, newest(t).Endpoint, oneGroup("qps: 10, burst: 1, rate: 20, arrivals: uniform, requests: [{verb: get, objects: o}]"), "--duration", "1500ms")
	diagnosed(t, p.Exits(0), "client-throttling")
}

func TestDiagnosisOfRejectionCountsAsTheServerDoes(t *testing.T) {
	c := newest(t)
	as := tightLevel(t, c, "refused", `{"type":"Reject"}`)
	counter := func() (n int64) {
		page, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		must(t, err)
		if line := regexp.MustCompile(`rejected_requests_total\{.*"refused-level".*\} (.+)`).FindSubmatch(page); line != nil {
			_, err = fmt.Sscan(string(line[1]), &n)
			must(t, err)
		}
		return n
	}
	before := counter()
	p := start(t, c.Endpoint, oneGroup(as+", qps: -1, concurrency: 30, requests: [{verb: list, objects: o}]"), "--duration", "1500ms")
	r := diagnosed(t, p.Exits(0), "apf-rejection", `"refused-level"`, "concurrency-limit")
	ours := r.Totals.Rejections[result.CauseAPF]
	equal(t, "the server's counter", counter()-before, ours)
	equal(t, "flow control", fmt.Sprint(r.FlowControl), fmt.Sprint([]result.FlowStats{{
		Clients: "c", FlowSchema: "refused-schema", PriorityLevel: "refused-level", Attempts: r.Totals.Attempts, Rejected: ours,
	}}))
	var scraped int64
	for _, level := range r.Server[0].PriorityLevels {
		scraped += level.Rejected["concurrency-limit"]
	}
	equal(t, "the scraped count", scraped, ours)
}

// lateBody makes a write hold its seat, without a webhook or the store being slow.
type lateBody struct {
	io.ReadCloser
	once sync.Once
}

func (b *lateBody) Read(p []byte) (int, error) {
	b.once.Do(func() { time.Sleep(700 * time.Millisecond) })
	return b.ReadCloser.Read(p)
}

func TestDiagnosisOfQueueing(t *testing.T) {
	c := newest(t)
	as := tightLevel(t, c, "queued", `{"type":"Queue","queuing":{"queues":1,"handSize":1,"queueLengthLimit":100}}`)
	proxy := faults.Proxy(t, c.Endpoint, &faults.Rule{Group: "c", Fault: func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Body = &lateBody{ReadCloser: r.Body}
		next.ServeHTTP(w, r)
	}})
	p := start(t, proxy, oneGroup(as+", qps: -1, concurrency: 20, requests: [{verb: patch, objects: o}]"))
	r := diagnosed(t, p.Exits(0), "apf-queueing", `"queued-level"`)
	equal(t, "rejections", r.Totals.Rejections.Total(), 0)
}

func TestDiagnosisOfASlowWebhook(t *testing.T) {
	c := newest(t)
	var called atomic.Bool
	hook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review reviewv1.AdmissionReview
		if json.NewDecoder(req.Body).Decode(&review) != nil {
			return
		}
		called.Store(true)
		if review.Request.Operation == reviewv1.Update {
			time.Sleep(400 * time.Millisecond)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reviewv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &reviewv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}})
	}))
	defer hook.Close()
	authority, _ := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw}))
	install(t, c, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", "slow", fmt.Sprintf(`"webhooks":[{
		"name":"slow.example.com","clientConfig":{"url":%q,"caBundle":%s},"sideEffects":"None","admissionReviewVersions":["v1"],"failurePolicy":"Ignore",
		"rules":[{"operations":["CREATE","UPDATE"],"apiGroups":[""],"apiVersions":["v1"],"resources":["configmaps"]}]}]`, hook.URL, authority))
	must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		_, err := c.Client.CoreV1().ConfigMaps("default").Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return called.Load(), err
	}))
	diagnosed(t, start(t, c.Endpoint, oneGroup(fewPatches), "--duration", "2s").Exits(0), "slow-webhook", `"slow.example.com"`)
}

func TestDiagnosisOfFaultsOnTheCore(t *testing.T) {
	for fault, want := range map[string]string{"stall-store, for: 2s": "slow-storage", "close-watches": ""} {
		p := plugin.Start(t, plugin.Command{
			Args:  []string{"run", "-", "-o", "json", "--core-config", coreSettings(t, "{faults: [{at: 500ms, action: "+fault+"}]}")},
			Stdin: profile(oneGroup(fewPatches + ", watches: [{objects: o}]")),
		})
		r := diagnosed(t, p.Exits(0), want)
		equal(t, "the watch restarted", r.Watches[0].Restarts > 0, fault == "close-watches")
	}
}

func TestDiagnosisOfUnpaginatedLists(t *testing.T) {
	diagnosed(t, start(t, newest(t).Endpoint, `
  duration: 1500ms
  drain: 1m
  objects: [{name: o, resource: configmaps, count: 150, size: 128Ki}]
  clients: [{name: c, qps: -1, concurrency: 10, gzip: false, requests: [{verb: list, objects: o}]}]`, "--context", cluster.Admin).Exits(0), "unpaginated-lists")
}

// stuckReader stops taking a watch's events for a while, until the server's buffers are full.
type stuckReader struct {
	http.ResponseWriter
	once sync.Once
}

func (s *stuckReader) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *stuckReader) Write(p []byte) (int, error) {
	s.once.Do(func() { time.Sleep(4 * time.Second) })
	return s.ResponseWriter.Write(p)
}

func TestDiagnosisOfDroppedWatchers(t *testing.T) {
	stuck := func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(&stuckReader{ResponseWriter: w}, r)
	}
	// JSON spells each in six bytes, so the events are large and the writes are not.
	payload := strings.Repeat("<", 30_000)
	proxy := faults.Proxy(t, newest(t).Endpoint, &faults.Rule{Group: "watcher", Watches: true, Fault: faults.Script(stuck)})
	diagnosed(t, start(t, proxy, `
  duration: 4s
  objects: [{name: o, resource: configmaps, count: 10, template: {apiVersion: v1, kind: ConfigMap, data: {k: "`+payload+`"}}}]
  clients:
  - {name: writer, STEADY, rate: 20, gzip: false, contentType: protobuf, requests: [{verb: patch, objects: o}]}
  - {name: watcher, watches: [{objects: o}]}`).Exits(0), "dropped-watchers", "for falling behind")
}

func TestDiagnosisOfAStarvedGenerator(t *testing.T) {
	p := start(t, newest(t).Endpoint, oneGroup(fewGets))
	p.AwaitLoad()
	time.Sleep(300 * time.Millisecond)
	p.Signal(syscall.SIGSTOP)
	time.Sleep(time.Second)
	p.Signal(syscall.SIGCONT)
	diagnosed(t, p.Exits(4), "generator-saturated")
}

// A level of three seats makes the harm certain, however many CPUs the server has.
func TestDiagnosisOfAStormAndOfTheLevelThatConfinesIt(t *testing.T) {
	c := newest(t)
	tight := tightLevel(t, c, "stormy", `{"type":"Reject"}`)
	findings := func(victim string) []result.Finding {
		var saved struct{ Runs []result.Run }
		must(t, json.Unmarshal([]byte(start(t, c.Endpoint, `
  objects: [{name: own, resource: configmaps, count: 20}, {name: bulk, resource: configmaps, count: 100, size: 4Ki}]
  stages: [{name: alone, duration: 1s}, {name: storm, duration: 2s}]
  clients:
    - {name: victim, `+victim+`STEADY, rate: 20, requests: [{verb: get, objects: own}]}
    - {name: neighbor, `+tight+`, stages: [storm], qps: -1, concurrency: 8, requests: [{verb: list, objects: bulk}]}`).Exits(0).Stdout()), &saved))
		if len(saved.Runs[0].Findings) == 0 || strings.Contains(strings.ToLower(fmt.Sprint(saved.Runs[0].Findings)), "raise") {
			t.Fatalf("got the findings %v", saved.Runs[0].Findings)
		}
		return slices.DeleteFunc(saved.Runs[0].Findings, func(f result.Finding) bool { return f.Code == "generator-saturated" })
	}
	if first := findings(tight + ", ")[0]; first.Code != "noisy-neighbor" || !strings.HasPrefix(first.Evidence, `Clients "neighbor"`) {
		t.Errorf("in one level: %v", first)
	}
	if apart := findings(""); !slices.ContainsFunc(apart, func(f result.Finding) bool { return strings.HasPrefix(f.Advice, "Keep the level") }) {
		t.Errorf("in two levels: %v", apart)
	}
}

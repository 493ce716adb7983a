package load

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// fakeServer keeps ConfigMaps and Leases behind a RoundTripper, so that tests
// can run on synctest's clock and check the engine's arithmetic exactly.
type fakeServer struct {
	// intercept sees the measured requests, numbered from 0, and may answer for the server.
	intercept func(r *http.Request, n int) (*http.Response, error)
	// warmUp gives intercept the gets of an unmeasured stage too.
	warmUp bool
	// deliver may delay an event, and returns false to drop it.
	deliver func(n int) bool

	mu       sync.Mutex
	measured int
	objects  map[string]string
	events   []string // the event of resourceVersion n is at n-1
	changed  chan struct{}
	peak     int
}

func answer(code int, body string, header ...string) *http.Response {
	response := &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}
	for pair := range slices.Chunk(header, 2) {
		response.Header.Set(pair[0], pair[1])
	}
	return response
}

func (f *fakeServer) RoundTrip(r *http.Request) (*http.Response, error) {
	measured := !strings.HasSuffix(r.UserAgent(), "(setup)")
	if measured || f.warmUp && r.Header.Get(kube.SetupHeader) == "" && r.URL.Path != "/version" {
		f.mu.Lock()
		n := f.measured
		if measured {
			f.measured++
		}
		f.mu.Unlock()
		if f.intercept != nil {
			if response, err := f.intercept(r, n); response != nil || err != nil {
				return response, err
			}
		}
	}
	const verbs = `"namespaced":true,"verbs":["get","list","watch","create","update","patch","delete"]`
	if document, ok := map[string]string{
		"/version": `{"gitVersion":"v0"}`, "/api": `{"versions":["v1"]}`,
		"/apis":                        `{"groups":[{"name":"coordination.k8s.io","versions":[{"groupVersion":"coordination.k8s.io/v1","version":"v1"}]}]}`,
		"/api/v1":                      `{"groupVersion":"v1","resources":[{"name":"configmaps","kind":"ConfigMap","shortNames":["cm"],` + verbs + `},{"name":"configmaps/status"}]}`,
		"/apis/coordination.k8s.io/v1": `{"groupVersion":"coordination.k8s.io/v1","resources":[{"name":"leases","kind":"Lease",` + verbs + `}]}`,
	}[r.URL.Path]; ok {
		return answer(200, document), nil
	}
	switch {
	case strings.HasSuffix(r.URL.Path, "reviews"):
		return answer(201, `{"status":{"allowed":true}}`), nil
	case r.URL.Query().Has("watch"):
		return f.watch(r), nil
	}
	return f.serve(r), nil
}

func (f *fakeServer) serve(r *http.Request) *http.Response {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key := r.URL.Path
	old, exists := f.objects[key]
	sent := string(body)
	switch {
	case r.Method == http.MethodPost && r.URL.Query().Has("dryRun"):
		return answer(201, sent)
	case r.Method == http.MethodPost:
		if path.Base(key) != "namespaces" {
			sent, _ = sjson.Set(sent, "metadata.namespace", path.Base(path.Dir(key)))
		}
		return f.store("ADDED", key+"/"+gjson.Get(sent, "metadata.name").Str, sent)
	case !exists && r.Method == http.MethodGet && !strings.HasPrefix(path.Base(key), "cpload-"):
		var items []string
		kind := map[string]string{"configmaps": "ConfigMapList", "leases": "LeaseList"}[path.Base(key)]
		for name, m := range f.objects {
			if path.Dir(name) == key {
				items = append(items, m)
			}
		}
		return answer(200, fmt.Sprintf(`{"kind":%q,"apiVersion":"v1","metadata":{"resourceVersion":"%d"},"items":[%s]}`, kind, len(f.events), strings.Join(items, ",")))
	case !exists:
		return answer(404, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404}`)
	case r.Method == http.MethodDelete:
		return f.store("DELETED", key, old)
	case r.Method == http.MethodGet:
		return answer(200, old)
	case r.Method == http.MethodPut && strings.Contains(key, "leases") && gjson.Get(sent, versionPath).Str != gjson.Get(old, versionPath).Str:
		return answer(409, "the object has been modified", "Audit-Id", "a")
	}
	changed, _ := sjson.Set(old, stampPath, gjson.Get(sent, stampPath).Str)
	return f.store("MODIFIED", key, changed)
}

const versionPath, stampPath = "metadata.resourceVersion", "metadata.annotations.cpload/stamp"

func (f *fakeServer) reset() { f.objects, f.changed = map[string]string{}, make(chan struct{}) }

// store needs f.mu.
func (f *fakeServer) store(kind, key, m string) *http.Response {
	m, _ = sjson.Set(m, versionPath, strconv.Itoa(len(f.events)+1))
	m, _ = sjson.Set(m, "metadata.uid", key)
	if f.objects[key] = m; kind == "DELETED" {
		delete(f.objects, key)
	}
	f.peak = max(f.peak, len(f.objects))
	f.events = append(f.events, fmt.Sprintf(`{"type":%q,"object":%s}`+"\n", kind, m))
	close(f.changed)
	f.changed = make(chan struct{})
	return answer(200, m)
}

func (f *fakeServer) watch(r *http.Request) *http.Response {
	body, stream := io.Pipe()
	context.AfterFunc(r.Context(), func() { body.CloseWithError(r.Context().Err()) })
	next, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	go func() {
		for n := 0; r.Context().Err() == nil; {
			f.mu.Lock()
			events, changed := f.events[next:], f.changed
			f.mu.Unlock()
			for _, event := range events {
				if strings.Contains(event, `"kind":"Lease"`) != (path.Base(r.URL.Path) == "leases") {
					continue
				}
				if f.deliver == nil || f.deliver(n) {
					_, _ = io.WriteString(stream, event)
				}
				n++
			}
			next += len(events)
			select {
			case <-changed:
			case <-r.Context().Done():
			}
		}
	}()
	response := answer(200, "")
	response.Body = body
	return response
}

func (f *fakeServer) session(t *testing.T, spec string) *Session {
	t.Helper()
	f.reset()
	return f.join(t, spec, Options{})
}

func parseSpec(t *testing.T, spec string) *profiles.Profile {
	t.Helper()
	profile, err := profiles.Parse("test", []byte("apiVersion: cpload/v1\nkind: LoadProfile\nmetadata: {name: test}\nspec: {"+spec+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return profile
}

func (f *fakeServer) plan(t *testing.T, spec string, options Options) *Plan {
	t.Helper()
	plan, err := Prepare(t.Context(), &rest.Config{Host: "http://fake.invalid", Transport: f}, parseSpec(t, spec), options)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// join leaves the server's objects as they are.
func (f *fakeServer) join(t *testing.T, spec string, options Options) *Session {
	t.Helper()
	session, err := f.plan(t, spec, options).NewSession()
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func (f *fakeServer) run(t *testing.T, spec string) *result.Run {
	t.Helper()
	run, err := f.runUntil(t.Context(), t, spec)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// runUntil also checks what must hold after any run.
func (f *fakeServer) runUntil(ctx context.Context, t *testing.T, spec string) (*result.Run, error) {
	t.Helper()
	session := f.session(t, spec)
	run, err := session.Run(ctx, Observer{Progress: func(result.Progress) {}})
	if err := session.Cleanup(t.Context()); err != nil || len(f.objects) > 0 {
		t.Errorf("%d objects are left: %v", len(f.objects), err)
	}
	if run == nil {
		t.Fatal(err)
	}
	totals, attempts := run.Totals, run.Totals.Attempts
	for _, w := range run.Watches {
		attempts += w.Attempts
	}
	if totals.Offered != totals.Succeeded+totals.Failed+totals.Unsent || attempts != int64(f.measured) {
		t.Errorf("the counts do not add up: %d offered, %d succeeded, %d failed, %d unsent; %d attempts, and the server saw %d",
			totals.Offered, totals.Succeeded, totals.Failed, totals.Unsent, attempts, f.measured)
	}
	var offered, timed int64
	for _, interval := range run.Timeline {
		offered, timed = offered+interval.Offered, timed+interval.Latency.Count
	}
	if offered != totals.Offered || timed != totals.Latency.Total.Count {
		t.Errorf("the timeline has %d offered and %d timed, the totals %d and %d", offered, timed, totals.Offered, totals.Latency.Total.Count)
	}
	if data, _ := json.Marshal(run); strings.Contains(string(data), "null") {
		t.Errorf("the run holds a null: %s", data)
	}
	return run, err
}

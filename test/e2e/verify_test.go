//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

const versionPath = "metadata.resourceVersion"

// rewriting lets edit change the server's answers, one request at a time.
func rewriting(edit func(n int, body string) string) faults.Fault {
	var mu sync.Mutex
	return func(n int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		answer := httptest.NewRecorder()
		r.Header.Del("Accept-Encoding")
		next.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(answer.Code)
		_, _ = io.WriteString(w, edit(n, answer.Body.String()))
	}
}

// once changes only the 40th answer, and is also given the fifth.
func once(edit func(early, body string) (string, error)) faults.Fault {
	var early string
	return rewriting(func(n int, body string) string {
		switch n {
		case 5:
			early = body
		case 40:
			body, _ = edit(early, body) // the paths are plain
		}
		return body
	})
}

// lettingOneLoserWin takes the version out of one update whose version has already been replaced.
func lettingOneLoserWin() faults.Fault {
	var mu sync.Mutex
	tried, done := map[string]bool{}, false
	return func(n int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		base := gjson.GetBytes(body, versionPath).Str
		if tried[base] && !done && n >= 40 {
			body, _ = sjson.DeleteBytes(body, versionPath)
			done = true
		}
		tried[base], r.Body, r.ContentLength = true, io.NopCloser(bytes.NewReader(body)), int64(len(body))
		next.ServeHTTP(w, r)
	}
}

func pretendToDelete(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"kind":"Status","apiVersion":"v1","status":"Success"}`)
}

const everyCheck = `
  duration: 2s
  objects: [{name: one, resource: configmaps}, {name: fought, resource: configmaps}, {name: many, resource: configmaps, count: 6, pool: 8}]
  clients:
    - {name: patcher, STEADY, rate: 30, requests: [{verb: patch, objects: one}]}
    - {name: getter, STEADY, rate: 30, requests: [{verb: get, objects: one}]}
    - {name: watcher, watches: [{objects: one}, {objects: many}]}
    - {name: rivals, count: 3, qps: 15, burst: 1, concurrency: 3, requests: [{verb: update, objects: fought, conditional: true}]}
    - {name: churner, STEADY, rate: 40, requests: [{verb: create, objects: many}, {verb: delete, objects: many}]}
    - {name: lister, STEADY, rate: 30, requests: [{verb: list, objects: many}]}
    - {name: pager, STEADY, rate: 25, requests: [{verb: list, objects: many, limit: 6}]}`

func TestVerifyReportsASingleFaultAmongHundredsOfGoodAnswers(t *testing.T) {
	c := newest(t)
	t.Run("none", func(t *testing.T) {
		between(t, "checks", checks(t, run(t, faults.Proxy(t, c.Endpoint), everyCheck, "--verify")), 500, 5000)
	})
	tenth := func(n int) bool { return n == 10 }
	for name, test := range map[string]struct {
		check string
		rule  *faults.Rule
	}{
		"an old object":              {"stale-read", &faults.Rule{Group: "getter", Fault: once(func(early, _ string) (string, error) { return early, nil })}},
		"a delete that was not done": {"lost-write", &faults.Rule{Group: "churner", Method: http.MethodDelete, Fault: faults.When(tenth, pretendToDelete)}},
		"a write with an old version": {"version-order", &faults.Rule{Group: "patcher", Fault: once(func(early, body string) (string, error) {
			return sjson.Set(body, versionPath, gjson.Get(early, versionPath).Str)
		})}},
		"two winners": {"double-win", &faults.Rule{Group: "rivals", Fault: lettingOneLoserWin()}},
		"an item twice": {"list-snapshot", &faults.Rule{Group: "lister", Fault: once(func(_, body string) (string, error) {
			return sjson.SetRaw(body, "items.-1", gjson.Get(body, "items.0").Raw)
		})}},
		"an item left out": {"list-snapshot", &faults.Rule{Group: "lister", Fault: once(func(_, body string) (string, error) { return sjson.Delete(body, "items.0") })}},
		"an item from the future": {"list-snapshot", &faults.Rule{Group: "pager", Fault: once(func(_, body string) (string, error) {
			return sjson.Set(body, "items.0."+versionPath, "99999999")
		})}},
		"an event twice": {"watch-order", &faults.Rule{Group: "watcher", Watches: true, Fault: faults.RepeatEvent(30)}},
		"a lost event":   {"watch-gap", &faults.Rule{Group: "watcher", Watches: true, Fault: faults.DropEvent(30)}},
	} {
		t.Run(name, func(t *testing.T) {
			spec := strings.Replace(everyCheck, "duration: 2s", "duration: 2s\n  drain: 2s", 1)
			found := start(t, faults.Proxy(t, c.Endpoint, test.rule), spec, "--verify").Exits(3).Result().Runs[0].Consistency
			maps.DeleteFunc(found.Violations, func(_ string, n int) bool { return n == 0 })
			if len(found.Violations) != 1 || found.Violations[test.check] == 0 {
				t.Fatalf("violations: %v, want %s\n%+v", found.Violations, test.check, found.Examples)
			}
			proof := found.Examples[0].Requests
			if last := proof[len(proof)-1]; last.Version == "" || last.AuditID == "" || last.Endpoint == "" {
				t.Errorf("the proof is not enough to find the request by: %+v", proof)
			}
		})
	}
}

// With no measured create, the pool's first four objects are set-up's and the rest upkeep's.
func TestVerifyFollowsPooledObjectsWhoeverMadeThem(t *testing.T) {
	const spec = `
  duration: 2s
  objects: [{name: many, resource: configmaps, pool: 8}]
  clients:
    - {name: deleter, STEADY, rate: 20, requests: [{verb: delete, objects: many}]}
    - {name: lister, STEADY, rate: 30, requests: [{verb: list, objects: many}]}`
	c := newest(t)
	t.Run("no fault", func(t *testing.T) {
		between(t, "lost-write checks", run(t, c.Endpoint, spec, "--verify").Consistency.Checked["lost-write"], 40, 1000)
	})
	for maker, nth := range map[string]int{"set-up": 1, "upkeep": 10} {
		t.Run(maker, func(t *testing.T) {
			lost := &faults.Rule{Group: "deleter", Fault: faults.When(func(n int) bool { return n == nth }, pretendToDelete)}
			found := start(t, faults.Proxy(t, c.Endpoint, lost), spec, "--verify").Exits(3).Result().Runs[0].Consistency
			if found.Violations["lost-write"] == 0 {
				t.Errorf("violations: %v, want lost-write", found.Violations)
			}
		})
	}
}

func TestVerifyRaisesNoAlarmOverWhatIsAllowed(t *testing.T) {
	c := newest(t)
	landsUnanswered := faults.When(func(n int) bool { return n%7 == 0 }, func(_ int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "timeout", http.StatusGatewayTimeout)
	})
	through := faults.Proxy(t, c.Endpoint,
		&faults.Rule{Group: "patcher", Fault: landsUnanswered}, &faults.Rule{Group: "rivals", Fault: landsUnanswered}, &faults.Rule{Group: "churner", Fault: landsUnanswered},
		&faults.Rule{Group: "watcher", Watches: true, Fault: faults.Script(faults.CloseAtEvent(5), faults.CloseAtEvent(5), faults.Expired, faults.CloseAtEvent(5))})
	p := start(t, through, strings.Replace(everyCheck, "duration: 2s", "duration: 3s\n  drain: 2s", 1), "--verify")
	p.AwaitLoad()
	// Someone else writes to the same objects, and deletes one.
	id := p.RunID()
	theirs := c.Client.CoreV1().ConfigMaps("cpload-" + id + "-0")
	for i := range 30 {
		_, err := theirs.Patch(t.Context(), fmt.Sprintf("cpload-%s-%d-0", id, i%3), types.MergePatchType, fmt.Appendf(nil, `{"data":{"theirs":"%d"}}`, i), metav1.PatchOptions{})
		must(t, err)
		time.Sleep(30 * time.Millisecond)
	}
	must(t, theirs.Delete(t.Context(), "cpload-"+id+"-2-3", metav1.DeleteOptions{}))
	r := p.Exits(0).Result().Runs[0]
	checks(t, r)
	between(t, "410s", watchesOf(t, r, "watcher").Expired, 1, 2)
	between(t, "writes that timed out", r.Totals.Rejections["server-timeout"], 20, 100)
}

func TestVerifyOnTheCoreThroughALostEtcdLeader(t *testing.T) {
	settings := coreSettings(t, "{storage: {backend: etcd, members: 3}, faults: [{at: 1s, action: stop-member, for: 2s}, {at: 5s, action: expire-history}, {at: 5s, action: close-watches}]}")
	p := plugin.Start(t, plugin.Command{Args: []string{"run", "consistency", "--core-config", settings, "--duration", "7s", "-o", "json"}})
	p.Wait() // some requests may fail
	checks(t, p.Result().Runs[0])
}

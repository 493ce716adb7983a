package load

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/result"
)

// watched has 50 writes of every kind, and three watchers.
const watched = `duration: 5s, drain: 2s, objects: [{name: o, resource: cm, count: 5}], clients: [
  {name: writer, ` + even + `rate: 10, requests: [{verb: patch, objects: o}, {verb: create, objects: o}, {verb: delete, objects: o}, {verb: update, objects: o}]},
  {name: watchers, watches: [{objects: o, count: 3}]}]`

func TestWatchers(t *testing.T) {
	scenario(t, "see every write, and a delay is lag", func(t *testing.T) {
		w := (&fakeServer{deliver: func(int) bool { time.Sleep(50 * time.Millisecond); return true }}).run(t, watched).Watches[0]
		check.Equal(t, "opened", w.Opened, 3)
		check.Equal(t, "events", w.Events, 150)
		check.Equal(t, "missed", w.Missed, 0)
		check.Near(t, "lag p50", w.Lag.P50Ms, 50)
		check.Near(t, "lag max", w.Lag.MaxMs, 50)
	})
	scenario(t, "an event lost in transit is missed", func(t *testing.T) {
		w := (&fakeServer{deliver: func(n int) bool { return n != 7 }}).run(t, watched).Watches[0]
		check.Equal(t, "expected", w.Expected, 150)
		check.Equal(t, "missed", w.Missed, 3)
	})
	scenario(t, "a write that landed without an answer does not hide a miss", func(t *testing.T) {
		server := &fakeServer{deliver: func(n int) bool { return n != 7 }}
		var patches atomic.Int64
		server.intercept = func(r *http.Request, _ int) (*http.Response, error) {
			if r.Method == http.MethodPatch && patches.Add(1) == 10 {
				server.serve(r).Body.Close()
				return answer(504, "Timeout"), nil
			}
			return nil, nil
		}
		w := server.run(t, watched).Watches[0]
		check.Equal(t, "expected", w.Expected, 147)
		check.Equal(t, "missed", w.Missed, 3)
	})
	scenario(t, "a controller's change is neither lag nor a stand-in for a lost event", func(t *testing.T) {
		server := &fakeServer{deliver: func(n int) bool { return n != 7 }}
		time.AfterFunc(4950*time.Millisecond, func() {
			server.mu.Lock()
			defer server.mu.Unlock()
			for key, m := range server.objects {
				if strings.HasSuffix(key, "-0-1") && new(objects.Clock).Parse(gjson.Get(m, stampPath).Str).Measured {
					server.store("MODIFIED", key, m).Body.Close()
				}
			}
		})
		w := server.run(t, watched).Watches[0]
		check.Equal(t, "events", w.Events, 150)
		check.Equal(t, "missed", w.Missed, 3)
		check.Equal(t, "lag max", w.Lag.MaxMs, 0)
	})
	scenario(t, "a closed stream and then 410 are a restart and an expiry", func(t *testing.T) {
		var opens atomic.Int64
		var resumedFrom, relist string
		server := &fakeServer{intercept: func(r *http.Request, _ int) (*http.Response, error) {
			if query := r.URL.Query(); !query.Has("watch") {
				if query.Del("labelSelector"); r.Method == http.MethodGet {
					relist = query.Encode()
				}
				return nil, nil
			}
			switch opens.Add(1) {
			case 1:
				body, stream := io.Pipe()
				go func() {
					_, _ = io.WriteString(stream, `{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"12"}}}`+"\n")
					time.Sleep(1050 * time.Millisecond)
					stream.Close()
				}()
				return &http.Response{StatusCode: 200, Header: http.Header{}, Body: body}, nil
			case 4:
				resumedFrom = r.URL.Query().Get("resourceVersion")
				return answer(200, `{"type":"ERROR","object":{"status":"Failure","reason":"Expired","code":410}}`+"\n"), nil
			}
			return nil, nil
		}}
		w := server.run(t, watched).Watches[0]
		check.Equal(t, "resumed from", resumedFrom, "12")
		check.Equal(t, "the list, as a reflector's", relist, "resourceVersion=12")
		check.Equal(t, "bookmarks", w.Bookmarks, 1)
		check.Equal(t, "restarts", w.Restarts, 1)
		check.Equal(t, "expired", w.Expired, 1)
		check.Equal(t, "rejections", w.Rejections[result.CauseExpired], 1)
		check.Equal(t, "missed: the writes before the re-list", w.Missed, 11)
	})
	scenario(t, "a refused watch fails set-up", func(t *testing.T) {
		server := &fakeServer{intercept: func(*http.Request, int) (*http.Response, error) { return answer(400, "no such field"), nil }}
		session := server.session(t, watched)
		run, err := session.Run(t.Context(), Observer{})
		if run != nil || err == nil || !strings.Contains(err.Error(), "no such field") {
			t.Errorf("got %v, %v", run, err)
		}
		check.Equal(t, "clean-up", session.Cleanup(t.Context()), nil)
		check.Equal(t, "left", len(server.objects), 0)
	})
}

func TestWritesThatLeaveNoStampAreMatchedByVersion(t *testing.T) {
	const profile = `duration: 2s, drain: 1s, verify: true, objects: [{name: o, resource: cm, count: 2}], clients: [
  {name: writer, ` + even + `rate: 10, requests: [{verb: patch, objects: o, subresource: status}, {verb: patch, objects: o}]},
  {name: watchers, watches: [{objects: o, count: 3}]}]`
	for _, c := range []struct {
		name                  string
		eventDelay, answerLag time.Duration
		lost, unchanged       bool
		missed                int64
	}{
		{name: "events after their answers", eventDelay: 30 * time.Millisecond},
		{name: "events before their answers", eventDelay: 30 * time.Millisecond, answerLag: 60 * time.Millisecond},
		{name: "lost events", lost: true, missed: 15},
		{name: "writes that change nothing", unchanged: true},
	} {
		scenario(t, c.name, func(t *testing.T) {
			var changes atomic.Int64
			server := &fakeServer{deliver: func(n int) bool { time.Sleep(c.eventDelay); return !c.lost || n < 8 || n >= 13 }}
			server.intercept = func(r *http.Request, _ int) (*http.Response, error) {
				if r.Method != http.MethodPatch {
					return nil, nil
				}
				defer time.Sleep(c.answerLag)
				path, status := strings.CutSuffix(r.URL.Path, "/status")
				if !status {
					changes.Add(1)
					return server.serve(r), nil
				}
				server.mu.Lock()
				defer server.mu.Unlock()
				if c.unchanged {
					return answer(200, server.objects[path]), nil
				}
				changes.Add(1)
				return server.store("MODIFIED", path, server.objects[path]), nil
			}
			run := server.run(t, profile)
			w := run.Watches[0]
			check.Equal(t, "some writes are to the status", changes.Load() < 20, c.unchanged)
			check.Equal(t, "expected", w.Expected, 3*changes.Load())
			check.Equal(t, "missed", w.Missed, c.missed)
			check.Equal(t, "events", w.Events, w.Expected-c.missed)
			check.Equal(t, "samples of lag", w.Lag.Count, w.Events)
			check.Near(t, "lag max", w.Lag.MaxMs, float64(c.eventDelay.Milliseconds()))
			check.Equal(t, "gaps", run.Consistency.Violations[result.WatchGap], c.missed)
		})
	}
}

func TestNoEventIsExpectedThatASelectorMayLeaveOut(t *testing.T) {
	for _, c := range []struct {
		name, template, body, selector string
		expected                       int64
	}{
		{"a label that all objects keep", "{metadata: {labels: {tier: a}}}", "{data: {k: v}}", "labelSelector: tier=a", 10},
		{"a bucket", "{}", "{data: {k: v}}", "labelSelector: 'cpload/bucket in (0,1)'", 10},
		{"a label that differs by object", "{metadata: {labels: {tier: t$(object.index)}}}", "{data: {k: v}}", "labelSelector: tier!=t5", 0},
		{"a label that a patch changes", "{metadata: {labels: {tier: a}}}", "{metadata: {labels: {tier: b}}}", "labelSelector: tier=a", 0},
		{"a field that a patch changes", "{data: {k: a}}", "{data: {k: b}}", "fieldSelector: data.k=a", 0},
	} {
		scenario(t, c.name, func(t *testing.T) {
			run := new(fakeServer).run(t, `duration: 1s, objects: [{name: o, resource: cm, count: 2, template: `+c.template+`}], clients: [
  {name: writer, `+even+`rate: 10, requests: [{verb: patch, objects: o, body: `+c.body+`}]},
  {name: watchers, watches: [{objects: o, `+c.selector+`}]}]`)
			check.Equal(t, "expected", run.Watches[0].Expected, c.expected)
			check.Equal(t, "the run says that none is counted", run.HasWarning("missed-uncounted"), c.expected == 0)
			check.Equal(t, "uncounted", run.Watches[0].Uncounted.Count, 10-c.expected)
		})
	}
}

package kube

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/check"
)

// behindGateway is a server with one object of run "r". Until the route is back, a gateway answers in its place.
type behindGateway struct {
	code      int
	body      string
	routeBack time.Time
	deleted   atomic.Bool
}

func (g *behindGateway) RoundTrip(r *http.Request) (*http.Response, error) {
	code, body := http.StatusOK, `{"kind":"PartialObjectMetadataList","items":[]}`
	switch {
	case time.Now().Before(g.routeBack):
		code, body = g.code, g.body
	case r.Method == http.MethodDelete:
		g.deleted.Store(true)
		body = `{"kind":"Status","status":"Success"}`
	case !g.deleted.Load():
		body = strings.Replace(body, "[]", `[{"metadata":{"name":"`+Name("r", "0")+`","labels":{"`+RunIDLabel+`":"r"}}}]`, 1)
	}
	return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestCleanupRemovesOrNamesWhatAGatewayHides(t *testing.T) {
	listed := Removal{RunID: "r", Places: []Place{Leases.In("a")}}
	named := Removal{RunID: "r", Named: []Object{{Place: new(Namespaces.In("")), Name: Name("r", "0")}}}
	for code, body := range map[int]string{404: "404 page not found", 409: "<html>", 410: "", 200: `{"message":"ok"}`} {
		for _, what := range []Removal{listed, named} {
			for outage, removed := range map[time.Duration]bool{time.Second: true, 9 * time.Second: true, time.Hour: false} {
				synctest.Test(t, func(t *testing.T) {
					server := &behindGateway{code: code, body: body, routeBack: time.Now().Add(outage)}
					c, err := New(&rest.Config{Host: "http://server.invalid", Transport: server}, "test")
					check.Must(t, err)
					err = c.Remove(t.Context(), what)
					if server.deleted.Load() != removed || (err == nil) != removed || err != nil && !strings.Contains(err.Error(), "gateway") {
						t.Errorf("%d for %s: deleted %v, with the error %v", code, outage, server.deleted.Load(), err)
					}
				})
			}
		}
	}
}

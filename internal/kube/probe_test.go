package kube

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/check"
)

// Rancher, for one, serves each cluster below a path.
func TestAProbeGoesBelowTheServersOwnPath(t *testing.T) {
	asked := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked <- r.RequestURI }))
	defer server.Close()
	c, err := New(&rest.Config{Host: server.URL + "/clusters/a"}, "test")
	check.Must(t, err)
	defer c.Close()
	check.Must(t, c.Probe(t.Context(), "/readyz?exclude=etcd"))
	check.Equal(t, "path", <-asked, "/clusters/a/readyz?exclude=etcd")
}

package traffic

import (
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestCallsAreReadAsTheServerReadsThem(t *testing.T) {
	server := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	for _, uri := range []string{
		"/", "/api/v1", "/apis/apps/v1", "/readyz/etcd", "/api/v1/pods", "/api/v1/pods?watch=1", "/api/v1/pods?watch=false",
		"/api/v1/namespaces", "/api/v1/namespaces/a", "/api/v1/namespaces/a/status", "/api/v1/namespaces/a/finalize",
		"/api/v1/namespaces/a/pods/", "/api/v1/namespaces/a/pods/b?watch=1", "/api/v1/namespaces/a/pods/b/proxy/c/d",
		"/api/v1/watch/namespaces/a/pods", "/apis/apps/v1/namespaces/a/deployments/b/scale", "/apis/x.io/v1/things/b",
	} {
		for method := range methodVerbs {
			info, err := server.NewRequestInfo(httptest.NewRequest(method, uri, nil))
			want := Call{info.Verb, uri, info.APIGroup, info.Resource, info.Subresource, info.Namespace, info.Name}
			if got := ParseCall(method, uri); err != nil || got != want {
				t.Errorf("%s %s: got %+v, want %+v, %v", method, uri, got, want, err)
			}
		}
	}
}

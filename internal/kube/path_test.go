package kube

import (
	"net/http"
	"net/url"
	"path"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func FuzzTargetOfAgreesWithTheServer(f *testing.F) {
	for _, seed := range []string{
		"/", "/readyz", "/api/v1", "/apis/apps/v1", "/api/v1/pods", "/api/v1/namespaces", "/api/v1/namespaces/a", "/api/v1/namespaces/a/status",
		"/apis/apps/v1/namespaces/a/deployments/b/scale", "/api/v1/namespaces/a/services/b/proxy/c", "/api/v1/watch/namespaces/a/pods", "/api/v1/nodes/n/proxy",
	} {
		f.Add(seed)
	}
	server := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	f.Fuzz(func(t *testing.T, text string) {
		got := TargetOf(text)
		info, err := server.NewRequestInfo(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: path.Clean("/" + text)}})
		if err != nil || got.Verb == "proxy" || info.Resource == "" {
			return
		}
		if want := (Target{info.APIGroup, info.Namespace, info.Resource, info.Name, info.Subresource, got.Verb}); got != want || (got.Verb == "watch") != (info.Verb == "watch") {
			t.Errorf("%q: got %+v, want %+v", text, got, info)
		}
	})
}

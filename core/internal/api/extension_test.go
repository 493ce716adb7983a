package api

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"
)

func FuzzProxiedPath(f *testing.F) {
	for _, path := range []string{"/apis/g/v1", "/apis/g/v1/things/a", "/openapi/v3/apis/g/v1", "/apis/g", "/apis/g/v10", "/api/v1/apis/g/v1", "/apis//g/v1"} {
		f.Add(path)
	}
	var h Handler
	h.extensions.Store(&Extensions{{Group: "g", Version: "v1"}: {Proxy: http.NotFoundHandler()}})
	theirs := regexp.MustCompile(`^(/openapi/v3)?/apis/g/v1(/|$)`)
	f.Fuzz(func(t *testing.T, path string) {
		if proxied := h.proxyOf(&http.Request{URL: &url.URL{Path: path}}) != nil; proxied != theirs.MatchString(path) {
			t.Errorf("%q: proxied is %t", path, proxied)
		}
	})
}

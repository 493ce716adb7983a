package kube

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

// What passes is sent the cluster's credentials, and is printed in results.
func FuzzEndpoints(f *testing.F) {
	for _, seed := range []string{"10.0.0.2:6443", " https://[::1]:6443/prefix/ ", "http://a", "https://user:secret@a", "a,b", "a//", "a/%3F", ""} {
		f.Add(seed)
	}
	const server = "https://cluster.invalid"
	f.Fuzz(func(t *testing.T, text string) {
		tidy, err := TidyEndpoints([]string{text}, server)
		if err != nil {
			return
		}
		if u, err := url.Parse(tidy[0]); err != nil || u.Scheme != "https" || u.Hostname() == "" || strings.TrimSpace(text) == "" || u.User != nil || u.RawQuery != "" {
			t.Fatalf("%q became %q (%v)", text, tidy[0], err)
		}
		if again, err := TidyEndpoints(tidy, server); err != nil || !slices.Equal(again, tidy) {
			t.Errorf("%q became %q, and then %q (%v)", text, tidy, again, err)
		}
	})
}

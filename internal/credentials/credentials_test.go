package credentials

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/check"
)

type echo struct{}

func (echo) RoundTrip(r *http.Request) (*http.Response, error) {
	return nil, errors.New("who is " + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + "?")
}

func TestNoCredentialThatWasSentIsKept(t *testing.T) {
	config := &rest.Config{Transport: echo{}, BearerToken: "static-token"}
	Track(config, func(next http.RoundTripper) http.RoundTripper { return next })
	transport, err := rest.TransportFor(config)
	check.Must(t, err)
	request, _ := http.NewRequest(http.MethodGet, "http://fake.invalid", nil)
	request.Header.Set("Authorization", "Bearer from.a-plugin")
	_, err = transport.RoundTrip(request) //nolint:bodyclose // It has none.
	check.Equal(t, "the error", HideIn(err).Error(), "who is [redacted]?")
	check.Equal(t, "it still wraps", errors.Is(HideIn(io.EOF), io.EOF), true)

	got := Sample("bad static-token in Authorization: Bearer from.a-proxy " + strings.Repeat("é", 1000))
	if strings.Contains(got, "static-token") || strings.Contains(got, "from.a-proxy") || len(got) > maxSample+10 {
		t.Errorf("the sample is %q", got)
	}
	check.Equal(t, "a token that a stray byte splits", Sample("static-\xfftoken"), "static-\ufffdtoken")
}

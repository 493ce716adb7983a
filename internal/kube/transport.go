package kube

import (
	"context"
	"io"
	"net/http"
	"os"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const (
	// maxObject bounds a response that is not a page. etcd stores at most 1.5 MiB by default.
	maxObject = 32 << 20
	// maxPage bounds a page of a list: 500 objects, each with 256 KiB of annotations.
	maxPage = 256 << 20
	// A silent connection gets a ping after pingAfter, and is dead after pingTimeout more. client-go
	// takes 45 s over that, for which a pool would go unfilled and the server's metrics unread.
	pingAfter, pingTimeout = 3 * time.Second, 7 * time.Second
)

// transport is what every unmeasured request passes through, those of client-go's typed clients too.
type transport struct {
	next  http.RoundTripper
	clock *ServerClock
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set(SetupHeader, "true")
	sent := time.Now()
	response, err := t.next.RoundTrip(request)
	if err == nil {
		err = screen(response)
	}
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		t.clock.Observe(sent, date, time.Now())
	}
	switch query := request.URL.Query(); {
	case query.Has("watch"):
	case response.StatusCode == http.StatusOK && request.Context().Value(streamKey{}) != nil:
	case query.Has("limit"):
		response.Body = http.MaxBytesReader(nil, response.Body, maxPage)
	default:
		response.Body = http.MaxBytesReader(nil, response.Body, maxObject)
	}
	return response, nil
}

type streamKey struct{}

// Stream sends a request once. The caller bounds how much of the body it reads, and closes it.
func Stream(ctx context.Context, request *rest.Request) (io.ReadCloser, error) {
	return request.Stream(context.WithValue(ctx, streamKey{}, true))
}

// TransportIn returns the one below client-go's wrappers, or nil if there is none.
func TransportIn(network http.RoundTripper) *http.Transport {
	for {
		switch t := network.(type) {
		case *http.Transport:
			return t
		case utilnet.RoundTripperWrapper:
			network = t.WrappedRoundTripper()
		default:
			return nil
		}
	}
}

// pingSooner must be given a network that nobody shares. It yields to the variables that client-go follows.
func pingSooner(network http.RoundTripper) {
	if t := TransportIn(network); t != nil && os.Getenv("HTTP2_READ_IDLE_TIMEOUT_SECONDS")+os.Getenv("HTTP2_PING_TIMEOUT_SECONDS") == "" {
		t.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
	}
}

package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client/h2"
)

// handshakeTimeout is client-go's.
const handshakeTimeout = 10 * time.Second

var errNoHTTP2 = errors.New("the server does not speak HTTP/2")

// useBuiltin takes up the builtin transport, unless the server is reached without TLS or through a proxy.
func (c *Conn) useBuiltin(network http.RoundTripper) bool {
	probe := &http.Request{Method: http.MethodGet, URL: c.base, Header: http.Header{}}
	transport := kube.TransportIn(network)
	if transport == nil || c.base.Scheme != "https" || os.Getenv("DISABLE_HTTP2") != "" {
		return false
	}
	if transport.Proxy != nil {
		if proxy, err := transport.Proxy(probe); proxy != nil || err != nil {
			return false
		}
	}
	builtin := h2.NewClient(c.base.Scheme, c.base.Host, func(ctx context.Context) (net.Conn, error) { return c.dial(ctx, network) })
	setPings(builtin)
	c.builtin.Store(builtin)
	if !c.plugin && c.config.BearerTokenFile == "" {
		_, _ = c.chain(context.Background(), probe, func(r *http.Request) (*http.Response, error) { //nolint:bodyclose // It has none.
			r.Header.Del("User-Agent") // each request has its own
			c.fixed = appendFields([]hpack.HeaderField{}, r.Header)
			return nil, ErrEnough
		})
	}
	return true
}

// setPings follows the variables that client-go does.
func setPings(builtin *h2.Client) {
	if seconds, err := strconv.Atoi(os.Getenv("HTTP2_READ_IDLE_TIMEOUT_SECONDS")); err == nil {
		builtin.PingAfter = time.Duration(seconds) * time.Second
	}
	if seconds, err := strconv.Atoi(os.Getenv("HTTP2_PING_TIMEOUT_SECONDS")); err == nil && seconds > 0 {
		builtin.PingTimeout = time.Duration(seconds) * time.Second
	}
}

func (c *Conn) dial(ctx context.Context, network http.RoundTripper) (net.Conn, error) {
	// client-go looks for a rotated CA file only when it is given a request. This one has no URL, so it goes no further.
	_, _ = network.RoundTrip(new(http.Request)) //nolint:bodyclose // It fails.
	transport := kube.TransportIn(network)
	raw, err := transport.DialContext(ctx, "tcp", net.JoinHostPort(c.base.Hostname(), cmp.Or(c.base.Port(), "443")))
	if err != nil {
		return nil, err
	}
	settings := cmp.Or(transport.TLSClientConfig.Clone(), new(tls.Config))
	settings.NextProtos = []string{http2.NextProtoTLS, "http/1.1"}
	if settings.ServerName == "" {
		settings.ServerName = c.base.Hostname()
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	secure := tls.Client(raw, settings)
	if err = secure.HandshakeContext(ctx); err == nil && secure.ConnectionState().NegotiatedProtocol != http2.NextProtoTLS {
		err = errNoHTTP2
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return secure, nil
}

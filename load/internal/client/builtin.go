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
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client/h2"
)

// handshakeTimeout is client-go's.
const handshakeTimeout = 10 * time.Second

var errNoHTTP2 = errors.New("the server does not speak HTTP/2")

// useBuiltin takes up the builtin transport, unless the server is reached without TLS or through a proxy.
// fixed says that the credentials never change.
func (c *Conn) useBuiltin(fixed bool) {
	probe := &http.Request{Method: http.MethodGet, URL: c.base, Header: http.Header{}}
	network := c.network()
	if network == nil || c.base.Scheme != "https" || os.Getenv("DISABLE_HTTP2") != "" {
		return
	}
	if network.Proxy != nil {
		if proxy, err := network.Proxy(probe); proxy != nil || err != nil {
			return
		}
	}
	builtin := h2.NewClient(c.base.Scheme, c.base.Host, c.dial)
	setPings(builtin)
	c.builtin.Store(builtin)
	if fixed {
		_, _ = c.chain(context.Background(), probe, func(r *http.Request) (*http.Response, error) { //nolint:bodyclose // It has none.
			r.Header.Del("User-Agent") // each request has its own
			c.fixed = appendFields([]hpack.HeaderField{}, r.Header)
			return nil, ErrEnough
		})
	}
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

func withFastSockets(config *rest.Config) *rest.Config {
	dial := kube.DialOf(config)
	config = rest.CopyConfig(config)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return h2.FastSocket(conn), err
	}
	return config
}

// network returns the transport that client-go has made. Its dialer and TLS settings
// follow a rotated certificate, and close the connections that used the old one.
func (c *Conn) network() *http.Transport {
	for next := c.gate.next; ; {
		switch t := next.(type) {
		case *http.Transport:
			return t
		case utilnet.RoundTripperWrapper:
			next = t.WrappedRoundTripper()
		default:
			return nil
		}
	}
}

func (c *Conn) dial(ctx context.Context) (net.Conn, error) {
	// client-go looks for a rotated CA file only when it is given a request. This one has no URL, so it goes no further.
	_, _ = c.gate.next.RoundTrip(new(http.Request)) //nolint:bodyclose // It fails.
	network, port := c.network(), c.base.Port()
	if port == "" {
		port = "443"
	}
	raw, err := network.DialContext(ctx, "tcp", net.JoinHostPort(c.base.Hostname(), port))
	if err != nil {
		return nil, err
	}
	settings := cmp.Or(network.TLSClientConfig.Clone(), new(tls.Config))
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

// fallBack gives up the builtin transport for good if err says that it cannot serve. Nothing was sent.
func (c *Conn) fallBack(err error) bool {
	if !errors.Is(err, errNoHTTP2) {
		return false
	}
	c.builtin.Store(nil)
	return true
}

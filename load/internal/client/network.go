package client

import (
	"context"
	"net"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client/h2"
)

// networkOf returns what client-go puts below its wrappers. Its dialer and TLS settings
// follow a rotated certificate, and close the connections that used the old one.
func networkOf(config *rest.Config) (network http.RoundTripper, err error) {
	config = rest.CopyConfig(config)
	config.DisableCompression = true // asked for by hand, so that bytes are counted as they came
	config.WrapTransport = func(next http.RoundTripper) http.RoundTripper {
		network = next
		return next
	}
	_, err = rest.TransportFor(config)
	return network, err
}

// Dialers lets clients with the same credentials share their TLS settings and the way to dial, but never
// a connection. Otherwise each would parse and hold its own certificates. The zero value is ready for use.
type Dialers struct {
	mu       sync.Mutex
	byServer map[string]http.RoundTripper
}

func (d *Dialers) network(config *rest.Config) (http.RoundTripper, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if network := d.byServer[config.Host]; network != nil {
		return network, nil
	}
	dial := kube.DialOf(config)
	config = rest.CopyConfig(config)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return h2.FastSocket(conn), err
	}
	network, err := networkOf(config)
	if d.byServer == nil {
		d.byServer = map[string]http.RoundTripper{}
	}
	d.byServer[config.Host] = network
	return network, err
}

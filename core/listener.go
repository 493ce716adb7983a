package core

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/cpload/kubectl-cpload/core/internal/batch"
	"github.com/cpload/kubectl-cpload/core/internal/selfsign"
)

// What kube-apiserver allows one HTTP/2 connection.
const (
	maxStreams   = 100
	streamWindow = 256 << 10
)

// listener serves a handler over TLS.
type listener struct {
	url         string
	certificate []byte // PEM; it is its own authority

	socket      net.Listener
	server      *http.Server
	endRequests context.CancelFunc
	served      chan error
	connections sync.WaitGroup
	// serving is read-locked by each request. HTTP/2 handlers outlive their
	// connections, so close locks it, for good, to wait for them.
	serving sync.RWMutex
}

// listen binds an address, by default a free loopback port. It answers nothing before serve.
func listen(ctx context.Context, address string) (*listener, error) {
	host, port, err := net.SplitHostPort(cmp.Or(address, ":0"))
	if err != nil {
		return nil, err
	}
	host = cmp.Or(host, "127.0.0.1")
	certificate, err := servingCertificate(host)
	if err != nil {
		return nil, fmt.Errorf("make a certificate: %w", err)
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	if ip := net.ParseIP(host); ip != nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	_, port, _ = net.SplitHostPort(socket.Addr().String())
	// The zero logger silences what upstream's handlers say of watchers that hang up.
	requests, endRequests := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	l := &listener{
		url:         "https://" + net.JoinHostPort(host, port),
		certificate: selfsign.PEM(certificate),
		socket:      socket,
		endRequests: endRequests,
	}
	l.server = &http.Server{
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: 32 * time.Second,
		IdleTimeout:       90 * time.Second,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReadFrameSize:              streamWindow,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: streamWindow * maxStreams,
		},
		BaseContext: func(net.Listener) context.Context { return requests },
		ConnContext: withConn,
		ConnState:   l.count,
		ErrorLog:    log.New(panicsOnly{}, "", 0),
	}
	return l, nil
}

func (l *listener) serve(handler http.Handler) {
	l.server.Handler, l.served = l.track(handler), make(chan error, 1)
	go func() { l.served <- l.server.ServeTLS(batch.Listener{Listener: l.socket}, "", "") }()
}

func (l *listener) clientConfig(token string) *rest.Config {
	return &rest.Config{Host: l.url, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: l.certificate}, QPS: -1}
}

// loopbackConfig is for the core's own clients. Naming a proxy function keeps them off the
// environment's proxy, and their transport out of client-go's process-wide cache.
func (l *listener) loopbackConfig(token string) *rest.Config {
	config := l.clientConfig(token)
	config.UserAgent, config.WarningHandler = "cpload-core", rest.NoWarnings{}
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	return config
}

// hangUp ends the watches as a time-out would, and gives their last bytes a moment to leave.
func (l *listener) hangUp(ctx context.Context) {
	l.endRequests()
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	_ = l.server.Shutdown(ctx) // close deals with clients that keep an idle connection
}

type connKey struct{}

// withConn gives each request the connection under its TLS.
func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn.(*tls.Conn).NetConn())
}

func (l *listener) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !l.serving.TryRLock() {
			panic(http.ErrAbortHandler)
		}
		defer l.serving.RUnlock()
		requests := &req.Context().Value(connKey{}).(*batch.Conn).Requests
		requests.Add(1)
		defer requests.Add(-1)
		growStack()
		next.ServeHTTP(w, req)
	})
}

func (l *listener) count(_ net.Conn, state http.ConnState) {
	if state == http.StateNew {
		l.connections.Add(1)
	}
	if state == http.StateClosed || state == http.StateHijacked {
		l.connections.Done()
	}
}

func (l *listener) close() error {
	if l == nil {
		return nil
	}
	if l.served == nil {
		l.endRequests()
		return l.socket.Close()
	}
	// Connections go first, or a request cut short could still answer with a time-out.
	err := l.server.Close()
	l.endRequests()
	if served := <-l.served; !errors.Is(served, http.ErrServerClosed) {
		err = errors.Join(err, served)
	}
	l.connections.Wait()
	l.serving.Lock()
	return err
}

// panicsOnly keeps, of what net/http logs, only that which is not a client's doing.
type panicsOnly struct{}

func (panicsOnly) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("panic serving")) {
		klog.Error(string(line))
	}
	return len(line), nil
}

// servingCertificate is good for loopback and for host, or for every address of the machine if host is 0.0.0.0 or ::.
func servingCertificate(host string) (tls.Certificate, error) {
	template := x509.Certificate{
		Subject:     pkix.Name{CommonName: "cpload-core"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	switch ip := net.ParseIP(host); {
	case ip == nil:
		template.DNSNames = append(template.DNSNames, host)
	case !ip.IsUnspecified():
		template.IPAddresses = append(template.IPAddresses, ip)
	default:
		addresses, _ := net.InterfaceAddrs() // without them, loopback still works
		for _, address := range addresses {
			if network, ok := address.(*net.IPNet); ok {
				template.IPAddresses = append(template.IPAddresses, network.IP)
			}
		}
	}
	return selfsign.Certificate(template)
}

// growStack makes room for a request's handlers while there are few frames to move.
// Left to double several times deep inside them, the stack is a large part of the cost of a get.
//
//go:noinline
func growStack() {
	var room [10 << 10]byte
	keep(room[:])
}

//go:noinline
func keep([]byte) {}

package core

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/klog/v2"
)

// What kube-apiserver allows one HTTP/2 connection.
const (
	maxStreams   = 100
	streamWindow = 256 << 10
)

// listener serves a handler over TLS on a loopback port.
type listener struct {
	url         string
	certificate []byte // PEM; it is its own authority

	server      *http.Server
	endRequests context.CancelFunc
	served      chan error
	connections sync.WaitGroup
	// serving is read-locked by each request. HTTP/2 handlers outlive their
	// connections, so close locks it, for good, to wait for them.
	serving sync.RWMutex
}

func listen(ctx context.Context, handler http.Handler) (*listener, error) {
	certificate, err := selfSigned()
	if err != nil {
		return nil, fmt.Errorf("make a certificate: %w", err)
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	// The zero logger silences what upstream's handlers say of watchers that hang up.
	requests, endRequests := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	l := &listener{
		url:         "https://" + socket.Addr().String(),
		certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		endRequests: endRequests,
		served:      make(chan error, 1),
	}
	l.server = &http.Server{
		Handler:           l.track(handler),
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
		ConnState:   l.count,
		ErrorLog:    log.New(panicsOnly{}, "", 0),
	}
	go func() { l.served <- l.server.ServeTLS(socket, "", "") }()
	return l, nil
}

func (l *listener) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !l.serving.TryRLock() {
			panic(http.ErrAbortHandler)
		}
		defer l.serving.RUnlock()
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

// selfSigned uses ECDSA because the RSA keys of client-go's helper are slow to make and to sign with.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "cpload-core"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

package aggregate

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/cpload/kubectl-cpload/core/internal/flow"
	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// A client would follow a redirect with the core's token in hand.
var errRedirect = errors.New("the backend attempted to redirect this request, which is not permitted")

var silent = log.New(io.Discard, "", 0)

// backend is the proxy for one APIService, for as long as its spec stays the same.
type backend struct {
	service    *regv1.APIService
	identity   *identity
	objects    *registry.Registry
	transport  *http.Transport
	life       context.Context
	retire     context.CancelFunc
	disconnect func()

	health atomic.Pointer[health]
	// suspect asks for an early check.
	suspect chan struct{}
}

func newBackend(ctx context.Context, service *regv1.APIService, id *identity, objects *registry.Registry) *backend {
	spec := service.Spec
	config := &tls.Config{
		MinVersion: tls.VersionTLS12, ServerName: spec.Service.Name + "." + spec.Service.Namespace + ".svc",
		InsecureSkipVerify: spec.InsecureSkipTLSVerify, //nolint:gosec // The APIService asks for it.
		// Sent whichever authorities the server names, as it may not have loaded this one yet.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &id.client, nil },
	}
	if len(spec.CABundle) > 0 {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(spec.CABundle)
	}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: checkTimeout}).DialContext)
	b := &backend{service: service, identity: id, objects: objects, suspect: make(chan struct{}, 1), transport: &http.Transport{
		DialContext: dialer.DialContext, TLSClientConfig: config, TLSHandshakeTimeout: 2 * checkTimeout,
		ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: 100, IdleConnTimeout: 90 * time.Second,
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}}
	b.disconnect = func() {
		b.transport.CloseIdleConnections() // which also ends the dials under way
		dialer.CloseAll()
	}
	b.life, b.retire = context.WithCancel(ctx)
	b.health.Store(&health{})
	return b
}

func (b *backend) resolve() (*url.URL, error) {
	ref, port := b.service.Spec.Service, int32(443)
	if ref.Port != nil {
		port = *ref.Port
	}
	return b.objects.ResolveEndpoint(ref.Namespace, ref.Name, port)
}

func (b *backend) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	target, err := b.resolve()
	if err != nil || !b.health.Load().available {
		b.recheck()
		http.Error(w, "service unavailable", http.StatusServiceUnavailable)
		return
	}
	info, _ := request.RequestInfoFrom(req.Context())
	watching := info.Verb == "watch"
	if watching {
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		defer context.AfterFunc(b.life, cancel)()
		req = req.WithContext(ctx)
	}
	// It flushes each write of a response of unknown length, as that of a watch is.
	proxy := httputil.ReverseProxy{
		Transport: b.transport, ErrorLog: silent, ErrorHandler: b.fail,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.SetXForwarded()
			identify(r.Out)
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode/100 == 3 && response.Header.Get("Location") != "" {
				return errRedirect
			}
			// The core has set these, and a client must be able to tell which flow of the core it was in.
			for name := range w.Header() {
				if name != "Warning" {
					response.Header.Del(name)
				}
			}
			if response.StatusCode != http.StatusSwitchingProtocols && watching {
				response.Body = watchBody{response.Body, req.Context()}
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, req)
}

// identify replaces whatever a request says of its sender with what the core has established.
func identify(req *http.Request) {
	for name, values := range req.Header {
		lower := strings.ToLower(name)
		if lower == "authorization" || strings.HasPrefix(lower, "x-remote-") || strings.HasPrefix(lower, "impersonate-") ||
			lower == "sec-websocket-protocol" && strings.Contains(strings.Join(values, ","), "bearer.authorization.k8s.io") {
			delete(req.Header, name)
		}
	}
	caller, _ := request.UserFrom(req.Context())
	transport.SetAuthProxyHeaders(req, caller.GetName(), caller.GetUID(), caller.GetGroups(), caller.GetExtra())
	if id, ok := audit.AuditIDFrom(req.Context()); ok {
		req.Header.Set("Audit-ID", string(id))
	}
}

func (b *backend) fail(w http.ResponseWriter, req *http.Request, err error) {
	var status *apierrors.StatusError
	switch {
	case errors.Is(err, errRedirect):
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	case req.Context().Err() != nil:
		status = flow.TimedOut()
	default:
		b.recheck()
		status = apierrors.NewServiceUnavailable("error trying to reach service: " + err.Error())
	}
	responsewriters.WriteRawJSON(int(status.ErrStatus.Code), responsewriters.ErrorToAPIStatus(status), w)
}

func (b *backend) recheck() {
	select {
	case b.suspect <- struct{}{}:
	default:
	}
}

// watchBody ends cleanly when it is the core that ends the watch.
type watchBody struct {
	io.ReadCloser
	request context.Context
}

func (b watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && b.request.Err() != nil {
		err = io.EOF
	}
	return n, err
}

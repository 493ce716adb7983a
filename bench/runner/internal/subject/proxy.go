package subject

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/connrotation"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/kube"
)

// proxy forwards, with the user's credentials, what comes with its token.
type proxy struct {
	recorder *recorder
	token    string
	address  string
	ca       []byte
	// impersonates says that the user acts as another, which the subject must not get round by naming a third.
	impersonates bool

	forward httputil.ReverseProxy
	server  http.Server
	dialer  *connrotation.Dialer
}

type callKey struct{}

func startProxy(config *rest.Config, r *recorder) (*proxy, error) {
	address, err := kube.Address(config)
	if err != nil {
		return nil, err
	}
	upstream, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	p := &proxy{recorder: r, token: rand.Text(), impersonates: config.Impersonate.UserName != ""}
	credentials.Withhold(p.token)
	config, p.dialer = kube.OwnConnection(config)
	config.UserAgent, config.DisableCompression = "", true // both are the subject's to choose
	credentials.Track(config, func(next http.RoundTripper) http.RoundTripper { return next })
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, credentials.HideIn(err)
	}
	quiet := log.New(io.Discard, "", 0)
	p.forward = httputil.ReverseProxy{
		Transport: transport, ErrorLog: quiet, BufferPool: new(buffers),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.Out.Header.Del("Authorization")
		},
		ModifyResponse: func(answer *http.Response) error {
			return answer.Request.Context().Value(callKey{}).(*call).answered(answer)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refuse(w, http.StatusBadGateway, "", "cpload's proxy got no answer from the server: "+credentials.Hide(err.Error()))
		},
	}

	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("opening a port for its proxy: %w", err)
	}
	p.address, p.ca = "https://"+listener.Addr().String(), chain
	p.server = http.Server{Handler: p, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}, ReadHeaderTimeout: kube.ContactTimeout, ErrorLog: quiet}
	go func() { _ = p.server.ServeTLS(listener, "", "") }() // until close
	return p, nil
}

func (p *proxy) kubeconfig(namespace string) clientcmdapi.Config {
	const name = "cpload"
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: p.address, CertificateAuthorityData: p.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: p.token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}
}

func (p *proxy) close() {
	p.server.Close()
	p.dialer.CloseAll()
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+p.token)) != 1 {
		refuse(w, http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "cpload's proxy takes only the token in the kubeconfig that it wrote")
		return
	}
	for name := range r.Header {
		if p.impersonates && strings.HasPrefix(name, "Impersonate-") {
			refuse(w, http.StatusForbidden, metav1.StatusReasonForbidden, "the run impersonates a user, so its subject cannot impersonate another")
			return
		}
	}
	c := p.recorder.begin(r)
	defer c.end()
	p.forward.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callKey{}, c)))
}

func refuse(w http.ResponseWriter, code int32, reason metav1.StatusReason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{ // the caller may have gone
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	})
}

// buffers spares each answer an allocation that is larger than most.
type buffers struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (b *buffers) Get() []byte {
	if free, ok := b.pool.Get().(*buffer); ok {
		return free[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }

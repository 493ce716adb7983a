package client

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
)

func TestWhatTheBuiltinTransportLeavesToClientGo(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*testing.T, *rest.Config, *Options)
		want   result.Transport
	}{
		"nothing special": {func(*testing.T, *rest.Config, *Options) {}, result.BuiltinTransport},
		"a dialer":        {func(_ *testing.T, c *rest.Config, _ *Options) { c.Dial = new(net.Dialer).DialContext }, result.BuiltinTransport},
		"a proxy": {func(_ *testing.T, c *rest.Config, _ *Options) {
			c.Proxy = http.ProxyURL(&url.URL{Host: "proxy.invalid"})
		}, result.ClientGoTransport},
		"the option":    {func(_ *testing.T, _ *rest.Config, o *Options) { o.Transport = result.ClientGoTransport }, result.ClientGoTransport},
		"HTTP/1.1":      {func(_ *testing.T, _ *rest.Config, o *Options) { o.HTTP2 = false }, result.ClientGoTransport},
		"DISABLE_HTTP2": {func(t *testing.T, _ *rest.Config, _ *Options) { t.Setenv("DISABLE_HTTP2", "1") }, result.ClientGoTransport},
		"NextProtos":    {func(_ *testing.T, c *rest.Config, _ *Options) { c.NextProtos = []string{"http/1.1"} }, result.ClientGoTransport},
		"no TLS":        {func(_ *testing.T, c *rest.Config, _ *Options) { c.Host = "http://server.invalid" }, result.ClientGoTransport},
		"Transport":     {func(_ *testing.T, c *rest.Config, _ *Options) { c.Transport = new(http.Transport) }, result.ClientGoTransport},
		"WrapTransport": {func(_ *testing.T, c *rest.Config, _ *Options) {
			c.Wrap(func(next http.RoundTripper) http.RoundTripper { return next })
		}, result.ClientGoTransport},
	} {
		t.Run(name, func(t *testing.T) {
			// No request is made.
			config, options := &rest.Config{Host: "https://server.invalid", Proxy: http.ProxyURL(nil)}, Options{HTTP2: true}
			test.change(t, config, &options)
			c, err := New(config, options)
			check.Must(t, err)
			defer c.Close()
			check.Equal(t, "transport", c.Transport(), test.want)
		})
	}
}

func TestFallingBackSendsEachWriteOnce(t *testing.T) {
	var received atomic.Int64
	c := connect(t, serve(t, false, func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		received.Add(n)
		answerConfigMap(w, r)
	}), result.BuiltinTransport)
	var writes sync.WaitGroup
	for range 10 {
		writes.Go(func() {
			reply := c.Do(&Request{Method: http.MethodPost, Path: "/", Header: NewHeader("test", JSON, JSON, false), Body: []byte(configMap)})
			check.Equal(t, "cause", causeOf(reply), "")
		})
	}
	writes.Wait()
	check.Equal(t, "bytes received", received.Load(), int64(10*len(configMap)))
	check.Equal(t, "transport", c.Transport(), result.ClientGoTransport)
	check.Equal(t, "multiplexed", c.Multiplexed(), false)
}

func TestAServerThatIsNotTrustedIsNoReasonToFallBack(t *testing.T) {
	config := serve(t, true, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	config.ServerName = "other.invalid"
	onEachTransport(t, func(t *testing.T, transport result.Transport) {
		c := connect(t, config, transport)
		check.Equal(t, "cause", causeOf(c.Do(get("/", Expect{}))), result.CauseConnection)
		check.Equal(t, "transport", c.Transport(), transport)
	})
}

func TestAPathGoesBelowTheServersAsItWasEscaped(t *testing.T) {
	config := serve(t, true, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		check.Equal(t, "request", user+":"+password+" "+r.RequestURI, "me:secret /clusters/one/a%2Fb%20c?q=%26")
		answerConfigMap(w, r)
	})
	config.Host, config.Username, config.Password = config.Host+"/clusters/one/", "me", "secret"
	onEachTransport(t, func(t *testing.T, transport result.Transport) {
		check.Equal(t, "cause", causeOf(connect(t, config, transport).Do(get("/a%2Fb%20c?q=%26", Expect{}))), "")
	})
}

func TestClientsThatShareDialersShareNoConnection(t *testing.T) {
	config := serve(t, true, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Audit-Id", r.RemoteAddr)
		answerConfigMap(w, r)
	})
	var clients [2]*Conn
	for i, dialers := 0, new(Dialers); i < len(clients); i++ {
		c, err := New(config, Options{HTTP2: true, Dialers: dialers})
		check.Must(t, err)
		defer c.Close()
		clients[i] = c
	}
	address := func(i int) string { return clients[i].Do(get("/", Expect{})).AuditID }
	first, second := address(0), address(1)
	check.Equal(t, "one connection for both", first == second, false)
	clients[0].Disconnect()
	check.Equal(t, "the connections that remain", [2]bool{address(0) == first, address(1) == second}, [2]bool{false, true})
}

// The tests below run on synctest's clock, against servers in memory.

// inMemory returns a configuration whose every connection is served by the given function, with a certificate from current.
func inMemory(current *identity, serve func(*tls.Conn)) *rest.Config {
	return &rest.Config{
		Host: "https://server.invalid", Proxy: http.ProxyURL(nil), TLSClientConfig: rest.TLSClientConfig{CAData: current.chain},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func(settings *tls.Config) {
				if secure := tls.Server(far, settings); secure.Handshake() == nil {
					serve(secure)
				}
			}(current.settings)
			return near, nil
		},
	}
}

type identity struct {
	chain    []byte
	settings *tls.Config
}

func newIdentity(t *testing.T, protocol string) *identity {
	public, key, err := ed25519.GenerateKey(nil)
	check.Must(t, err)
	template := &x509.Certificate{DNSNames: []string{"server.invalid"}, NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	check.Must(t, err)
	chain, pair := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return &identity{chain, &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{protocol}, SessionTicketsDisabled: true}}
}

// answerAfter serves ConfigMaps, each after a wait.
func answerAfter(wait time.Duration) func(*tls.Conn) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(wait)
		answerConfigMap(w, r)
	})
	return func(conn *tls.Conn) { _ = http.Serve(&oneConnection{conn}, handler) } // it returns at once, and serves on
}

// oneConnection is a net.Listener.
type oneConnection struct{ conn net.Conn }

func (l *oneConnection) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (*oneConnection) Close() error   { return nil }
func (*oneConnection) Addr() net.Addr { return nil }

// slowProvider is a credential plugin that takes a second over each request.
type slowProvider struct{}

func (slowProvider) Login() error { return nil }

func (slowProvider) WrapTransport(next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		time.Sleep(time.Second)
		return next.RoundTrip(r)
	})
}

var registerSlowProvider = sync.OnceValue(func() error {
	return rest.RegisterAuthProviderPlugin("slow", func(string, map[string]string, rest.AuthProviderConfigPersister) (rest.AuthProvider, error) {
		return slowProvider{}, nil
	})
})

func TestTimeInACredentialPluginIsNotTheServers(t *testing.T) {
	check.Must(t, registerSlowProvider())
	const server = time.Minute
	for name, test := range map[string]struct {
		transport result.Transport
		protocol  string
		want      time.Duration
	}{
		"builtin":      {result.BuiltinTransport, "h2", time.Second},
		"client-go":    {result.ClientGoTransport, "h2", time.Second},
		"falling back": {result.BuiltinTransport, "http/1.1", 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := inMemory(newIdentity(t, test.protocol), answerAfter(server))
				config.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "slow"}
				reply := connect(t, config, test.transport).Do(get("/", Expect{}))
				check.Equal(t, "cause", causeOf(reply), "")
				check.Equal(t, "credentials", reply.Credentials, test.want)
				check.Equal(t, "the rest", reply.Answered.Sub(reply.Sent)-reply.Credentials, server)
			})
		})
	}
}

func TestADeadConnectionIsFoundWhenClientGoWouldFindIt(t *testing.T) {
	const never = time.Hour
	for settings, want := range map[[2]string]time.Duration{
		{"", ""}: 45 * time.Second, {"1", "2"}: 3 * time.Second, {"soon", "0"}: 45 * time.Second, {"0", "2"}: never,
	} {
		t.Setenv("HTTP2_READ_IDLE_TIMEOUT_SECONDS", settings[0])
		t.Setenv("HTTP2_PING_TIMEOUT_SECONDS", settings[1])
		onEachTransport(t, func(t *testing.T, transport result.Transport) {
			synctest.Test(t, func(t *testing.T) {
				r := get("/", Expect{})
				r.Deadline = time.Now().Add(never)
				reply := connect(t, inMemory(newIdentity(t, "h2"), func(conn *tls.Conn) {
					go func() { _ = http2.NewFramer(conn, nil).WriteSettings() }()
					_, _ = io.Copy(io.Discard, conn)
				}), transport).Do(r)
				check.Equal(t, "the wait with "+settings[0]+" and "+settings[1], reply.Answered.Sub(reply.Sent), want)
				check.Equal(t, "the connection is lost", causeOf(reply) == result.CauseConnection, want != never)
			})
		})
	}
}

func TestARotatedAuthorityIsTrusted(t *testing.T) {
	onEachTransport(t, func(t *testing.T, transport result.Transport) {
		synctest.Test(t, func(t *testing.T) {
			current := newIdentity(t, "h2")
			config := inMemory(current, answerAfter(0))
			config.CAData, config.CAFile = nil, writeFile(t, current.chain)
			c := connect(t, config, transport)
			check.Equal(t, "before", causeOf(c.Do(get("/", Expect{}))), "")

			*current = *newIdentity(t, "h2")
			check.Must(t, os.WriteFile(config.CAFile, current.chain, 0o600))
			c.Disconnect()
			time.Sleep(5 * time.Minute) // how often client-go reads the file
			check.Equal(t, "after", causeOf(c.Do(get("/", Expect{}))), "")
		})
	})
}

func TestAMalformedHeaderIsNotAReset(t *testing.T) {
	onEachTransport(t, func(t *testing.T, transport result.Transport) {
		synctest.Test(t, func(t *testing.T) {
			c := connect(t, inMemory(newIdentity(t, "h2"), func(conn *tls.Conn) {
				go func() {
					frames := http2.NewFramer(conn, nil)
					_ = frames.WriteSettings()
					time.Sleep(time.Second) // for the request
					const statusAndNameInCapitals = "\x88\x00\x01A\x01a"
					_ = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte(statusAndNameInCapitals), EndHeaders: true})
				}()
				_, _ = io.Copy(io.Discard, conn)
			}), transport)
			reply := c.Do(get("/", Expect{}))
			check.Equal(t, "cause", causeOf(reply), result.CauseConnection)
			check.Equal(t, "wait", reply.Answered.Sub(reply.Sent), time.Second)
		})
	})
}

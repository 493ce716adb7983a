package client

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
)

const configMap = `{"kind":"ConfigMap","apiVersion":"v1","metadata":{"name":"a"}}` + "\n"

func answerConfigMap(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", JSON)
	_, _ = io.WriteString(w, configMap)
}

// serve starts a TLS server, and returns a configuration that trusts it.
func serve(t *testing.T, http2 bool, handler http.HandlerFunc) *rest.Config {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = http2, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
}

func connect(t *testing.T, config *rest.Config, transport result.Transport) *Conn {
	t.Helper()
	c, err := New(config, Options{HTTP2: true, Transport: transport})
	check.Must(t, err)
	t.Cleanup(c.Close)
	return c
}

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

func onEachTransport(t *testing.T, test func(*testing.T, result.Transport)) {
	for _, transport := range []result.Transport{result.BuiltinTransport, result.ClientGoTransport} {
		t.Run(string(transport), func(t *testing.T) { test(t, transport) })
	}
}

// onEachPath tests each transport, and the builtin one also below client-go's wrappers, which a token in a file calls for.
func onEachPath(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *Conn)) {
	config := serve(t, true, handler)
	onEachTransport(t, func(t *testing.T, transport result.Transport) {
		c := connect(t, config, transport)
		test(t, c)
		check.Equal(t, "transport", c.Transport(), transport)
	})
	t.Run("wrapped", func(t *testing.T) {
		config.BearerTokenFile = writeFile(t, []byte("token"))
		test(t, connect(t, config, result.BuiltinTransport))
	})
}

func get(path string, expect Expect) *Request {
	return &Request{Method: http.MethodGet, Path: path, Header: NewHeader("test", JSON, "", true), Expect: expect}
}

// causeOf is empty for a success.
func causeOf(reply Reply) result.Cause {
	if reply.Failure == nil {
		return ""
	}
	return reply.Failure.Cause
}

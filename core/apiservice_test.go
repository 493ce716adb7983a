package core_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/cpload/kubectl-cpload/core"
)

const (
	apiServices = "/apis/apiregistration.k8s.io/v1/apiservices"
	things      = "/apis/ext.example.com/v1/things"
	extManifest = `{apiVersion: v1, kind: Service, metadata: {name: ext}, spec: {ports: [{name: other, port: 80}, {name: tls, port: 443}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: ext-1, labels: {kubernetes.io/service-name: ext}},
 addressType: IPv4, ports: [{name: tls, port: %d}], endpoints: [{addresses: [127.0.0.1]}]}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.ext.example.com}, spec: {group: ext.example.com, version: v1,
 groupPriorityMinimum: 100, versionPriority: 10, service: {namespace: default, name: ext}, caBundle: %s}}`
)

// extended starts a core, from manifests, with an extension server whose certificate is for host.
func extended(t *testing.T, host string, handler http.HandlerFunc) (*core.Server, *httptest.Server) {
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.HandleFunc("/apis/ext.example.com/v1", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"ext.example.com/v1","resources":[{"name":"things","kind":"Thing","verbs":["list"]}]}`)
	})
	chain, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	backend := httptest.NewUnstartedServer(mux)
	backend.EnableHTTP2 = true
	backend.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(must(chain, err), key))}, ClientAuth: tls.RequireAnyClientCert}
	backend.StartTLS()
	t.Cleanup(backend.Close)

	cfg := core.DefaultConfig()
	cfg.Manifests = []string{filepath.Join(t.TempDir(), "m.yaml")}
	address, _ := backend.Listener.Addr().(*net.TCPAddr)
	if err := os.WriteFile(cfg.Manifests[0], fmt.Appendf([]byte("---\n"), extManifest, address.Port, base64.StdEncoding.EncodeToString(chain)), 0o600); err != nil {
		t.Fatal(err)
	}
	return startCore(t, cfg), backend
}

func awaitAvailability(t *testing.T, config *rest.Config, text string) {
	t.Helper()
	eventually(t, "the APIService says "+text, func() bool {
		return strings.Contains(send(t.Context(), config, "GET "+apiServices+"/v1.ext.example.com", ""), text)
	})
}

func TestAPIServiceGetsTheCallersIdentityAndNoCredential(t *testing.T) {
	seen := make(chan *http.Request, 1)
	server, _ := extended(t, "ext.default.svc", func(w http.ResponseWriter, req *http.Request) {
		if req.URL.RawQuery == "redirect" {
			http.Redirect(w, req, "/version", http.StatusFound)
			return
		}
		seen <- req
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.Copy(w, req.Body)
	})
	ctx, config := t.Context(), server.RESTConfig()
	awaitAvailability(t, config, "all checks passed")
	published := must(kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("kube-system").Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{}))
	trusted := x509.VerifyOptions{
		Roots: must(cert.NewPoolFromBytes([]byte(published.Data["requestheader-client-ca-file"]))), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	for headers, want := range map[string]string{
		"X-Remote-User=root X-Remote-Group=system:masters X-Remote-Uid=0 X-Remote-Extra-Scope=all X-Remote-Other=x": "X-Remote-Group[system:authenticated] X-Remote-User[cpload]",
		"Impersonate-User=ann Impersonate-Group=g Impersonate-Extra-Team=a":                                         "X-Remote-Extra-Team[a] X-Remote-Group[g system:authenticated] X-Remote-User[ann]",
	} {
		if got := send(ctx, config, "POST "+things+" "+headers, "body"); got != "202 body" {
			t.Fatal(got)
		}
		req := <-seen
		var identity []string
		for name, values := range req.Header {
			if name == "Authorization" || strings.HasPrefix(name, "X-Remote-") || strings.HasPrefix(name, "Impersonate-") || strings.Contains(fmt.Sprint(values), config.BearerToken) {
				identity = append(identity, fmt.Sprint(name, values))
			}
		}
		if slices.Sort(identity); strings.Join(identity, " ") != want {
			t.Errorf("%s: the backend got %s, want %s", headers, identity, want)
		}
		if _, err := req.TLS.PeerCertificates[0].Verify(trusted); err != nil {
			t.Error(err)
		}
	}
	if got := send(ctx, config, "GET "+things+"?redirect", ""); got[:3] != "502" {
		t.Errorf("a redirect: %s", got)
	}
	if got := send(ctx, config, "GET "+things+" Authorization=wrong", ""); got[:3] != "401" {
		t.Errorf("a stranger: %s", got)
	}
}

func TestAPIServiceInDiscoveryAndDown(t *testing.T) {
	server, backend := extended(t, "ext.default.svc", func(http.ResponseWriter, *http.Request) {})
	ctx, config := t.Context(), server.RESTConfig()
	discover := func(up bool) {
		t.Helper()
		for _, legacy := range []bool{false, true} {
			client := discovery.NewDiscoveryClientForConfigOrDie(config)
			client.UseLegacyDiscovery = legacy
			_, lists, err := client.ServerGroupsAndResources()
			found := must(discovery.GroupVersionResources(lists))
			_, thing := found[schema.GroupVersionResource{Group: "ext.example.com", Version: "v1", Resource: "things"}]
			_, pod := found[schema.GroupVersionResource{Version: "v1", Resource: "pods"}]
			if !pod || thing != up || discovery.IsGroupDiscoveryFailedError(err) == up {
				t.Errorf("up %v, legacy %v: things %v, pods %v, %v", up, legacy, thing, pod, err)
			}
		}
	}
	awaitAvailability(t, config, "all checks passed")
	discover(true)
	backend.Close()
	if got := send(ctx, config, "GET "+things, ""); got[:3] != "503" {
		t.Error(got)
	}
	awaitAvailability(t, config, "FailedDiscoveryCheck")
	discover(false)
	send(ctx, config, "DELETE /apis/discovery.k8s.io/v1/namespaces/default/endpointslices/ext-1", "")
	awaitAvailability(t, config, "MissingEndpoints")
	send(ctx, config, "DELETE "+apiServices+"/v1.ext.example.com", "")
	eventually(t, "the group is gone", func() bool {
		return send(ctx, config, "GET "+things, "")[:3] == "404" && !strings.Contains(send(ctx, config, "GET /apis", ""), "ext.example.com")
	})
}

func TestAggregatedDiscoveryHasAnETagThatChangesWithIt(t *testing.T) {
	const accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+"/apis", nil))
	request.Header.Set("Accept", accept)
	response, err := must(rest.HTTPClientFor(config)).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	again := "GET /apis Accept=" + accept + " If-None-Match=" + response.Header.Get("ETag")
	converse(t, config, exchange{again, "", "304"}, exchange{"GET /api Accept=" + accept, "", `200 {"kind":"APIGroupDiscoveryList".*"resource":"pods"`})
	establish(t, config, widgetDefinition)
	converse(t, config, exchange{again, "", `200.*"name":"apps".*"name":"example.com".*"version":"v2".*"version":"v1"`})
}

func TestAPIServiceWatchStreamsAndEndsAtShutdown(t *testing.T) {
	server, _ := extended(t, "ext.default.svc", func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprintln(w, "event")
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
	})
	config := server.RESTConfig()
	awaitAvailability(t, config, "all checks passed")
	response, err := must(rest.HTTPClientFor(config)).Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+things+"?watch=1", nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	stream := bufio.NewReader(response.Body)
	if line := must(stream.ReadString('\n')); line != "event\n" {
		t.Error(line)
	}
	if err := server.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
	if rest, err := io.ReadAll(stream); len(rest) > 0 || err != nil {
		t.Errorf("the watch ended with %q, %v", rest, err)
	}
}

func TestAPIServiceRefusalsAndReviews(t *testing.T) {
	server, _ := extended(t, "someone.else.svc", func(http.ResponseWriter, *http.Request) { t.Error("a request reached an unverified server") })
	config := server.RESTConfig()
	awaitAvailability(t, config, "not ext.default.svc")
	service := func(name, group string) string {
		return fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"group":%q,"version":"v1","groupPriorityMinimum":1,"versionPriority":1,"service":{"namespace":"a","name":"b"}}}`, name, group)
	}
	const tokens, access = "POST /apis/authentication.k8s.io/v1/tokenreviews", "POST /apis/authorization.k8s.io/v1/subjectaccessreviews"
	for _, c := range []struct{ request, body, code, text string }{
		{"GET " + things, "", "503", "service unavailable"},
		{"POST " + apiServices, service("v1.a.io", "a.io"), "201", `"port":443`},
		{"POST " + apiServices, service("wrong", "a.io"), "422", "metadata.name"},
		{"POST " + apiServices, service("v1.apps", "apps"), "422", "built in"},
		{"POST " + apiServices, service("v1.", ""), "422", "built in"},
		{"POST " + apiServices, service("v1.authorization.k8s.io", "authorization.k8s.io"), "422", "built in"},
		{tokens, `{"spec":{"token":"` + config.BearerToken + `"}}`, "201", `"username":"cpload"`},
		{tokens, `{"spec":{"token":"wrong"}}`, "201", "invalid bearer token"},
		{access, `{"spec":{"user":"ann"}}`, "201", `"allowed":true`},
		{access, `{"spec":{"user":"system:anonymous"}}`, "201", `"allowed":false`},
	} {
		if got := send(t.Context(), config, c.request, c.body); got[:3] != c.code || !strings.Contains(got, c.text) {
			t.Errorf("%s: got %s, want %s and %s", c.request, got, c.code, c.text)
		}
	}
}

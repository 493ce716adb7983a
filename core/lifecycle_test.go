package core_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/core"
)

func TestTwentyCoresLeakNothing(t *testing.T) {
	cycle := func() {
		server := must(core.Start(t.Context(), core.DefaultConfig()))
		config := server.RESTConfig()
		if got := send(t.Context(), config, "POST /api/v1/namespaces", `{"metadata":{"name":"n"}}`); got[:3] != "201" {
			t.Error(got)
		}
		if err := server.Close(); err != nil {
			t.Error(err)
		}
		must(net.Listen("tcp", strings.TrimPrefix(config.Host, "https://"))).Close()
	}
	cycle() // upstream starts a few goroutines once for the process
	before := runtime.NumGoroutine()
	for range 20 {
		cycle()
	}
	eventually(t, "no goroutine is left", func() bool { return runtime.NumGoroutine() <= before })
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		server := must(core.Start(b.Context(), core.DefaultConfig()))
		b.StopTimer()
		server.Close()
		b.StartTimer()
	}
}

func TestCoresInOneProcessShareNothing(t *testing.T) {
	ctx, a, b := t.Context(), startCore(t, core.DefaultConfig()).RESTConfig(), startCore(t, core.DefaultConfig()).RESTConfig()
	send(ctx, a, "POST /api/v1/namespaces/default/secrets", `{"metadata":{"name":"s"}}`)
	const counted = `apiserver_request_total{code="201",component="apiserver",dry_run="",group="",resource="secrets",scope="resource",subresource="",verb="POST",version="v1"} 1`
	eventually(t, "the request is counted", func() bool { return strings.Contains(send(ctx, a, "GET /metrics", ""), counted) })
	if got := send(ctx, b, "GET /metrics", ""); strings.Contains(got, counted) || !strings.Contains(got, `apiserver_resource_objects{group="",resource="secrets"} 0`) {
		t.Errorf("the other core's metrics: %s", got)
	}
	b.BearerToken = a.BearerToken
	for _, path := range []string{"/api/v1/secrets", "/metrics", "/version", "/healthz"} {
		if got := send(ctx, b, "GET "+path, ""); got[:3] != "401" {
			t.Errorf("%s with another core's token: %s", path, got)
		}
	}
}

// Otherwise top would find its own samples among the costliest requests.
func TestDebugPagesAreNotCounted(t *testing.T) {
	ctx, config := t.Context(), startCore(t, core.DefaultConfig()).RESTConfig()
	send(ctx, config, "GET /debug/api_priority_and_fairness/dump_requests", "")
	send(ctx, config, "GET /api/v1/secrets", "")
	var page string
	eventually(t, "the list is counted", func() bool {
		page = send(ctx, config, "GET /metrics", "")
		return strings.Contains(page, `verb="LIST"`)
	})
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "apiserver_request_total{") && strings.Contains(line, `verb="GET"`) && !strings.Contains(line, "/metrics") {
			t.Errorf("it counted %s", line)
		}
	}
}

func TestShutdownLetsRequestsFinish(t *testing.T) {
	cfg := core.DefaultConfig()
	cfg.ServiceTime.Mutating = 2 * time.Second
	ctx, server := t.Context(), startCore(t, cfg)
	config, written, watched, stopped := server.RESTConfig(), make(chan string), make(chan string), make(chan error)
	go func() { watched <- send(ctx, config, "GET /api/v1/secrets?watch=1", "") }()
	eventually(t, "the watch is open", func() bool {
		return strings.Contains(send(ctx, config, "GET /metrics", ""), `resource="secrets",scope="cluster",subresource="",verb="WATCH",version="v1"} 1`)
	})
	go func() { written <- send(ctx, config, "POST /api/v1/namespaces", `{"metadata":{"name":"n"}}`) }()
	eventually(t, "the write is being served", func() bool {
		return strings.Contains(send(ctx, config, "GET /metrics", ""), `{request_kind="mutating"} 1`)
	})
	go func() { stopped <- server.Shutdown(ctx) }()
	eventually(t, "the core is not ready", func() bool { return send(ctx, config, "GET /readyz", "")[:3] == "500" })
	for path, want := range map[string]string{"/livez": "200 ok", "/api/v1/pods": "429 The apiserver is shutting down, please try again later.\n"} {
		if got := send(ctx, config, "GET "+path, ""); got != want {
			t.Errorf("%s: %q", path, got)
		}
	}
	if write, watch, err := <-written, <-watched, <-stopped; write[:3] != "201" || watch != "200 " || err != nil {
		t.Errorf("the write got %q, the watch %q; %v", write, watch, err)
	}
}

func TestManifests(t *testing.T) {
	const (
		definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
		widget = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w, resourceVersion: '77'}"
	)
	for text, refusal := range map[string]string{
		"\ufeff# saved on Windows\r\n---\r\n" + strings.ReplaceAll("kind: List\napiVersion: v1\nitems: ["+definition+"]\n---\n---\n"+widget, "\n", "\r\n"): "",
		widget: "document 1 (Widget \"w\"): the core does not serve",
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndta: {}":                         "dta",
		"---\n" + definition + "\n---\n" + strings.ReplaceAll(definition, "widgets", "gadgets"): `document 2 (CustomResourceDefinition "gadgets.example.com"): it is not served`,
		"password: hunter2": "document 1 is not a Kubernetes object",
		"# nothing":         "holds no object",
	} {
		cfg := core.DefaultConfig()
		cfg.Manifests = []string{filepath.Join(t.TempDir(), "m.yaml")}
		if err := os.WriteFile(cfg.Manifests[0], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if refusal == "" {
			if got := send(t.Context(), startCore(t, cfg).RESTConfig(), "GET /apis/example.com/v1/namespaces/default/widgets/w", ""); got[:3] != "200" {
				t.Error(got)
			}
			continue
		}
		_, err := core.Start(t.Context(), cfg)
		if !errors.Is(err, core.ErrManifest) || !strings.Contains(err.Error(), refusal) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, refusal)
		}
	}
}

// A release that lacked them let manifests bring this Service, and a definition of this kind.
func TestManifestsMayBringWhatIsNowBuiltIn(t *testing.T) {
	cfg := core.DefaultConfig()
	cfg.Manifests = []string{filepath.Join(t.TempDir(), "m.yaml")}
	if err := os.WriteFile(cfg.Manifests[0], []byte(`---
{apiVersion: v1, kind: Service, metadata: {name: kubernetes}, spec: {clusterIP: 10.96.0.1}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: csinodes.storage.k8s.io}}
---
{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: a}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	converse(t, startCore(t, cfg).RESTConfig(),
		exchange{"GET /api/v1/namespaces/default/services/kubernetes", "", `200.*"clusterIP":"10.96.0.1"`},
		exchange{"GET /apis/storage.k8s.io/v1/csinodes/a", "", "200"},
	)
}

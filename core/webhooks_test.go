package core_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/kube"
)

const (
	hookedMaps = "/api/v1/namespaces/default/configmaps"
	anyMap     = `{"metadata":{"generateName":"m-"}}`
	hookSeries = "apiserver_admission_webhook_admission_duration_seconds"
)

// hooked starts a core whose manifests register webhooks of one type, all on one server, for every write in a group version.
func hooked(t *testing.T, cfg core.Config, kind, group string, answer func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse, names ...string) *core.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(req.Body).Decode(&review); err != nil || req.Header.Get("Authorization") != "" {
			t.Errorf("a call with credentials or a bad body: %v", err)
			return
		}
		response := answer(review.Request)
		response.UID = review.Request.UID
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &response})
	}))
	t.Cleanup(server.Close)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	text := "apiVersion: admissionregistration.k8s.io/v1\nkind: " + kind + "WebhookConfiguration\nmetadata: {name: test}\nwebhooks:\n"
	for _, name := range names {
		text += fmt.Sprintf(`- {name: %s, clientConfig: {url: %q, caBundle: %q}, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30,
   rules: [{operations: ["*"], apiGroups: [%q], apiVersions: [v1], resources: ["*/*"]}]}`+"\n", name, server.URL, authority, group)
	}
	cfg.Manifests = []string{filepath.Join(t.TempDir(), "hooks.yaml")}
	if err := os.WriteFile(cfg.Manifests[0], []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return startCore(t, cfg)
}

func answers(t *testing.T, config *rest.Config, request, body, want string) {
	t.Helper()
	if got := send(t.Context(), config, request, body); !regexp.MustCompile("(?s)" + want).MatchString(got) {
		t.Errorf("%s: got %.2000s\nwant %s", request, got, want)
	}
}

func TestWebhookCallsReachTheCapAndNeverPassIt(t *testing.T) {
	const limit, writes = 3, 20
	var now, over, total atomic.Int32
	open := make(chan struct{})
	release := sync.OnceFunc(func() { close(open) })
	defer release()
	cfg := core.DefaultConfig()
	cfg.Webhooks.Concurrency = limit
	config := hooked(t, cfg, "Validating", "", func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		if now.Add(1) > limit {
			over.Add(1)
		}
		defer now.Add(-1)
		total.Add(1)
		<-open
		time.Sleep(2 * time.Millisecond)
		return admissionv1.AdmissionResponse{Allowed: true}
	}, "a.example.com", "b.example.com").RESTConfig()

	var writers sync.WaitGroup
	for range writes {
		writers.Go(func() { answers(t, config, "POST "+hookedMaps, anyMap, `^201`) })
	}
	eventually(t, "the cap is reached", func() bool { return now.Load() >= limit })
	answers(t, config, "POST "+hookedMaps+"?timeout=200ms", anyMap, `^50[04]`)
	release()
	writers.Wait()
	if over.Load() > 0 || total.Load() != 2*writes {
		t.Errorf("%d of %d calls were over the cap; want 0 of %d", over.Load(), total.Load(), 2*writes)
	}
	for _, name := range []string{"a", "b"} {
		answers(t, config, "GET /metrics", "", fmt.Sprintf(`%s_count{name="%s.example.com",operation="CREATE",rejected="false",type="validating"} %d\n`, hookSeries, name, writes))
	}
}

func TestWebhooksSeeEveryKindOfWrite(t *testing.T) {
	const merge = " Content-Type=application/merge-patch+json"
	for _, kind := range []string{"Mutating", "Validating"} {
		var deny atomic.Bool
		var last atomic.Value
		config := hooked(t, core.DefaultConfig(), kind, "example.com", func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
			last.Store(fmt.Sprint(r.Operation, " ", r.Kind.Version, " ", r.Kind.Kind, " ", r.SubResource))
			response := admissionv1.AdmissionResponse{Allowed: !deny.Load()}
			if kind == "Mutating" && r.Operation == admissionv1.Create {
				response.PatchType, response.Patch = new(admissionv1.PatchTypeJSONPatch), []byte(`[{"op":"add","path":"/spec","value":{"color":"red","unknown":1}}]`)
			}
			return response
		}, "a.example.com").RESTConfig()
		answers(t, config, "POST "+definitionsPath, widgetDefinition, `^201`)
		awaitAnswer(t, config, widgetsV2, "200")
		spec := map[string]string{"Mutating": `"spec":{"color":"red","size":1}`, "Validating": `"spec":{"size":2}`}[kind]
		answers(t, config, "POST "+widgetsV2, strings.Replace(widget("w", `"spec":{"size":2}`), "/v1", "/v2", 1), `^201 {"apiVersion":"example.com/v2".*`+spec)

		deny.Store(true)
		for _, step := range [][3]string{
			{"POST " + widgets, widget("x", `"spec":{}`), "CREATE v1 Widget "},
			{"PATCH " + widgetsV2 + "/w" + merge, `{"spec":{"size":3}}`, "UPDATE v1 Widget "},
			{"PATCH " + widgets + "/y?fieldManager=m Content-Type=application/apply-patch+yaml", widget("y", `"spec":{}`), "CREATE v1 Widget "},
			{"PATCH " + widgets + "/w/status" + merge, `{"status":{"size":3}}`, "UPDATE v1 Widget status"},
			{"PATCH " + widgets + "/w/scale" + merge, `{"spec":{"replicas":3}}`, "UPDATE v1 Scale scale"},
			{"DELETE " + widgets + "/w", "", "DELETE v1 Widget "},
			{"DELETE " + widgets, "", "DELETE v1 Widget "},
		} {
			last.Store("")
			if answers(t, config, step[0], step[1], `^400.*denied the request`); last.Load() != step[2] {
				t.Errorf("%s, %s: the webhook saw %q, want %q", kind, step[0], last.Load(), step[2])
			}
		}
		answers(t, config, "GET "+widgets+"/w", "", `^200.*`+spec)
		answers(t, config, "DELETE /apis/admissionregistration.k8s.io/v1/"+strings.ToLower(kind)+"webhookconfigurations/test", "", `^200`)
		answers(t, config, "DELETE "+widgets+"/w", "", `^200`)
	}
}

type markedAsSetUp struct{ http.RoundTripper }

func (m markedAsSetUp) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set(kube.SetupHeader, "true")
	return m.RoundTripper.RoundTrip(r)
}

func TestBuiltinWebhooksDenyTheirShareAndSpareSetUp(t *testing.T) {
	cfg := core.DefaultConfig()
	cfg.Webhooks.Builtin = []core.BuiltinWebhook{
		{Name: "mark", Type: core.WebhookMutating, Callback: true, Resources: []string{"configmaps"}},
		{Name: "gate", Deny: 25},
	}
	config := startCore(t, cfg).RESTConfig()
	setup := rest.CopyConfig(config)
	setup.Wrap(func(next http.RoundTripper) http.RoundTripper { return markedAsSetUp{next} })
	config.UserAgent = "kubectl-cpload/dev (setup)" // as in a warm-up stage
	for range 3 {
		for range 3 {
			answers(t, config, "POST "+hookedMaps, anyMap, `^201.*"webhook.cpload/mark":"admitted"`)
		}
		answers(t, setup, "POST "+hookedMaps, anyMap, `^201`)
		answers(t, config, "POST /api/v1/namespaces", anyMap, `^201`)
		answers(t, config, "POST "+hookedMaps, anyMap, `^403.*admission webhook ..gate.. denied`)
	}
	answers(t, config, "DELETE "+hookedMaps, "", `^200`)
	answers(t, config, "GET /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", "", `"items":\[\]`)
	for _, series := range []string{
		hookSeries + `_count{name="gate",operation="CREATE",rejected="true",type="validating"} 3\n`,
		hookSeries + `_count{name="mark",operation="CREATE",rejected="false",type="admit"} 12\n`,
		`apiserver_request_total{[^}]*resource="namespaces"[^}]*verb="GET"[^}]*} 12\n`,
	} {
		answers(t, config, "GET /metrics", "", series)
	}
}

func TestCloseEndsAWriteThatWaitsForAWebhook(t *testing.T) {
	called, hold := make(chan struct{}), make(chan struct{})
	defer close(hold)
	server := hooked(t, core.DefaultConfig(), "Validating", "", func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		close(called)
		<-hold
		return admissionv1.AdmissionResponse{Allowed: true}
	}, "a.example.com")
	go send(t.Context(), server.RESTConfig(), "POST "+hookedMaps, anyMap)
	<-called
	closed := make(chan error, 1)
	go func() { closed <- server.Close() }()
	select {
	case err := <-closed:
		if err != nil {
			t.Error(err)
		}
	case <-time.After(25 * time.Second):
		t.Error("Close waits for the webhook's time-out")
	}
}

func TestBuiltinWebhookSettings(t *testing.T) {
	const head = "apiVersion: cpload/v1\nkind: CoreConfig\nspec:\n  webhooks:\n    builtin:\n"
	cfg := must(core.ParseConfig("c", []byte(head+
		"    - {name: a, type: Mutating, delay: 5ms, deny: 2.5%, callback: true, timeout: 3s, failurePolicy: ignore, resources: [pods]}\n    - {name: b}")))
	want := []core.BuiltinWebhook{
		{Name: "a", Type: core.WebhookMutating, Delay: 5 * time.Millisecond, Deny: 2.5, Callback: true, Timeout: 3 * time.Second, FailurePolicy: "Ignore", Resources: []string{"pods"}},
		{Name: "b"},
	}
	if back := must(core.ParseConfig("c", must(json.Marshal(cfg)))); !reflect.DeepEqual(back.Webhooks.Builtin, want) || !back.Modelled() {
		t.Errorf("read back %+v, modelled %t", back.Webhooks, back.Modelled())
	}
	if text := string(must(json.Marshal(core.DefaultConfig()))); !strings.Contains(text, `"webhooks":{"concurrency":1000}`) {
		t.Errorf("the defaults are %s", text)
	}
	for field, entry := range map[string]string{
		"name": "{name: a/b}", "deny": "{name: a, deny: 0.1}", "timeout": "{name: a, timeout: 500ms}",
		"type": "{name: a, type: both}", "resources[0]": "{name: a, resources: [Pod]}", "delay": "{name: a, delay: -1s}",
	} {
		if _, err := core.ParseConfig("c", []byte(head+"    - "+entry)); err == nil || !strings.Contains(err.Error(), "c:6: spec.webhooks.builtin[0]."+field+": ") {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}

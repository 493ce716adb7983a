//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

const hookedNamespace = "webhook-test"

// scriptedWebhook does what its path says.
func scriptedWebhook(w http.ResponseWriter, req *http.Request) {
	var review reviewv1.AdmissionReview
	if json.NewDecoder(req.Body).Decode(&review) != nil {
		return
	}
	var object corev1.ConfigMap
	_ = json.Unmarshal(review.Request.Object.Raw, &object) // a deletion has none
	response := &reviewv1.AdmissionResponse{UID: review.Request.UID}
	patch := func(key, value string) {
		response.Allowed, response.PatchType = true, new(reviewv1.PatchTypeJSONPatch)
		response.Patch = fmt.Appendf(nil, `[{"op":"add","path":"/data/%s","value":%q}]`, key, value)
	}
	switch req.URL.Path {
	case "/deny":
		response.Result = &metav1.Status{Message: fmt.Sprintf("no %s; dry run %t", review.Request.Operation, *review.Request.DryRun)}
	case "/code":
		response.Result = &metav1.Status{Code: http.StatusConflict, Reason: "Mine", Message: "no"}
	case "/hang":
		<-req.Context().Done()
		return
	case "/copy":
		patch("copy", object.Data["set"])
	case "/set":
		patch("set", "value")
		response.Warnings = []string{"patched"}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reviewv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// registerWebhooks gives each webhook the ConfigMaps that have its label, in the hooked namespace.
func registerWebhooks(t *testing.T, client kubernetes.Interface, hooks *httptest.Server) {
	t.Helper()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hooks.Certificate().Raw})
	hook := func(label, path string, operation admissionv1.OperationType) admissionv1.ValidatingWebhook {
		return admissionv1.ValidatingWebhook{
			Name: path + "." + label + ".example.com", ClientConfig: admissionv1.WebhookClientConfig{URL: new(hooks.URL + "/" + path), CABundle: authority},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{operation},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: hookedNamespace}},
			ObjectSelector:    &metav1.LabelSelector{MatchLabels: map[string]string{"hook": label}},
			SideEffects:       new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}
	}
	fail, ignore, conditional := hook("fail", "hang", admissionv1.Create), hook("ignore", "hang", admissionv1.Create), hook("if", "deny", admissionv1.Create)
	fail.TimeoutSeconds, ignore.TimeoutSeconds, ignore.FailurePolicy = new(int32(1)), new(int32(1)), new(admissionv1.Ignore)
	conditional.MatchConditions = []admissionv1.MatchCondition{{Name: "bad", Expression: `object.metadata.name == "bad"`}}
	meta := metav1.ObjectMeta{Name: hookedNamespace}
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.ValidatingWebhook{
		hook("deny", "deny", admissionv1.Create), hook("code", "code", admissionv1.Create),
		hook("patch", "deny", admissionv1.Delete), hook("ignore", "code", admissionv1.Update), fail, ignore, conditional,
	}}
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta}
	for _, h := range []admissionv1.ValidatingWebhook{hook("patch", "copy", admissionv1.Create), hook("patch", "set", admissionv1.Create)} {
		mutating.Webhooks = append(mutating.Webhooks, admissionv1.MutatingWebhook{
			Name: h.Name, ClientConfig: h.ClientConfig, Rules: h.Rules, NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector,
			SideEffects: h.SideEffects, AdmissionReviewVersions: h.AdmissionReviewVersions, ReinvocationPolicy: new(admissionv1.IfNeededReinvocationPolicy),
		})
	}
	api, ctx := client.AdmissionregistrationV1(), context.WithoutCancel(t.Context())
	_, err := client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() {
		must(t, errors.Join(
			api.ValidatingWebhookConfigurations().Delete(ctx, meta.Name, metav1.DeleteOptions{}),
			api.MutatingWebhookConfigurations().Delete(ctx, meta.Name, metav1.DeleteOptions{}),
			client.CoreV1().Namespaces().Delete(ctx, meta.Name, metav1.DeleteOptions{})))
	})
	_, err = api.ValidatingWebhookConfigurations().Create(ctx, validating, metav1.CreateOptions{})
	must(t, err)
	_, err = api.MutatingWebhookConfigurations().Create(ctx, mutating, metav1.CreateOptions{})
	must(t, err)
}

// webhookOutcomes returns the answer to each of a fixed series of writes.
func webhookOutcomes(t *testing.T, client kubernetes.Interface, hooks *httptest.Server) [][2]string {
	t.Helper()
	registerWebhooks(t, client, hooks)
	write := func(verb, namespace, name, label string, dryRun bool) string {
		req := client.CoreV1().RESTClient().Verb(verb).Namespace(namespace).Resource("configmaps").SetHeader("Accept", "application/json")
		if verb != http.MethodPost && name != "" {
			req.Name(name)
		}
		if verb != http.MethodDelete {
			req.Body(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"hook": label}}, Data: map[string]string{"k": "v"}})
		} else if name == "" {
			req.Param("labelSelector", "hook="+label)
		}
		if dryRun {
			req.Param("dryRun", "All")
		}
		var got corev1.ConfigMap
		result := req.Do(t.Context())
		err := result.Into(&got)
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
			return fmt.Sprintf("%d %q %s", status.ErrStatus.Code, status.ErrStatus.Reason, status.ErrStatus.Message)
		}
		must(t, err)
		return fmt.Sprint("ok ", got.Data, result.Warnings())
	}
	post := func(name, label string) string { return write(http.MethodPost, hookedNamespace, name, label, false) }
	dry := func(namespace, label string) string { return write(http.MethodPost, namespace, "dry", label, true) }
	must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return strings.Contains(dry(hookedNamespace, "deny"), "denied") && strings.Contains(dry(hookedNamespace, "patch"), "set:value"), nil
	}))
	// Each with a part of what the answer must be, so that two servers cannot agree by calling no webhook.
	return [][2]string{
		{post("a", "deny"), `400 "" admission webhook`},
		{dry(hookedNamespace, "deny"), "dry run true"},
		{post("a", "code"), `409 "Mine"`},
		{post("a", "fail"), `500 "InternalError"`},
		{post("ignored", "ignore"), "ok "},
		{write(http.MethodPut, hookedNamespace, "ignored", "ignore", false), `409 "Mine"`},
		{post("patched", "patch"), "map[copy:value k:v set:value] [{299 - patched}]"},
		{write(http.MethodDelete, hookedNamespace, "patched", "", false), "no DELETE"},
		{write(http.MethodDelete, hookedNamespace, "", "patch", false), "no DELETE"},
		{post("bad", "if"), "denied"},
		{post("good", "if"), "ok "},
		{post("unselected", "other"), "ok map[k:v]"},
		{dry("default", "deny"), "ok "},
	}
}

func TestWebhooksOnTheCoreAnswerAsOnKubeAPIServer(t *testing.T) {
	hooks := httptest.NewTLSServer(http.HandlerFunc(scriptedWebhook))
	t.Cleanup(hooks.Close)
	s := serve(t)
	onCore := webhookOutcomes(t, s.client(t), hooks)
	onEachVersion(t, func(t *testing.T, c *cluster.Cluster) {
		for i, want := range webhookOutcomes(t, kubernetes.NewForConfigOrDie(c.Config(cluster.Admin)), hooks) {
			equal(t, fmt.Sprint("write ", i), onCore[i][0], want[0])
			if !strings.Contains(want[0], want[1]) {
				t.Errorf("write %d: %s lacks %s", i, want[0], want[1])
			}
		}
	})
}

func TestRunPricesABuiltinWebhook(t *testing.T) {
	_, groups := runOnCore(t, "{webhooks: {builtin: [{name: gate, delay: 100ms, deny: 10%, callback: true}]}}", `
  duration: 2s
  objects: [{name: o, resource: configmaps, count: 50}]
  clients:
  - {name: writers, STEADY, rate: 25, retries: 0, requests: [{verb: create, objects: o}]}
  - {name: readers, STEADY, rate: 10, requests: [{verb: get, objects: o}]}`)
	writers := groups["writers"]
	between(t, "writes", writers.Offered, 49, 51)
	equalCounts(t, "rejections", writers.Rejections, map[string]int{"webhook-denied": writers.Offered / 10})
	equal(t, "successes", writers.Succeeded, writers.Offered-writers.Offered/10)
	equal(t, "the median holds the delay", writers.Latency.Total.P50Ms >= 100, true)
	equal(t, "reads", groups["readers"].Succeeded, groups["readers"].Offered)
}

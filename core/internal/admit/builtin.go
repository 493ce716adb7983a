package admit

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

// A mutating Builtin marks objects with an annotation of this prefix and its name.
const markPrefix = "webhook.cpload/"

// Builtin is a webhook server that costs what it is told to.
type Builtin struct {
	Name     string
	Mutating bool
	Delay    time.Duration
	// DenyPercent of the answers are denials, evenly spread.
	DenyPercent float64
	// Callback, if not nil, runs before each answer. Its failure is the webhook's.
	Callback      func(context.Context) error
	Timeout       time.Duration
	FailurePolicy admissionv1.FailurePolicyType
	// Resources are like deployments.apps/scale. None means all that live in a namespace.
	Resources []string

	answered atomic.Int64
}

// Configuration registers b, as served at url.
func (b *Builtin) Configuration(url string, authority []byte) registry.Object {
	// No stored configuration can have a colon in its name.
	meta := metav1.ObjectMeta{Name: "cpload:" + b.Name}
	h := admissionv1.ValidatingWebhook{
		Name: b.Name, ClientConfig: admissionv1.WebhookClientConfig{URL: &url, CABundle: authority}, Rules: b.rules(),
		FailurePolicy: &b.FailurePolicy, TimeoutSeconds: new(int32(b.Timeout / time.Second)),
		NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
	}
	if !b.Mutating {
		return &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.ValidatingWebhook{h}}
	}
	return &admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.MutatingWebhook{{
		Name: h.Name, ClientConfig: h.ClientConfig, Rules: h.Rules, FailurePolicy: h.FailurePolicy, TimeoutSeconds: h.TimeoutSeconds,
		NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector,
		SideEffects: h.SideEffects, AdmissionReviewVersions: h.AdmissionReviewVersions,
	}}}
}

func (b *Builtin) rules() []admissionv1.RuleWithOperations {
	rule := func(group, resource string, scope admissionv1.ScopeType) admissionv1.RuleWithOperations {
		return admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}, Scope: &scope},
		}
	}
	if len(b.Resources) == 0 {
		return []admissionv1.RuleWithOperations{rule("*", "*/*", admissionv1.NamespacedScope)}
	}
	var rules []admissionv1.RuleWithOperations
	for _, text := range b.Resources {
		qualified, subresource, hasSubresource := strings.Cut(text, "/")
		resource, group, hasGroup := strings.Cut(qualified, ".")
		if !hasGroup {
			group = "*"
		}
		if hasSubresource {
			resource += "/" + subresource
		}
		rules = append(rules, rule(group, resource, admissionv1.AllScopes))
	}
	return rules
}

func (b *Builtin) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var review reviewv1.AdmissionReview
	// A review holds two objects, each of up to 3 MiB as protobuf.
	if err := json.NewDecoder(http.MaxBytesReader(w, req.Body, 32<<20)).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "the body is not an AdmissionReview", http.StatusBadRequest)
		return
	}
	if b.Callback != nil {
		if err := b.Callback(req.Context()); err != nil {
			http.Error(w, "calling back into the API: "+err.Error(), http.StatusInternalServerError)
			return
		}
	}
	if !pause.For(req.Context(), b.Delay) {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reviewv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: b.answer(review.Request)})
}

func (b *Builtin) answer(request *reviewv1.AdmissionRequest) *reviewv1.AdmissionResponse {
	// In millionths, so that rounding cannot move a denial.
	n, share := b.answered.Add(1), int64(math.Round(b.DenyPercent*1e4))
	response := &reviewv1.AdmissionResponse{UID: request.UID, Allowed: n*share/1e6 == (n-1)*share/1e6}
	if !response.Allowed {
		response.Result = &metav1.Status{
			Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: fmt.Sprintf("it is set to deny %g%% of writes", b.DenyPercent),
		}
	} else if b.Mutating {
		response.PatchType, response.Patch = new(reviewv1.PatchTypeJSONPatch), b.mark(request.Object.Raw)
	}
	return response
}

func (b *Builtin) mark(object []byte) []byte {
	var old struct {
		Metadata struct{ Annotations map[string]string }
	}
	key := markPrefix + b.Name
	if json.Unmarshal(object, &old) != nil || old.Metadata.Annotations == nil {
		return fmt.Appendf(nil, `[{"op":"add","path":"/metadata/annotations","value":{%q:"admitted"}}]`, key)
	}
	return fmt.Appendf(nil, `[{"op":"add","path":%q,"value":"admitted"}]`, "/metadata/annotations/"+strings.ReplaceAll(key, "/", "~1"))
}

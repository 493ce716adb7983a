package core

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core/internal/admit"
	"github.com/cpload/kubectl-cpload/core/internal/flow"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

// Webhooks bounds the calls to admission webhooks, and adds built-in ones.
type Webhooks struct {
	// Concurrency is the most calls in flight, over all webhooks. Others wait.
	Concurrency int              `yaml:"concurrency"`
	Builtin     []BuiltinWebhook `yaml:"builtin,omitempty"`
}

// BuiltinWebhook is an admission webhook that the core serves itself, over HTTPS
// on loopback. It sees creations and updates, but not those of a run's set-up or
// of the core. It is not stored, so other cores on the same etcd do not call it.
type BuiltinWebhook struct {
	Name string `yaml:"name"`
	// Type is [WebhookValidating] if empty.
	Type WebhookType `yaml:"type,omitempty"`
	// Delay is slept before each answer.
	Delay time.Duration `yaml:"delay,omitempty"`
	// Deny is the exact share of calls that are denied, evenly spread.
	Deny Percent `yaml:"deny,omitempty"`
	// Callback has each call read from the API first, in the group cpload:webhooks.
	Callback bool `yaml:"callback,omitempty"`
	// Timeout is in whole seconds, up to 30. Zero means 10.
	Timeout time.Duration `yaml:"timeout,omitempty"`
	// FailurePolicy is Fail, the default, or Ignore.
	FailurePolicy admissionv1.FailurePolicyType `yaml:"failurePolicy,omitempty"`
	// Resources are like pods or deployments.apps/scale. None means all that live in a namespace.
	Resources []string `yaml:"resources,omitempty"`
}

// WebhookType is the step of admission in which a webhook is called.
type WebhookType string

const (
	// WebhookMutating webhooks are called one after another. A built-in one adds an annotation.
	WebhookMutating WebhookType = "mutating"
	// WebhookValidating webhooks are called all at once, after the mutating ones.
	WebhookValidating WebhookType = "validating"
)

// Percent is a share from 0 to 100, written like 10%.
type Percent float64

var (
	failurePolicyRule = strictyaml.Enum(admissionv1.Fail, admissionv1.Ignore)
	webhookResource   = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)*(/[a-z]+)?$`)
)

func (w Webhooks) validate(p *problems) {
	p.check(w.Concurrency > 0, "webhooks.concurrency", "%d would let no call through; use 1 or more", w.Concurrency)
	for i, b := range w.Builtin {
		at := fmt.Sprintf("webhooks.builtin[%d].", i)
		p.check(len(b.Name) <= validation.DNS1123LabelMaxLength && len(validation.IsDNS1123Subdomain(b.Name)) == 0, at+"name",
			"%s is not a name; use up to 63 lower-case letters, digits, dashes and dots", strictyaml.Quote(b.Name))
		p.check(!slices.ContainsFunc(w.Builtin[:i], func(other BuiltinWebhook) bool { return other.Name == b.Name }), at+"name",
			"%s is taken; give each webhook its own", strictyaml.Quote(b.Name))
		p.check(b.Type == "" || b.Type == WebhookMutating || b.Type == WebhookValidating, at+"type", "%q is not a type; use mutating or validating", b.Type)
		p.check(b.Delay >= 0, at+"delay", "%s is negative; use 0s for none", b.Delay)
		p.check(b.Deny >= 0 && b.Deny <= 100, at+"deny", "%g%% is not a share; use 0%% to 100%%", b.Deny)
		p.check(b.Timeout >= 0 && b.Timeout <= 30*time.Second && b.Timeout%time.Second == 0, at+"timeout",
			"Kubernetes does not allow %s; use whole seconds from 1s to 30s", b.Timeout)
		p.check(b.FailurePolicy == "" || b.FailurePolicy == admissionv1.Fail || b.FailurePolicy == admissionv1.Ignore, at+"failurePolicy",
			"%q is not a policy; use Fail or Ignore", b.FailurePolicy)
		for j, resource := range b.Resources {
			p.check(webhookResource.MatchString(resource), fmt.Sprintf("%sresources[%d]", at, j),
				"%s is not a resource; write its plural, like pods or deployments.apps/scale", strictyaml.Quote(resource))
		}
	}
}

func (w Webhooks) modelled() bool {
	return slices.ContainsFunc(w.Builtin, func(b BuiltinWebhook) bool { return b.Delay > 0 })
}

// admission is a core's webhooks. The zero value can be closed.
type admission struct {
	*admit.Webhooks
	builtin *listener // nil if there is no built-in webhook
}

// startAdmission needs the listener and the registry, though neither has to be running.
func (s *Server) startAdmission(ctx context.Context, cfg Webhooks, loopback *rest.Config, metrics prometheus.Registerer) error {
	options := admit.Options{Objects: s.objects, Loopback: loopback, Concurrency: cfg.Concurrency, Metrics: metrics}
	if len(cfg.Builtin) > 0 {
		callback, err := webhookCallback(s.front.loopbackConfig(s.config.BearerToken))
		if err != nil {
			return err
		}
		server, err := listen(ctx, "")
		if err != nil {
			return fmt.Errorf("serve the built-in webhooks: %w", err)
		}
		mux := http.NewServeMux()
		for _, b := range cfg.Builtin {
			hook := &admit.Builtin{
				Name: b.Name, Mutating: b.Type == WebhookMutating, Delay: b.Delay, DenyPercent: float64(b.Deny), Resources: b.Resources,
				Timeout: cmp.Or(b.Timeout, 10*time.Second), FailurePolicy: cmp.Or(b.FailurePolicy, admissionv1.Fail),
			}
			if b.Callback {
				hook.Callback = callback
			}
			mux.Handle("POST /"+b.Name, hook)
			options.Builtin = append(options.Builtin, hook.Configuration(server.url+"/"+b.Name, server.certificate))
		}
		server.serve(mux)
		s.admission.builtin = server
	}
	s.admission.Webhooks = admit.New(options)
	return nil
}

// webhookCallback is not retried, so that a 429 shows as the webhook's failure and not as its delay.
func webhookCallback(config *rest.Config) (func(context.Context) error, error) {
	config.Impersonate = rest.ImpersonationConfig{UserName: "cpload:webhook", Groups: []string{flow.WebhookGroup}}
	client, err := corev1.NewForConfig(config)
	return func(ctx context.Context) error {
		return client.RESTClient().Get().Resource("namespaces").Name("default").MaxRetries(0).Do(ctx).Error()
	}, err
}

// close comes before that of the core's listener, which waits for the writes that wait for a webhook.
func (a admission) close() error {
	if a.Webhooks != nil {
		a.Close()
	}
	return a.builtin.close()
}

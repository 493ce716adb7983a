package validate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"
	"k8s.io/apiserver/pkg/util/shufflesharding"
)

// Upstream's flow controller trusts its objects to be valid, and panics on some that are not.

// maxQueues is kube-apiserver's limit for one priority level.
const maxQueues = 10_000_000

// matchers checks a list in which "*" stands for everything.
func (p *problems) matchers(path *field.Path, values []string) {
	p.when(len(values) == 0, field.Required(path, "must contain at least one value"))
	p.when(len(values) > 1 && slices.Contains(values, "*"), field.Invalid(path, values, "if '*' is present, must not specify other values"))
}

func (p *problems) verbs(path *field.Path, verbs []string) {
	known := []string{"create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"}
	p.matchers(path, verbs)
	p.when(slices.ContainsFunc(verbs, func(verb string) bool { return verb != "*" && !slices.Contains(known, verb) }), field.NotSupported(path, verbs, known))
}

func fixedSpec(name string) *field.Error {
	return field.Invalid(field.NewPath("spec"), field.OmitValueType{}, fmt.Sprintf("spec of '%s' must equal the fixed value", name))
}

func flowSchema(obj *flowcontrolv1.FlowSchema) field.ErrorList {
	var p problems
	name, spec, path := obj.Name, obj.Spec, field.NewPath("spec")
	p.between(path.Child("matchingPrecedence"), &spec.MatchingPrecedence, 1, flowcontrolv1.FlowSchemaMaxMatchingPrecedence)
	p.when(spec.MatchingPrecedence == 1 && name != flowcontrolv1.FlowSchemaNameExempt,
		field.Invalid(path.Child("matchingPrecedence"), 1, "only the schema named 'exempt' may have matchingPrecedence 1"))
	if method := spec.DistinguisherMethod; method != nil {
		known := []flowcontrolv1.FlowDistinguisherMethodType{flowcontrolv1.FlowDistinguisherMethodByNamespaceType, flowcontrolv1.FlowDistinguisherMethodByUserType}
		p.when(!slices.Contains(known, method.Type), field.NotSupported(path.Child("distinguisherMethod", "type"), method.Type, known))
	}
	p.when(spec.PriorityLevelConfiguration.Name == "", field.Required(path.Child("priorityLevelConfiguration", "name"), "must reference a priority level"))
	for i, rule := range spec.Rules {
		p.rule(path.Child("rules").Index(i), rule)
	}
	for _, fixed := range bootstrap.MandatoryFlowSchemas {
		p.when(name == fixed.Name && !equality.Semantic.DeepEqual(spec, fixed.Spec), fixedSpec(name))
	}
	return field.ErrorList(p)
}

func (p *problems) rule(path *field.Path, rule flowcontrolv1.PolicyRulesWithSubjects) {
	p.when(len(rule.Subjects) == 0, field.Required(path.Child("subjects"), "subjects must contain at least one value"))
	for i, subject := range rule.Subjects {
		p.subject(path.Child("subjects").Index(i), subject)
	}
	p.when(len(rule.ResourceRules)+len(rule.NonResourceRules) == 0, field.Required(path, "at least one of resourceRules and nonResourceRules has to be non-empty"))
	for i, r := range rule.ResourceRules {
		at := path.Child("resourceRules").Index(i)
		p.verbs(at.Child("verbs"), r.Verbs)
		p.matchers(at.Child("apiGroups"), r.APIGroups)
		p.matchers(at.Child("resources"), r.Resources)
		if !r.ClusterScope || len(r.Namespaces) > 0 {
			p.matchers(at.Child("namespaces"), r.Namespaces)
		}
	}
	for i, r := range rule.NonResourceRules {
		at := path.Child("nonResourceRules").Index(i)
		p.verbs(at.Child("verbs"), r.Verbs)
		p.matchers(at.Child("nonResourceURLs"), r.NonResourceURLs)
		for j, url := range r.NonResourceURLs {
			p.when(url != "*" && !strings.HasPrefix(url, "/"), field.Invalid(at.Child("nonResourceURLs").Index(j), url, "must start with slash"))
		}
	}
}

func (p *problems) subject(path *field.Path, s flowcontrolv1.Subject) {
	switch s.Kind {
	case flowcontrolv1.SubjectKindUser:
		p.when(s.User == nil || s.User.Name == "", field.Required(path.Child("user"), "a user's name is required when subject kind is 'User'"))
	case flowcontrolv1.SubjectKindGroup:
		p.when(s.Group == nil || s.Group.Name == "", field.Required(path.Child("group"), "a group's name is required when subject kind is 'Group'"))
	case flowcontrolv1.SubjectKindServiceAccount:
		p.when(s.ServiceAccount == nil || s.ServiceAccount.Name == "" || s.ServiceAccount.Namespace == "",
			field.Required(path.Child("serviceAccount"), "a name and a namespace are required when subject kind is 'ServiceAccount'"))
	default:
		p.when(true, field.NotSupported(path.Child("kind"), s.Kind, []string{"Group", "ServiceAccount", "User"}))
	}
}

func priorityLevel(obj *flowcontrolv1.PriorityLevelConfiguration) field.ErrorList {
	var p problems
	name, spec, path := obj.Name, obj.Spec, field.NewPath("spec")
	p.when((name == flowcontrolv1.PriorityLevelConfigurationNameExempt) != (spec.Type == flowcontrolv1.PriorityLevelEnablementExempt),
		field.Invalid(path.Child("type"), spec.Type, "must be 'Exempt' if and only if `name` is 'exempt'"))
	switch spec.Type {
	case flowcontrolv1.PriorityLevelEnablementExempt:
		p.when(spec.Limited != nil, field.Forbidden(path.Child("limited"), "must be nil if the type is not Limited"))
		if spec.Exempt != nil {
			p.between(path.Child("exempt", "nominalConcurrencyShares"), spec.Exempt.NominalConcurrencyShares, 0, math.MaxInt32)
			p.between(path.Child("exempt", "lendablePercent"), spec.Exempt.LendablePercent, 0, 100)
		}
	case flowcontrolv1.PriorityLevelEnablementLimited:
		p.when(spec.Exempt != nil, field.Forbidden(path.Child("exempt"), "must be nil if the type is Limited"))
		p.when(spec.Limited == nil, field.Required(path.Child("limited"), "must not be empty when type is Limited"))
		if spec.Limited != nil {
			p.limited(path.Child("limited"), spec.Limited)
		}
	default:
		p.when(true, field.NotSupported(path.Child("type"), spec.Type, []string{"Exempt", "Limited"}))
	}
	fixed := bootstrap.MandatoryPriorityLevelConfigurationCatchAll
	p.when(name == fixed.Name && !equality.Semantic.DeepEqual(spec, fixed.Spec), fixedSpec(name))
	return field.ErrorList(p)
}

func (p *problems) limited(path *field.Path, limited *flowcontrolv1.LimitedPriorityLevelConfiguration) {
	p.between(path.Child("nominalConcurrencyShares"), limited.NominalConcurrencyShares, 0, math.MaxInt32)
	p.between(path.Child("lendablePercent"), limited.LendablePercent, 0, 100)
	p.between(path.Child("borrowingLimitPercent"), limited.BorrowingLimitPercent, 0, math.MaxInt32)
	response, path := limited.LimitResponse, path.Child("limitResponse")
	q, at := response.Queuing, path.Child("queuing")
	switch {
	case response.Type == flowcontrolv1.LimitResponseTypeReject:
		p.when(q != nil, field.Forbidden(at, "must be nil if limited.limitResponse.type is not Queue"))
	case response.Type != flowcontrolv1.LimitResponseTypeQueue:
		p.when(true, field.NotSupported(path.Child("type"), response.Type, []string{"Queue", "Reject"}))
	case q == nil:
		p.when(true, field.Required(at, "must not be empty if limited.limitResponse.type is Queue"))
	default:
		p.between(at.Child("queueLengthLimit"), &q.QueueLengthLimit, 1, math.MaxInt32)
		p.between(at.Child("queues"), &q.Queues, 1, maxQueues)
		if q.Queues > 0 {
			p.between(at.Child("handSize"), &q.HandSize, 1, q.Queues)
			bits := shufflesharding.RequiredEntropyBits(int(q.Queues), int(q.HandSize))
			p.when(q.HandSize <= q.Queues && bits > shufflesharding.MaxHashBits, field.Invalid(at.Child("handSize"), q.HandSize,
				fmt.Sprintf("required entropy bits of deckSize %d and handSize %d should not be greater than %d", q.Queues, q.HandSize, shufflesharding.MaxHashBits)))
		}
	}
}

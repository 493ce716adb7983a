package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cpload/kubectl-cpload/load/result"
)

// mostOfQuota is the share of a quota's free room that a run may take unasked.
const mostOfQuota = 0.8

var (
	quotas = Known(corev1.SchemeGroupVersion.WithKind("ResourceQuota"), "resourcequotas", true)
	// LimitRanges set the least that a container may ask for.
	LimitRanges = Known(corev1.SchemeGroupVersion.WithKind("LimitRange"), "limitranges", true)
)

// Demand is a number of objects, all alike, that a run will have in one namespace.
type Demand struct {
	Resource Resource
	// Pod is one of them, if they are pods.
	Pod *corev1.Pod
	// First is how many are needed before the load can start, and Most how many there can be.
	First, Most int
}

// claim is what a run takes of one of a quota's limits.
type claim struct {
	Limit             string
	First, Most, Free resource.Quantity
}

func (c claim) String() string { return fmt.Sprintf("%s of the %s %s", &c.Most, &c.Free, c.Limit) }

// share is what a run takes of one quota, in phrases such as "up to 3 of the 10 pods that the quota q has free".
type share struct {
	taken string
	// crowding is the part of it that leaves the quota's other users too little, if any.
	crowding string
}

// QuotaCheck asks whether some objects fit in the quotas of a namespace.
type QuotaCheck struct {
	Namespace string
	Demands   []Demand
	// Subject names the objects in messages, in the plural, and Advice says how to need less.
	Subject, Advice string
	// AllowUnsafe lets them take more than mostOfQuota.
	AllowUnsafe bool
}

// CheckQuotas refuses objects that do not fit, or that would leave the namespace's other users too little.
// Otherwise it returns what the plan should say of the quotas.
func (c *Client) CheckQuotas(ctx context.Context, q QuotaCheck) (notes []result.Warning, err error) {
	note := func(code, format string, args ...any) {
		notes = append(notes, result.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	all, err := Items[corev1.ResourceQuota](ctx, c, quotas.In(q.Namespace), "")
	if err != nil && !apierrors.IsNotFound(err) { // a server need not have quotas
		note("quota-unread", "the quotas of the namespace %s could not be read, so %s may leave others there no room: %v", q.Namespace, q.Subject, err)
		return notes, ctx.Err()
	}
	for _, quota := range all {
		s, err := shareOf(quota, q.Demands)
		if err != nil {
			return nil, fmt.Errorf("%s do not fit: %w; %s", q.Subject, err, q.Advice)
		}
		if s.taken != "" {
			note("quota", "%s take %s", q.Subject, s.taken)
		}
		if s.crowding == "" {
			continue
		}
		harm := s.crowding + ", so that others in the namespace could be refused"
		if !q.AllowUnsafe {
			return nil, fmt.Errorf("%s would take %s; %s; pass --allow-unsafe if you mean it", q.Subject, harm, q.Advice)
		}
		note("unsafe", "--allow-unsafe permits %s to take %s", q.Subject, harm)
	}
	return notes, nil
}

// shareOf fails if the quota has too little left for the load to start.
func shareOf(quota corev1.ResourceQuota, demands []Demand) (share, error) {
	var taken, crowding []string
	for _, c := range claimsOn(quota, demands) {
		if c.First.Cmp(c.Free) > 0 {
			return share{}, fmt.Errorf("there is no room for %s %s: the quota %s has %s free", &c.First, c.Limit, quota.Name, &c.Free)
		}
		if taken = append(taken, c.String()); c.Most.AsApproximateFloat64() > mostOfQuota*c.Free.AsApproximateFloat64() {
			crowding = append(crowding, c.String())
		}
	}
	phrase := func(claims []string) string {
		return unless(len(claims) == 0, fmt.Sprintf("up to %s that the quota %s has free", strings.Join(claims, ", "), quota.Name))
	}
	return share{phrase(taken), phrase(crowding)}, nil
}

func claimsOn(quota corev1.ResourceQuota, demands []Demand) (claims []claim) {
	for _, limit := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		claim := claim{Limit: string(limit), Free: quota.Spec.Hard[limit].DeepCopy()}
		if claim.Free.Sub(quota.Status.Used[limit]); claim.Free.Sign() < 0 {
			claim.Free.Set(0)
		}
		for _, d := range demands {
			if each := d.usage(claim.Limit); !each.IsZero() && d.within(quota.Spec) {
				claim.First.Add(times(each, d.First))
				claim.Most.Add(times(each, d.Most))
			}
		}
		if !claim.Most.IsZero() {
			claims = append(claims, claim)
		}
	}
	return claims
}

func times(q resource.Quantity, n int) resource.Quantity {
	q = q.DeepCopy()
	q.Mul(int64(n))
	return q
}

// usage is what one object counts for against a limit.
func (d Demand) usage(limit string) resource.Quantity {
	if limit == "count/"+d.Resource.String() || limit == d.Resource.String() {
		return *resource.NewQuantity(1, resource.DecimalSI)
	}
	if d.Pod == nil {
		return resource.Quantity{}
	}
	name, isLimit := strings.CutPrefix(limit, "limits.")
	key := corev1.ResourceName(strings.TrimPrefix(name, "requests."))
	of := func(r corev1.ResourceRequirements) resource.Quantity {
		if request, stated := r.Requests[key]; stated && !isLimit {
			return request
		}
		return r.Limits[key]
	}
	// Init containers run one at a time, before the others, unless they are sidecars.
	var sum, largest resource.Quantity
	for _, c := range d.Pod.Spec.Containers {
		sum.Add(of(c.Resources))
	}
	for _, c := range d.Pod.Spec.InitContainers {
		if amount := of(c.Resources); c.RestartPolicy != nil {
			sum.Add(amount)
		} else if amount.Cmp(largest) > 0 {
			largest = amount
		}
	}
	amounts := []resource.Quantity{sum, largest}
	if d.Pod.Spec.Resources != nil {
		amounts = append(amounts, of(*d.Pod.Spec.Resources))
	}
	sum = slices.MaxFunc(amounts, func(a, b resource.Quantity) int { return a.Cmp(b) }).DeepCopy()
	sum.Add(d.Pod.Spec.Overhead[key])
	return sum
}

// within reports whether the objects are in all of a quota's scopes.
func (d Demand) within(quota corev1.ResourceQuotaSpec) bool {
	var scopes []corev1.ScopedResourceSelectorRequirement
	if quota.ScopeSelector != nil {
		scopes = slices.Clone(quota.ScopeSelector.MatchExpressions)
	}
	for _, name := range quota.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	return !slices.ContainsFunc(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return d.Pod == nil || !d.inScope(scope) })
}

func (d Demand) inScope(scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (d.Pod.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		cpu, memory := d.usage("cpu"), d.usage("memory")
		return (cpu.IsZero() && memory.IsZero()) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		class := d.Pod.Spec.PriorityClassName
		return map[corev1.ScopeSelectorOperator]bool{
			corev1.ScopeSelectorOpExists: class != "", corev1.ScopeSelectorOpDoesNotExist: class == "",
			corev1.ScopeSelectorOpIn: slices.Contains(scope.Values, class), corev1.ScopeSelectorOpNotIn: !slices.Contains(scope.Values, class),
		}[scope.Operator]
	}
	return false
}

// Least returns the least that a container may state in a namespace, where that is more than nothing. It also has a token
// amount of scratch space if a limit range has a default for that.
func (c *Client) Least(ctx context.Context, namespace string) (corev1.ResourceList, error) {
	ranges, err := Items[corev1.LimitRange](ctx, c, LimitRanges.In(namespace), "")
	least := corev1.ResourceList{}
	raise := func(name corev1.ResourceName, amount resource.Quantity) {
		if amount.Cmp(least[name]) > 0 {
			least[name] = amount
		}
	}
	for _, r := range ranges {
		for _, item := range r.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer && item.Type != corev1.LimitTypePod {
				continue
			}
			if _, has := item.DefaultRequest[corev1.ResourceEphemeralStorage]; has {
				raise(corev1.ResourceEphemeralStorage, resource.MustParse("1Mi"))
			}
			for name, amount := range item.Min {
				raise(name, amount)
			}
		}
	}
	return least, err
}

// AsPod returns nil for what is not a pod.
func AsPod(object []byte) *corev1.Pod {
	pod := new(corev1.Pod)
	if json.Unmarshal(object, pod) != nil || len(pod.Spec.Containers) == 0 {
		return nil
	}
	return pod
}

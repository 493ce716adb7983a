package plan

import (
	"context"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
)

// fitLimits has the pods in the user's namespace ask for the least that its limit ranges allow.
func (p *Plan) fitLimits(ctx context.Context, c *kube.Client) {
	for _, set := range p.generated() {
		if set.Type.Is(kube.Pods) && set.Namespace != "" {
			set.Least, _ = c.Least(ctx, set.Namespace) // without it, the dry run says what a limit range wants
		}
	}
}

// demands returns what the run will have in the user's namespace, with what controllers make of it.
func (p *Plan) demands(ctx context.Context, c *kube.Client) (demands []kube.Demand) {
	for _, set := range p.generated() {
		if set.Namespace == "" {
			continue
		}
		object, admitted := p.admitted[set]
		if !admitted {
			object = set.Sample()
		}
		own := kube.Demand{Resource: set.Type, First: p.atStart(set), Most: p.atStart(set) - set.PoolSeed() + set.Pool + p.Held(set)}
		if set.Type.Is(kube.Pods) {
			own.Pod = kube.AsPod(object)
		}
		demands = append(demands, own)
		for _, dependent := range set.Type.Dependents() {
			made := kube.Demand{Resource: dependent.Resource, Most: own.Most}
			if dependent.Is(kube.Pods) {
				if made.Most *= podsOf(object); made.Most > 0 {
					made.Pod = podOf(ctx, c, set.Namespace, object)
				}
			}
			demands = append(demands, made)
		}
	}
	return demands
}

// podOf returns one of a workload's pods, with any limit range's defaults if the user may try one.
func podOf(ctx context.Context, c *kube.Client, namespace string, workload []byte) *corev1.Pod {
	id := kube.NewRunID()
	pod := objects.Bare(kube.Pods, metav1.ObjectMeta{Name: kube.Name(id, "trial")}, id)
	pod, _ = sjson.SetRawBytes(pod, "spec", []byte(gjson.GetBytes(workload, "spec.template.spec").Raw)) // the path is plain
	if admitted, err := c.Try(ctx, kube.Pods.In(namespace), pod); err == nil {
		pod = admitted
	}
	return kube.AsPod(pod)
}

// podsOf is how many a workload runs at once. It leaves out a DaemonSet's, which depend on the nodes.
func podsOf(workload []byte) int {
	spec := gjson.GetBytes(workload, "spec")
	if spec.Get("suspend").Bool() {
		return 0
	}
	return int(spec.Get("replicas").Int() + spec.Get("parallelism").Int())
}

// checkQuotas shows what the run takes of the quotas in the user's namespace, and leaves room for their other users.
func (p *Plan) checkQuotas(ctx context.Context, c *kube.Client) error {
	if !p.onCluster() || p.isGuest() {
		return nil
	}
	demands := p.demands(ctx, c)
	if len(demands) == 0 {
		return nil
	}
	notes, err := c.CheckQuotas(ctx, kube.QuotaCheck{
		Namespace: p.Namespace, Demands: demands, AllowUnsafe: p.AllowUnsafe,
		Subject: "the run's objects", Advice: "lower a set's count or pool, or leave out -n to have namespaces made for the run",
	})
	p.Notes = append(p.Notes, notes...)
	return err
}

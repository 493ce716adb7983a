package plan

import (
	"context"
	"math"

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
	for i, set := range p.generated() {
		if set.Namespace == "" {
			continue
		}
		object, admitted := p.admitted[set]
		if !admitted {
			object = set.Sample()
		}
		own := kube.Demand{Resource: set.Type, First: p.atStart(set), Most: p.atStart(set) - set.PoolSeed() + set.Pool + p.Held(set)}
		// On a slow server, upkeep falls behind with its deletes before creates have to wait for it.
		own.Most += int(min(math.Ceil(p.mostWrites(set, creates, p.Stages.Duration())), float64(objects.UpkeepLimit(set.Pool))))
		if i == 0 && !p.MayLease {
			own.Most += p.markers()
		}
		if set.Type.Is(kube.Pods) {
			own.Pod = kube.AsPod(object)
		}
		demands = append(demands, own)
		demands = append(demands, p.dependents(ctx, c, set, object, own.Most)...)
	}
	if p.MayLease && len(demands) > 0 {
		demands = append(demands, kube.Demand{Resource: kube.Leases, Most: p.markers()})
	}
	return demands
}

// markers is how many objects a run can have at once to show its state: two signs of life, a lock on kept objects, and their description.
func (p *Plan) markers() int {
	switch {
	case p.Keep:
		return 4
	case p.Reuse != "":
		return 3
	}
	return 2
}

// podOf returns one of a workload's pods, with any limit range's defaults if the user may try one.
func podOf(ctx context.Context, c *kube.Client, namespace string, workload []byte) *corev1.Pod {
	id := kube.NewRunID()
	pod := objects.Bare(kube.Pods, metav1.ObjectMeta{Name: kube.Name(id, "trial")}, id)
	pod, _ = sjson.SetRawBytes(pod, "spec", []byte(runSpec(workload).Get("template.spec").Raw)) // the path is plain
	if admitted, err := c.Try(ctx, kube.Pods.In(namespace), pod); err == nil {
		pod = admitted
	}
	return kube.AsPod(pod)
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
		Subject: "the run's objects", Advice: "lower a set's count or pool, or the rate of writes to it, or leave out -n to have namespaces made for the run",
	})
	p.Notes = append(p.Notes, notes...)
	return err
}

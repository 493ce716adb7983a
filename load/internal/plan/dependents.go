package plan

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// What Kubernetes' controllers make of a run's writes, at its most and over the whole run. Events are left out, since no quota counts them.

const (
	// controllerLag is the time allowed for controllers to remove what is no longer needed, and for a quota to notice.
	controllerLag = 3 * time.Second
	// podGrace is how long a deleted pod goes on counting, by default.
	podGrace = 30 * time.Second
	// defaultHistory is the server's default for revisionHistoryLimit.
	defaultHistory = 10
	// countless stands for what a closed loop without a QPS limit can make.
	countless = 1e9
)

// formsOf returns all that a set's objects can become. Where others share the namespace, it first holds their rollouts.
func (p *Plan) formsOf(set *objects.Spec) ([][]byte, error) {
	forms, err := set.Forms(p.requestsTo(set))
	if err != nil && !errors.Is(err, objects.ErrUnjudged) {
		return nil, err
	}
	if p.Reuse == "" || set.Count == 0 {
		set.RolloutsHeld = set.Namespace != "" && !p.AllowUnsafe && set.RollsOut(p.requestsTo(set))
	}
	if !set.RolloutsHeld {
		return forms, err
	}
	if err := p.design(set); err != nil {
		return nil, err
	}
	return set.Forms(p.requestsTo(set))
}

// rollouts is how many writes within a time can change a pod template. Once one can, an update or an apply can change it back.
func (p *Plan) rollouts(set *objects.Spec, within time.Duration) float64 {
	if !set.RollsOut(p.requestsTo(set)) {
		return 0
	}
	return p.mostWrites(set, func(r profiles.Request) float64 {
		if r.Subresource != "" {
			return 0
		}
		return changes(r)
	}, within)
}

func (p *Plan) noteRollouts(set *objects.Spec) {
	revisions, _ := set.Type.Revisions()
	switch made := p.rollouts(set, p.Stages.Duration()); {
	case set.RolloutsHeld && isPaused(set):
		p.note("rollouts", "%s are paused, so that changes to their pod template do not fill the namespace with %s; "+
			"to measure rollouts, leave out -n", about(set), revisions)
	case made == 0:
	case set.RolloutsHeld && revisions.Is(kube.ControllerRevisions):
		p.note("rollouts", "%s get a revisionHistoryLimit of 0, so that changes to their pod template do not fill the namespace with %s",
			about(set), revisions)
	case made >= countless:
		p.note("rollouts", "each change to the pod template of %s can make one of %s, and nothing limits the changes", about(set), revisions)
	default:
		p.note("rollouts", "changes to the pod template of %s make up to %.0f %s", about(set), math.Ceil(made), revisions)
	}
}

// dependents returns what controllers make for a set of which the run adds so many, and of which object is one.
func (p *Plan) dependents(ctx context.Context, c *kube.Client, set *objects.Spec, object []byte, added int) (demands []kube.Demand) {
	forms := append([][]byte{object}, set.States...)
	if p.Reuse != "" && slices.ContainsFunc(p.requestsTo(set), func(r profiles.Request) bool { return r.Body != "" || r.Verb == profiles.Apply }) {
		added += set.Count // what a kept object has may grow
	}
	// What was made for an object outlives it, and upkeep replaces what is deleted.
	owners := func(lag time.Duration) float64 {
		return float64(added) + max(p.mostWrites(set, creates, lag), p.mostWrites(set, deletes, lag))
	}
	pods := most(forms, podsOf)
	if set.Type.String() == "daemonsets.apps" && slices.ContainsFunc(forms, func(form []byte) bool { return kube.Hazard(set.Type, form) != "" }) {
		nodes, _ := c.Count(ctx, kube.Nodes.In("")) // those who may not list them have passed --allow-unsafe
		pods = float64(nodes)
	}
	// A CronJob starts at most one Job a minute.
	jobs := most(forms, func(spec gjson.Result) float64 {
		if !spec.Get("schedule").Exists() || spec.Get("suspend").Bool() {
			return 0
		}
		return math.Ceil(p.Stages.Duration().Minutes()) + 1
	})
	for _, dependent := range set.Type.Dependents() {
		demand, n := kube.Demand{Resource: dependent.Resource}, 0.0
		switch {
		case dependent.Is(kube.Pods):
			if pods > 0 {
				n = pods * max(jobs, 1) * (owners(podGrace) + p.rollouts(set, podGrace))
				demand.Pod = podOf(ctx, c, set.Namespace, object)
			}
		case dependent.Is(kube.Jobs):
			n = jobs * min(owners(controllerLag), countless)
		case dependent.Is(kube.Endpoints):
			n = min(most(forms, slicesOf), 1) * min(owners(controllerLag), countless)
		case dependent.Is(kube.EndpointSlices):
			n = most(forms, slicesOf) * min(owners(controllerLag), countless)
		default:
			n = p.mostRevisions(set, forms, owners(controllerLag), pods > 0)
		}
		demand.Most = int(min(math.Ceil(n), countless))
		demands = append(demands, demand)
	}
	return demands
}

// mostRevisions counts the ReplicaSets or ControllerRevisions of so many workloads.
func (p *Plan) mostRevisions(set *objects.Spec, forms [][]byte, workloads float64, hasPods bool) float64 {
	if isPaused(set) {
		return 0
	}
	unpruned := workloads + p.rollouts(set, p.Stages.Duration())
	// A Deployment's controller prunes only once it has caught up, and the others keep what a pod still uses.
	if revisions, _ := set.Type.Revisions(); revisions.Is(kube.ReplicaSets) || hasPods {
		return unpruned
	}
	const inUse = 2 // the current one, and the one that replaces it
	return min(unpruned, workloads*(most(forms, historyOf)+inUse)+p.rollouts(set, controllerLag))
}

// isPaused reports whether a set is of Deployments that no patch resumes. Those get no ReplicaSet at all.
func isPaused(set *objects.Spec) bool {
	return set.Type.String() == "deployments.apps" &&
		!slices.ContainsFunc(set.States, func(form []byte) bool { return !gjson.GetBytes(form, "spec.paused").Bool() })
}

// most returns the highest figure that the spec of any form gives.
func most(forms [][]byte, figure func(spec gjson.Result) float64) (highest float64) {
	for _, form := range forms {
		highest = max(highest, figure(gjson.GetBytes(form, "spec")))
	}
	return highest
}

// runSpec returns the part of a workload that has its pod template.
func runSpec(workload []byte) gjson.Result {
	if job := gjson.GetBytes(workload, "spec.jobTemplate.spec"); job.Exists() {
		return job
	}
	return gjson.GetBytes(workload, "spec")
}

// podsOf is how many one workload, or one Job of a CronJob, can have. A Job's finished pods stay.
func podsOf(spec gjson.Result) float64 {
	if spec.Get("suspend").Bool() {
		return 0
	}
	if job := spec.Get("jobTemplate.spec"); job.Exists() {
		return max(podsOf(job), 1)
	}
	return max(spec.Get("replicas").Num, spec.Get("parallelism").Num, spec.Get("completions").Num)
}

func historyOf(spec gjson.Result) float64 {
	switch limit := spec.Get("revisionHistoryLimit"); {
	case limit.Type != gjson.Number:
		return defaultHistory
	case limit.Num < 0: // a StatefulSet then keeps them all
		return countless
	default:
		return limit.Num
	}
}

// slicesOf counts the EndpointSlices of a Service that selects no running pod: one for each family of addresses.
func slicesOf(service gjson.Result) float64 {
	if len(service.Get("selector").Map()) == 0 {
		return 0
	}
	return max(service.Get("ipFamilies.#").Num, 1)
}

package plan

import (
	"math"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// serverAdditions estimates what the server adds to an object: UID, times and managedFields.
	serverAdditions = 600
	// orphanGrace is how long the pod garbage collector waits for a pod's node to appear.
	orphanGrace = 40 * time.Second
)

// Estimate is the figures that a confirmation shows. load.Plan describes them.
type Estimate struct {
	Clients, Watches          int
	PeakRate, UpkeepRate      float64
	StoredBytes, WrittenBytes int64
	UnboundedWrites           bool
}

// ObjectBytes estimates one object of a set, or is zero for an existing one.
func ObjectBytes(set *objects.Spec) int64 {
	if set.Existing {
		return 0
	}
	return int64(len(set.Sample())) + serverAdditions
}

func (p *Plan) estimate() {
	p.PeakRate = p.Profile.PeakRate()
	for _, group := range p.Profile.Spec.Clients {
		p.Clients += group.Count
		for _, watch := range group.Watches {
			p.Watches += group.Count * watch.Count
		}
		p.estimateBehaviours(group)
	}
	for _, set := range p.Sets {
		p.estimateWrites(set)
	}
}

func (p *Plan) addWrites(n float64, set *objects.Spec) {
	if math.IsInf(n, 1) {
		p.UnboundedWrites = true
	} else if n > 0 {
		p.WrittenBytes += int64(n * float64(ObjectBytes(set)))
	}
}

func (p *Plan) estimateBehaviours(group profiles.Group) {
	if agents := group.NodeAgent; agents != nil && !p.NoScheduler && p.Stages.Duration() > orphanGrace {
		p.note("pods-collected", "after %s a cluster starts deleting the %d pods of clients %q, whose nodes do not exist, and they are made again; that load is in no figure here",
			orphanGrace, group.Count*agents.Pods, group.Name)
	}
	for _, b := range actor.Of(group) {
		p.PeakRate += b.Rate
		for _, use := range b.Uses {
			if set := p.Set(use.Objects); set != nil {
				p.addWrites(min(use.WriteRate*p.Stages.Duration().Seconds(), p.mostTokens(group)), set)
			}
		}
	}
}

func (p *Plan) estimateWrites(set *objects.Spec) {
	if set.Existing {
		return
	}
	is := func(verb profiles.Verb) func(profiles.Verb) bool {
		return func(v profiles.Verb) bool { return v == verb }
	}
	// Upkeep makes up for creates and deletes that do not balance, whichever is ahead.
	excess := func(sign float64) float64 {
		return p.Profile.Peak(func(g profiles.Group, scale float64) float64 {
			return sign * float64(g.Rate) * scale * (shareOf(g, set.Name, is(profiles.Create)) - shareOf(g, set.Name, is(profiles.Delete)))
		})
	}
	p.UpkeepRate += max(excess(1), excess(-1))
	p.addWrites(float64(set.Count+set.PoolSeed()), set)
	p.addWrites(max(p.mostRequests(set, profiles.Create), p.mostRequests(set, profiles.Delete)), set)
	for _, verb := range []profiles.Verb{profiles.Update, profiles.Patch, profiles.Apply} {
		p.addWrites(p.mostRequests(set, verb), set)
	}
	stored := set.Count
	if set.Pool > 0 {
		stored += set.Pool + objects.UpkeepLimit(set.Pool)
	}
	p.StoredBytes += int64(stored) * ObjectBytes(set)
}

// mostRequests is those with a verb that the groups send to a set. It is infinite for a closed loop without a QPS limit.
func (p *Plan) mostRequests(set *objects.Spec, verb profiles.Verb) (sum float64) {
	for _, group := range p.Profile.Spec.Clients {
		share := shareOf(group, set.Name, func(v profiles.Verb) bool { return v == verb })
		if share == 0 {
			continue
		}
		requests := p.mostTokens(group)
		if group.Rate > 0 {
			requests = min(requests, float64(group.Rate)*p.Stages.Only(group.Stages).Area())
		}
		if group.Total > 0 {
			requests = min(requests, float64(group.Total))
		}
		sum += requests * share
	}
	return sum
}

// mostTokens is the requests that a group's QPS limit lets through.
func (p *Plan) mostTokens(group profiles.Group) float64 {
	if group.QPS < 0 {
		return math.Inf(1)
	}
	seconds := (p.Stages.Duration() + p.Profile.Spec.Drain).Seconds()
	return float64(group.Count) * (float64(group.QPS)*seconds + float64(group.Burst))
}

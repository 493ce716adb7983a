package load

import (
	"math"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/profiles"
)

// orphanGrace is how long the pod garbage collector waits for a pod's node to appear.
const orphanGrace = 40 * time.Second

// setSpec is a set of the profile's, or one that a behaviour of a group implies.
type setSpec struct {
	actor.Implied
	group int
}

func (p *Plan) setSpecs() []setSpec {
	var specs []setSpec
	for _, set := range p.profile.Spec.Objects {
		specs = append(specs, setSpec{Implied: actor.Implied{ObjectSet: set}})
	}
	for i, group := range p.profile.Spec.Clients {
		for _, b := range actor.Of(group) {
			for _, set := range b.Makes {
				if !set.AsNodes || p.options.NoScheduler {
					specs = append(specs, setSpec{set, i})
				}
			}
		}
	}
	return specs
}

func (p *Plan) groupIndex(name string) int {
	return slices.IndexFunc(p.profile.Spec.Clients, func(g profiles.Group) bool { return g.Name == name })
}

// usesOf returns what a group's behaviours do with one set.
func usesOf(group profiles.Group, set string) []actor.Use {
	var uses []actor.Use
	for _, b := range actor.Of(group) {
		for _, use := range b.Uses {
			if use.Objects == set {
				uses = append(uses, use)
			}
		}
	}
	return uses
}

func (p *Plan) estimateBehaviours(group profiles.Group) {
	for _, b := range actor.Of(group) {
		p.PeakRate += b.Rate
		p.Behaviours = append(p.Behaviours, PlannedBehaviour{Clients: group.Name, Kind: b.Kind, Watches: b.Watches})
	}
	if agents := group.NodeAgent; agents != nil && !p.options.NoScheduler && p.stages.duration() > orphanGrace {
		p.note("pods-collected", "after %s a cluster starts deleting the %d pods of clients %q, whose nodes do not exist, and they are made again; that load is in no figure here",
			orphanGrace, group.Count*agents.Pods, group.Name)
	}
	allowed := p.mostRequests(profiles.Group{Count: group.Count, QPS: group.QPS, Burst: group.Burst})
	for _, set := range p.sets {
		for _, use := range usesOf(group, set.Name) {
			if writes := min(use.WriteRate*p.stages.duration().Seconds(), allowed); math.IsInf(writes, 1) {
				p.UnboundedWrites = true
			} else {
				p.WrittenBytes += int64(writes * float64(set.Bytes))
			}
		}
	}
}

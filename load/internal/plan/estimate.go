package plan

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// serverAdditions estimates what the server adds to an object: UID, times and managedFields.
	serverAdditions = 600
	// maxHeld bounds the objects of one set that are being awaited.
	maxHeld = 1_000_000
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
	return int64(max(len(set.Sample())+serverAdditions, set.EncodedSize(set.AsStored(nil, nil), set.Type.BuiltIn(), false)))
}

func (p *Plan) estimate() error {
	p.PeakRate = p.Profile.PeakRate()
	for _, group := range p.Profile.Spec.Clients {
		p.Clients += group.Count
		p.Watches += watchesOf(group)
		p.estimateBehaviours(group)
	}
	for _, set := range p.Sets {
		if p.Held(set) > maxHeld {
			return fmt.Errorf("%w: objects %q are kept until they have been timed, which could be more than %d at once; "+
				"give the clients that create them a lower rate, a qps or a total, or shorten the await's timeout", profiles.ErrUnfit, set.Name, maxHeld)
		}
		p.estimateWrites(set)
	}
	return nil
}

// watchesOf counts a group's watches, less those of its behaviours.
func watchesOf(group profiles.Group) (n int) {
	for _, watch := range group.Watches {
		n += group.Count * watch.Count
	}
	return n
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
				p.addWrites(min(use.WriteRate*p.Stages.Duration().Seconds(), p.mostTokens(group, p.Stages.Duration())), set)
			}
		}
	}
}

func (p *Plan) estimateWrites(set *objects.Spec) {
	if !set.Generated() {
		return
	}
	// Upkeep makes up for creates and deletes that do not balance, whichever is ahead.
	whole := cmp.Or(set.Whole, set).Name
	excess := func(sign float64) float64 {
		return p.Profile.Peak(func(g profiles.Group, scale float64) float64 {
			return sign * float64(g.Rate) * scale * (shareOf(g, whole, successful(creates)) - shareOf(g, whole, successful(deletes)))
		})
	}
	p.UpkeepRate += max(excess(1), excess(-1))
	if p.Reuse == "" {
		p.addWrites(float64(set.Count), set)
	}
	p.addWrites(float64(set.PoolSeed()), set)
	p.addWrites(max(p.mostWrites(set, creates, p.Stages.Duration()), p.mostWrites(set, deletes, p.Stages.Duration())), set)
	p.addWrites(p.mostWrites(set, changes, p.Stages.Duration()), set)
	stored := set.Count + p.Held(set)
	if set.Pool > 0 {
		stored += set.Pool + objects.UpkeepLimit(set.Pool)
	}
	p.StoredBytes += int64(stored) * ObjectBytes(set)
}

// Held is the most objects that a set can have made and still be awaiting, beside its pool.
func (p *Plan) Held(set *objects.Spec) int {
	if set.Whole != nil {
		return p.Held(set.Whole)
	}
	var longest time.Duration
	for _, await := range set.Await {
		if goal, _ := await.Goal(); !goal.Deleted() {
			longest = max(longest, await.Timeout)
		}
	}
	if longest == 0 {
		return 0
	}
	return int(min(math.Ceil(p.mostWrites(set, creates, longest)), maxHeld+1))
}

// mostWrites is how many the groups can make to a set within a time. It is infinite for a closed loop without a QPS limit.
func (p *Plan) mostWrites(set *objects.Spec, writes weigh, within time.Duration) (sum float64) {
	if set.Whole != nil {
		return p.mostWrites(set.Whole, func(r profiles.Request) float64 {
			if r.UsesPool() {
				return writes(r)
			}
			return 0
		}, within)
	}
	for _, group := range p.Profile.Spec.Clients {
		if share := shareOf(group, set.Name, writes); share > 0 {
			sum += p.mostRequests(group, within) * share
		}
	}
	return sum
}

// mostRequests is how many of its mix a group can send within a time.
func (p *Plan) mostRequests(group profiles.Group, within time.Duration) float64 {
	requests := p.mostTokens(group, within)
	if stages := p.Stages.Only(group.Stages); group.Rate > 0 {
		requests = min(requests, float64(group.Rate)*min(stages.Area(), stages.Peak()*within.Seconds()))
	}
	if group.Total > 0 {
		requests = min(requests, float64(group.Total))
	}
	return requests
}

// mostTokens is the requests that a group's QPS limit lets through within a time of load.
func (p *Plan) mostTokens(group profiles.Group, within time.Duration) float64 {
	if group.QPS < 0 {
		return math.Inf(1)
	}
	seconds := (min(within, p.Stages.Duration()) + p.Profile.Spec.Drain).Seconds()
	return float64(group.Count) * (float64(group.QPS)*seconds + float64(group.Burst))
}

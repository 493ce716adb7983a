package load

import (
	"math"

	"github.com/cpload/kubectl-cpload/profiles"
)

// estimate fills in the figures that a confirmation shows.
func (p *Plan) estimate() {
	for _, group := range p.profile.Spec.Clients {
		p.Clients += group.Count
		for _, watch := range group.Watches {
			p.Watches += group.Count * watch.Count
		}
	}
	peak := p.profile.PeakScale()
	for _, group := range p.profile.Spec.Clients {
		p.PeakRate += float64(group.Rate) * peak
		p.PeakConcurrency += slotsAt(group, peak)
		p.estimateBehaviours(group)
	}
	for _, set := range p.sets {
		p.Sets = append(p.Sets, set.PlannedSet)
		p.estimateWrites(set, peak)
	}
}

func (p *Plan) estimateWrites(set *setPlan, peak float64) {
	counts, rates := map[profiles.Verb]float64{}, map[profiles.Verb]float64{}
	for _, group := range p.profile.Spec.Clients {
		for _, r := range group.Requests {
			if r.Objects != set.Name || r.Verb.Class() != profiles.ClassMutating {
				continue
			}
			rates[r.Verb] += float64(group.Rate) * peak * share(group, r)
			if requests := p.mostRequests(group); math.IsInf(requests, 1) {
				p.UnboundedWrites = true
			} else {
				counts[r.Verb] += requests * share(group, r)
			}
		}
	}
	p.UpkeepRate += math.Abs(rates[profiles.Create] - rates[profiles.Delete])
	// Upkeep creates what the deletes need beyond the profile's own creates.
	writes := float64(set.Count+set.poolSeed()) + max(counts[profiles.Create], counts[profiles.Delete]) +
		counts[profiles.Update] + counts[profiles.Patch] + counts[profiles.Apply]
	p.WrittenBytes += int64(writes * float64(set.Bytes))
	stored := set.Count
	if set.Pool > 0 {
		stored += set.Pool + upkeepLimit(set.Pool)
	}
	p.StoredBytes += int64(stored) * set.Bytes
}

// mostRequests is infinite for a closed loop without a QPS limit.
func (p *Plan) mostRequests(group profiles.Group) float64 {
	requests := math.Inf(1)
	if group.Rate > 0 {
		requests = float64(group.Rate) * p.stages.only(group.Stages).area()
	}
	if group.Total > 0 {
		requests = min(requests, float64(group.Total))
	}
	if group.QPS > 0 {
		seconds := (p.stages.duration() + p.profile.Spec.Drain).Seconds()
		requests = min(requests, float64(group.Count)*(float64(group.QPS)*seconds+float64(group.Burst)))
	}
	return requests
}

// share is the part of a group's requests that r makes up.
func share(group profiles.Group, r profiles.Request) float64 {
	var sum float64
	for _, other := range group.Requests {
		sum += other.Weight
	}
	return r.Weight / sum
}

// slotsAt is a closed loop's requests in flight at a level.
func slotsAt(group profiles.Group, level float64) int {
	return int(math.Round(float64(group.Concurrency) * level))
}

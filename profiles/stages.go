package profiles

import (
	"math"
	"slices"
	"time"
)

// Duration returns the length of all stages together, without the drain.
func (p *Profile) Duration() time.Duration { return p.Spec.length() }

func (s *Spec) length() (total time.Duration) {
	for _, stage := range s.stages() {
		total += stage.Duration
	}
	return total
}

// Peak returns the most that a figure of the groups adds up to at any one time. It counts a
// group only in the stages in which it sends, and gives figure the highest scale of each.
func (p *Profile) Peak(figure func(g Group, scale float64) float64) (peak float64) {
	for _, stage := range p.Spec.stages() {
		var sum float64
		for _, g := range p.Spec.Clients {
			if g.SendsIn(stage.Name) {
				sum += figure(g, stage.peakScale())
			}
		}
		peak = max(peak, sum)
	}
	return peak
}

// PeakRate returns the most requests a second that the open loops offer together, with one for each document of a template.
func (p *Profile) PeakRate() float64 {
	return p.Peak(func(g Group, scale float64) float64 { return float64(g.Rate) * scale * p.Spec.sentForEach(g) })
}

// PeakConcurrency returns the most requests that the closed loops have in flight together.
func (p *Profile) PeakConcurrency() float64 {
	return p.Peak(func(g Group, scale float64) float64 { return math.Round(float64(g.Concurrency) * scale) })
}

// Average returns the mean of a figure over the group's mix, by weight. It is 0 for a group with no requests.
func (g Group) Average(figure func(Request) float64) float64 {
	var sum, weights float64
	for _, r := range g.Requests {
		sum, weights = sum+r.Weight*figure(r), weights+r.Weight
	}
	if sum == 0 {
		return 0
	}
	return sum / weights
}

// SendsIn reports whether the group's requests are sent in a stage.
func (g Group) SendsIn(stage string) bool {
	return len(g.Stages) == 0 || slices.Contains(g.Stages, stage)
}

// stages returns Stages, or what Duration is shorthand for.
func (s *Spec) stages() []Stage {
	if len(s.Stages) > 0 {
		return s.Stages
	}
	return []Stage{{Name: "main", Duration: s.Duration, Measure: true, Scale: 1}}
}

func (s Stage) endScale() float64 {
	if s.RampTo != nil {
		return *s.RampTo
	}
	return s.Scale
}

func (s Stage) peakScale() float64 {
	return max(s.Scale, s.endScale())
}

package profiles

import "time"

// Duration returns the length of all stages together, without the drain.
func (p *Profile) Duration() time.Duration {
	var total time.Duration
	for _, stage := range p.Spec.stages() {
		total += stage.Duration
	}
	return total
}

// PeakScale returns the highest scale that any stage reaches, measured or not.
func (p *Profile) PeakScale() float64 {
	peak := 0.0
	for _, stage := range p.Spec.stages() {
		peak = max(peak, stage.peakScale())
	}
	return peak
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

package profiles

import (
	"cmp"
	"math"
	"reflect"
	"time"
)

// Overrides are the flags that change a profile. A nil field changes nothing.
type Overrides struct {
	// QPS and Burst replace every group's. Zero means client-go's default.
	QPS   *float64
	Burst *int
	// Scale multiplies every rate and concurrency. A concurrency is rounded, to at least 1.
	Scale *float64
	// Duration stretches the stages in proportion, so that they add up to it exactly,
	// and moves scheduled restarts and stops with them.
	Duration *time.Duration
	// Thresholds are added to the profile's own.
	Thresholds []Threshold
}

// With returns a validated copy of p with o applied, which shares no memory with
// either. An error names the flag that caused it.
func (p *Profile) With(o Overrides) (*Profile, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	q := deepCopy(p)
	for _, err := range []error{
		override(q, "--qps", o.QPS, (*Profile).setQPS),
		override(q, "--burst", o.Burst, (*Profile).setBurst),
		override(q, "--scale", o.Scale, (*Profile).scale),
		override(q, "--duration", o.Duration, (*Profile).stretch),
		override(q, "--threshold", new(deepCopy(o.Thresholds)), (*Profile).addThresholds),
	} {
		// Only the first counts: the later flags met a profile that was already invalid.
		if err != nil {
			return nil, err
		}
	}
	return q, nil
}

// override validates after each flag, so that a broken limit is laid to the right one.
func override[T any](p *Profile, flag string, value *T, apply func(*Profile, *checker, T)) error {
	if value == nil {
		return nil
	}
	c := newChecker(&p.Spec)
	if apply(p, c, *value); len(c.Problems) > 0 {
		return c.In(flag)
	}
	return p.check().In(flag)
}

func (p *Profile) setQPS(c *checker, qps float64) {
	c.require(!math.IsNaN(qps) && !math.IsInf(qps, 0), "", "must be a number, or -1 for no limit")
	for i := range p.Spec.Clients {
		p.Spec.Clients[i].QPS = cmp.Or(Rate(qps), defaultQPS)
	}
}

func (p *Profile) setBurst(c *checker, burst int) {
	between(c, "", burst, 0, math.MaxInt32)
	for i := range p.Spec.Clients {
		p.Spec.Clients[i].Burst = cmp.Or(burst, defaultBurst)
	}
}

func (p *Profile) scale(c *checker, factor float64) {
	c.require(factor > 0 && factor <= maxScale, "", "must be above 0 and at most %d, not %g", maxScale, factor)
	for i := range p.Spec.Clients {
		g := &p.Spec.Clients[i]
		g.Rate *= Rate(factor)
		if g.Concurrency > 0 {
			g.Concurrency = max(1, int(math.Round(float64(g.Concurrency)*factor)))
		}
	}
}

// stretch rounds the stages' ends, not their lengths, so that no error builds up.
func (p *Profile) stretch(c *checker, total time.Duration) {
	between(c, "", total, time.Millisecond, math.MaxInt64)
	if total == p.Duration() {
		return
	}
	factor := float64(total) / float64(p.Duration())
	var oldEnd, start time.Duration
	for i := range p.Spec.Stages {
		stage := &p.Spec.Stages[i]
		oldEnd += stage.Duration
		end := total
		if i < len(p.Spec.Stages)-1 {
			end = time.Duration(float64(oldEnd) * factor).Round(time.Millisecond)
		}
		stage.Duration, start = end-start, end
	}
	for _, g := range p.Spec.Clients {
		for _, times := range g.moments() {
			for i, at := range times {
				times[i] = time.Duration(float64(at) * factor).Truncate(time.Millisecond)
			}
		}
	}
}

func (p *Profile) addThresholds(c *checker, thresholds []Threshold) {
	for _, t := range thresholds {
		c.threshold("", t)
	}
	p.Spec.Thresholds = append(p.Spec.Thresholds, p.Spec.expandPresets(thresholds)...)
}

// deepCopy works by reflection so that a new field cannot be forgotten.
func deepCopy[T any](value T) T {
	detach(reflect.ValueOf(&value).Elem())
	return value
}

// detach replaces each pointer, slice and map within v by a copy. A map holds only text.
func detach(v reflect.Value) {
	switch {
	case v.IsZero():
	case v.Kind() == reflect.Pointer:
		fresh := reflect.New(v.Type().Elem())
		fresh.Elem().Set(v.Elem())
		v.Set(fresh)
		detach(fresh.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			detach(v.Index(i))
		}
	case v.Kind() == reflect.Map:
		fresh := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			fresh.SetMapIndex(key, value)
		}
		v.Set(fresh)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			detach(v.Field(i))
		}
	}
}

package load

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/profiles"
)

// span is a stage placed on the run's clock. Its level, the factor on every
// rate and concurrency, moves in a straight line from one value to another.
type span struct {
	profiles.Stage
	start    time.Duration
	from, to float64
}

func (s span) end() time.Duration { return s.start + s.Duration }

// area is the level's integral: the stage's requests at a rate of one a second.
func (s span) area() float64 { return (s.from + s.to) / 2 * s.Duration.Seconds() }

// reach returns how far into the stage the level's integral comes to area.
func (s span) reach(area float64) time.Duration {
	if area <= 0 {
		return 0
	}
	slope := (s.to - s.from) / s.Duration.Seconds()
	// This form of the quadratic's root also holds when the slope is zero.
	seconds := 2 * area / (s.from + math.Sqrt(max(s.from*s.from+2*slope*area, 0)))
	return min(time.Duration(math.Round(seconds*float64(time.Second))), s.Duration-1)
}

// schedule is a run's stages, end to end.
type schedule []span

func newSchedule(stages []profiles.Stage) schedule {
	var out schedule
	var start time.Duration
	for _, stage := range stages {
		s := span{Stage: stage, start: start, from: stage.Scale, to: stage.Scale}
		if stage.RampTo != nil {
			s.to = *stage.RampTo
		}
		out = append(out, s)
		start += stage.Duration
	}
	return out
}

// only silences the stages that are not named, unless none is.
func (s schedule) only(names []string) schedule {
	out := slices.Clone(s)
	for i := range out {
		if len(names) > 0 && !slices.Contains(names, out[i].Name) {
			out[i].from, out[i].to = 0, 0
		}
	}
	return out
}

func (s schedule) duration() time.Duration { return s[len(s)-1].end() }

func (s schedule) area() float64 {
	var sum float64
	for _, stage := range s {
		sum += stage.area()
	}
	return sum
}

// at returns the stage that holds t, and false once the last has ended.
func (s schedule) at(t time.Duration) (int, bool) {
	for i := range s {
		if t < s[i].end() {
			return i, true
		}
	}
	return len(s) - 1, false
}

func (s schedule) measuring(t time.Duration) bool {
	i, ok := s.at(t)
	return ok && t >= 0 && s[i].Measure
}

// nextAtLevel returns the first time from t on at which the level is at least
// want, and its stage. A closed loop's slot works only at such times.
func (s schedule) nextAtLevel(t time.Duration, want float64) (time.Duration, int, bool) {
	for i, stage := range s {
		if t >= stage.end() {
			continue
		}
		t = max(t, stage.start)
		rise := stage.to - stage.from
		if stage.from+rise*float64(t-stage.start)/float64(stage.Duration) >= want {
			return t, i, true
		}
		if rise > 0 && stage.to > want {
			crossing := stage.start + time.Duration((want-stage.from)/rise*float64(stage.Duration))
			return max(t, crossing), i, true
		}
	}
	return 0, 0, false
}

// pacer yields an open loop's due times. They depend only on the stages, the
// rate and the seed, never on how the run goes.
type pacer struct {
	stages schedule
	rate   float64
	random *rand.Rand // nil for even spacing

	// The next arrival comes when the expected number of arrivals reaches position.
	position float64
	stage    int
	before   float64 // expected arrivals in the stages before stage
}

func newPacer(stages schedule, rate float64, arrivals profiles.Arrivals, seed uint64) *pacer {
	p := &pacer{stages: stages, rate: rate}
	if arrivals == profiles.Poisson {
		p.random = rand.New(rand.NewPCG(seed, 0))
		p.position = p.random.ExpFloat64()
	}
	return p
}

// next returns the next due time and its stage, or false after the last.
func (p *pacer) next() (time.Duration, int, bool) {
	// Rounding must not pull an arrival that is due at a stage's end into that stage.
	const allowance = 1e-6
	for ; p.stage < len(p.stages); p.stage++ {
		s := p.stages[p.stage]
		expected := s.area() * p.rate
		if within := max(p.position-p.before, 0); within < expected-allowance {
			if p.random == nil {
				p.position++
			} else {
				p.position += p.random.ExpFloat64()
			}
			return s.start + s.reach(within/p.rate), p.stage, true
		}
		p.before += expected
	}
	return 0, 0, false
}

// mixer deals a group's arrivals to its kinds of request.
type mixer struct {
	seed       uint64
	cumulative []float64 // rising to 1
}

func newMixer(requests []profiles.Request, seed uint64) mixer {
	m := mixer{seed: seed}
	var sum float64
	for _, r := range requests {
		sum += r.Weight
		m.cumulative = append(m.cumulative, sum)
	}
	for i := range m.cumulative {
		m.cumulative[i] /= sum
	}
	return m
}

// deal returns the request for arrival n, and a random number to pick its
// object with. Steps of the golden ratio keep any stretch of arrivals close to
// the weights, without the fixed cycle that would tie a verb to a client.
func (m mixer) deal(n uint64) (request int, pick uint64) {
	const golden = 0x9e3779b97f4a7c15
	at := float64((m.seed+n*golden)>>11) / (1 << 53)
	for request < len(m.cumulative)-1 && at >= m.cumulative[request] {
		request++
	}
	var source rand.PCG
	source.Seed(m.seed, n)
	return request, source.Uint64()
}

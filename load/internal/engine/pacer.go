package engine

import (
	"math/rand/v2"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/profiles"
)

// pacer yields an open loop's due times. They depend only on the stages, the
// rate and the seed, never on how the run goes.
type pacer struct {
	stages schedule.Schedule
	rate   float64
	random *rand.Rand // nil for even spacing

	// The next arrival comes when the expected number of arrivals reaches position.
	position float64
	stage    int
	before   float64 // expected arrivals in the stages before stage

	// ahead is how far chance has put the latest arrival ahead of the rate, and gap is the draw that led to the next.
	ahead time.Duration
	gap   float64
}

func newPacer(stages schedule.Schedule, rate float64, arrivals profiles.Arrivals, seed uint64) *pacer {
	p := &pacer{stages: stages, rate: rate, gap: 1}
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
		expected := s.Area() * p.rate
		if within := max(p.position-p.before, 0); within < expected-allowance {
			if p.random == nil {
				p.position++
			} else {
				p.ahead += time.Duration((1 - p.gap) * float64(s.Duration) / max(expected, 1))
				p.gap = p.random.ExpFloat64()
				p.position += p.gap
			}
			return s.Start + s.Reach(within/p.rate), p.stage, true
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

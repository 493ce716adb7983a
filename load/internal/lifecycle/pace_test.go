package lifecycle

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// controller is a queue with workers, to which writes come at 2/s.
type controller struct {
	// load is that rate as a share of its capacity. Without workers, it takes any number at once, and load is the seconds that each takes.
	load    float64
	workers int
	// spread is how far a time may lie from the mean, as a share of that. At 1 the times are exponential.
	spread  float64
	uniform bool
	// stall is how many seconds it stands still, three quarters of the way through.
	stall float64
}

func (c controller) play(seconds float64, random *rand.Rand) *pace {
	const spacing = 0.5
	duration := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
	p, free := new(pace), make([]float64, c.workers)
	type write struct {
		in         *point
		sent, took time.Duration
	}
	var writes []write
	for at, ahead := 0.0, 0.0; ; {
		gap := spacing
		if !c.uniform {
			gap *= random.ExpFloat64()
		}
		if at, ahead = at+gap, ahead+spacing-gap; at > seconds {
			break
		}
		work := c.load * (1 + c.spread*(2*random.Float64()-1))
		if c.spread == 1 {
			work = c.load * random.ExpFloat64()
		}
		done := at + work
		if c.workers > 0 {
			slices.Sort(free)
			start := max(at, free[0])
			if start > 0.75*seconds {
				start = max(start, 0.75*seconds+c.stall)
			}
			done = start + work*spacing*float64(c.workers)
			free[0] = done
		}
		writes = append(writes, write{p.sent(duration(at), duration(ahead)), duration(at), duration(done - at + 0.02*random.Float64())})
	}
	slices.SortFunc(writes, func(a, b write) int { return cmp.Compare(a.sent+a.took, b.sent+b.took) })
	for _, w := range writes {
		p.reached(w.in, w.sent, w.took)
	}
	return p
}

func TestKeepingUp(t *testing.T) {
	const runs = 1000
	for name, test := range map[string]struct {
		controller
		seconds     float64
		least, most int
	}{
		"80%, briefly":                {controller{load: 0.8, workers: 1}, 10, 0, 1},
		"80%":                         {controller{load: 0.8, workers: 1}, 20, 0, 1},
		"80%, for long":               {controller{load: 0.8, workers: 1}, 300, 0, 1},
		"80% of four workers":         {controller{load: 0.8, workers: 4, spread: 0.3}, 30, 0, 2},
		"80%, with random times":      {controller{load: 0.8, workers: 1, spread: 1}, 20, 0, 5},
		"80%, random times, for long": {controller{load: 0.8, workers: 1, spread: 1}, 100, 0, 5},
		"a slow pipeline":             {controller{load: 30, spread: 0.5}, 20, 0, 1},
		"a stall near the end":        {controller{load: 0.5, workers: 1, uniform: true, stall: 4}, 20, 0, 0},
		"120%, evenly":                {controller{load: 1.2, workers: 1, uniform: true}, 20, runs, runs},
		"120%":                        {controller{load: 1.2, workers: 1}, 20, 850, runs},
		"120%, for longer":            {controller{load: 1.2, workers: 1}, 100, 970, runs},
		"120% of four workers":        {controller{load: 1.2, workers: 4, spread: 0.3}, 100, 900, runs},
		"120%, with random times":     {controller{load: 1.2, workers: 1, spread: 1}, 600, 900, runs},
		"150%":                        {controller{load: 1.5, workers: 1}, 20, 950, runs},
	} {
		random, found := rand.New(rand.NewPCG(1, 2)), 0
		for range runs {
			if test.play(test.seconds, random).fallingBehind() {
				found++
			}
		}
		if found < test.least || found > test.most {
			t.Errorf("%s: falling behind in %d of %d runs, want %d to %d", name, found, runs, test.least, test.most)
		}
	}
}

func TestALongRunKeepsABoundedSample(t *testing.T) {
	p := controller{load: 1.05, workers: 1}.play(20_000, rand.New(rand.NewPCG(1, 2)))
	if len(p.points) > maxPoints || !p.fallingBehind() {
		t.Errorf("%d points, falling behind: %t", len(p.points), p.fallingBehind())
	}
}

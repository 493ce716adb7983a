package lifecycle

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

// The package's comment says how these decide.
const (
	maxPoints    = 4096
	fewestPoints = 10
	batches      = 10
	// leastRise is in seconds, leastGrowth in objects, and leastSlip a share of the time.
	leastRise, leastGrowth, leastSlip = 0.5, 2, 0.02
	// certainty is in standard errors.
	certainty = 4.0
)

// point is one write. Its took is zero unless it got there.
type point struct{ sent, ahead, took time.Duration }

// pace follows whether objects get there as fast as they are written.
type pace struct {
	// points has every write at first, and an ever thinner sample of them in a long run.
	points   []*point
	writes   int64
	thinning uint
	// first and last are when those writes were sent, and quickest is the least time that any has taken.
	first, last, quickest time.Duration
	// late counts what got there after the load, even allowing for quickest. So a pipeline that only takes long has no backlog.
	late int64
}

// sent returns nil for a write that is not in the sample.
func (p *pace) sent(at, ahead time.Duration) *point {
	if p.writes++; p.writes == 1 {
		p.first = at
	}
	p.last, p.late = max(p.last, at), 0
	if len(p.points) == maxPoints {
		for i := range maxPoints / 2 {
			p.points[i] = p.points[2*i]
		}
		p.points, p.thinning = p.points[:maxPoints/2], p.thinning+1
	}
	if (p.writes-1)%(1<<p.thinning) != 0 {
		return nil
	}
	p.points = append(p.points, &point{sent: at, ahead: ahead})
	return p.points[len(p.points)-1]
}

// spacing is the mean time from one write to the next.
func (p *pace) spacing() time.Duration { return (p.last - p.first) / time.Duration(max(p.writes-1, 1)) }

func (p *pace) reached(in *point, sent, took time.Duration) {
	if in != nil {
		in.took = took
	}
	if p.quickest == 0 || took < p.quickest {
		p.quickest = took
	}
	if sent+took > p.last+p.spacing()+p.quickest {
		p.late++
	}
}

func (p *pace) fallingBehind() bool {
	points := slices.DeleteFunc(slices.Clone(p.points), func(w *point) bool { return w.took == 0 })
	if len(points) < fewestPoints {
		return false
	}
	slices.SortFunc(points, func(a, b *point) int { return cmp.Compare(a.sent, b.sent) })
	waits := medians(fold.Map(points, func(w *point) float64 { return w.took.Seconds() }))
	if rise := waits[batches-1] - slices.Min(waits); rise < max(leastRise, leastGrowth*p.spacing().Seconds()) {
		return false
	}
	// Sorting makes one pace of several groups', each of which is ahead by its own chance.
	paced := fold.Map(points, func(w *point) float64 { return (w.sent + w.ahead).Seconds() })
	slices.Sort(paced)
	behind := make([]float64, len(points))
	for i, w := range points {
		behind[i] = (w.sent + w.took).Seconds() - paced[i]
	}
	for n := len(points); n >= max(fewestPoints, len(points)/5); n = n * 3 / 4 {
		from := len(points) - n
		if slipsSteadily(medians(behind[from:]), medians(paced[from:])) {
			return true
		}
	}
	return false
}

// medians cuts values into batches of one size, and leaves out the first few that do not fill one.
func medians(values []float64) (of []float64) {
	for batch := range slices.Chunk(slices.Clone(values[len(values)%batches:]), len(values)/batches) {
		slices.Sort(batch)
		of = append(of, (batch[len(batch)/2]+batch[(len(batch)-1)/2])/2)
	}
	return of
}

// slipsSteadily tests the steps from each batch to the next.
func slipsSteadily(behind, paced []float64) bool {
	const steps = batches - 1
	slip := behind[steps] - behind[0]
	var squares float64
	for i := range steps {
		deviation := behind[i+1] - behind[i] - slip/steps
		squares += deviation * deviation
	}
	return slip > leastSlip*(paced[steps]-paced[0]) && slip/steps > certainty*math.Sqrt(squares/(steps-1)/steps)
}

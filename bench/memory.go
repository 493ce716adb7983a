package bench

import (
	"slices"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

var sharedMemory = result.Warning{Code: "memory-shared", Message: "the server's memory is left out, because one server process " +
	"took several of these loads, and keeps what each one used; to compare memory, give each a newly started server"}

// ShareAProcess reports whether one server process took the load of more than one of the results.
func ShareAProcess(results ...*Result) bool {
	type process struct {
		version string
		start   float64
	}
	first := map[process]int{}
	for i, r := range results {
		if r == nil {
			continue
		}
		for _, run := range r.Runs {
			for _, s := range run.Server {
				if s.ProcessStart == 0 || s.PeakMemoryBytes == nil {
					continue
				}
				p := process{r.Target.Version, s.ProcessStart}
				if other, seen := first[p]; seen && other != i {
					return true
				}
				first[p] = i
			}
		}
	}
	return false
}

// withoutMemory returns a copy that has neither the server's memory nor a limit on it.
func (r Result) withoutMemory() *Result {
	r.Profile.Spec.Thresholds = fold.Map(r.Profile.Spec.Thresholds, func(t profiles.Threshold) profiles.Threshold {
		t.ServerPeakMemory = nil
		return t
	})
	r.Runs = fold.Map(r.Runs, func(run result.Run) result.Run {
		run.Server = fold.Map(run.Server, func(s result.ServerStage) result.ServerStage {
			s.MemoryBytes, s.StartMemoryBytes, s.PeakMemoryBytes, s.Samples = nil, nil, nil, slices.Clone(s.Samples)
			for i := range s.Samples {
				s.Samples[i].MemoryBytes = nil
			}
			return s
		})
		return run
	})
	return &r
}

// Shown returns a document as a report shows it. Where the sides of a comparison or the points
// of a sweep shared a server process, its memory says nothing of any one of them, and is left out.
func Shown(doc Document) Document {
	if c, ok := doc.(*Comparison); ok && ShareAProcess(c.Base.Result, c.Candidate.Result) {
		shown := *c
		shown.Base.Result, shown.Candidate.Result = c.Base.Result.withoutMemory(), c.Candidate.Result.withoutMemory()
		return &shown
	}
	if s, ok := doc.(*Sweep); ok && ShareAProcess(fold.Map(s.Points, func(p Point) *Result { return p.Result })...) {
		shown := *s
		shown.Points = fold.Map(s.Points, func(p Point) Point { return Point{p.Values, p.Result.withoutMemory()} })
		if runs := shown.Points[len(s.Points)-1].Result.Runs; len(runs) > 0 {
			runs[0].Warnings = append(slices.Clone(runs[0].Warnings), sharedMemory)
		}
		return &shown
	}
	return doc
}

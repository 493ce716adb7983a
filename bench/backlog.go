package bench

import (
	"fmt"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/internal/figure"
)

// backlogOf says how the awaited objects of a search's step piled up, and is empty if they did not.
func backlogOf(r *Result) string {
	for _, l := range r.Runs[0].Lifecycle {
		switch {
		case measure.FallsBehind(&r.Profile, &l):
			return l.Pace()
		case measure.TooMany(l.Unfinished, l.Expected):
			return fmt.Sprintf("%s of %s %s never reached %s after a %s", figure.Count(l.Unfinished), figure.Count(l.Expected), l.Objects, l.Name, l.After)
		}
	}
	return ""
}

package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"strconv"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// usualHeadroom is a search's ceiling, as a factor on its start, when none is stated.
	usualHeadroom  = 64
	usualPrecision = 5
)

// Bounds say what a search tries. Scales are factors on the profile's rates and concurrencies.
type Bounds struct {
	// Start is the first scale. Zero means 1.
	Start float64
	// Max is the highest scale, and MaxRate the highest peak in requests a second. With neither, Max is 64 times Start.
	Max, MaxRate float64
	// Precision is how many percent apart the load that held and the one that did not may be. Zero means 5.
	Precision float64
	// Param, if not nil, is searched in place of the scale. Start and Max are then values of it.
	Param *Param
}

// Param is a parameter of a profile, whose load rises with its value.
type Param struct {
	Name string
	// Whole keeps to whole numbers.
	Whole bool
	// Profile returns the profile with a value set: see [profiles.Source.Parse].
	Profile func(value string) (*profiles.Profile, error)
}

// Search finds the highest load at which the thresholds hold and the offered rate is achieved. It
// overloads the target on purpose. The plan that is confirmed is that of its ceiling.
func (r *Runner) Search(ctx context.Context, setup Setup, bounds Bounds) (*bench.Search, error) {
	bounds.Start = cmp.Or(bounds.Start, 1)
	ceiling, err := bounds.ceiling(setup.Profile)
	if err != nil {
		return nil, err
	}
	param := cmp.Or(bounds.Param, new(Param))
	if param.Whole {
		ceiling = max(math.Floor(ceiling), 1)
	}
	at := func(scale float64) (*Plan, error) {
		step, name, text := setup, "scale", strconv.FormatFloat(scale, 'g', -1, 64)
		if bounds.Param == nil {
			step.Profile, err = setup.Profile.With(profiles.Overrides{Scale: &scale})
		} else {
			name, text = "params."+param.Name, strconv.FormatFloat(scale, 'f', -1, 64)
			step.Profile, err = param.Profile(text)
		}
		step.Label, step.Overrides = name+"="+text, map[string]string{}
		maps.Copy(step.Overrides, setup.Overrides)
		if step.Overrides[name] = text; err != nil {
			return nil, badOptions("the ceiling is too high; lower it with --max-scale: %w", err)
		}
		return r.newPlan(ctx, step)
	}
	highest, err := at(ceiling)
	if err != nil {
		return nil, err
	}
	highest.setup.Label, highest.runs, highest.atMost = "each step of the search, at its ceiling of "+highest.setup.Label, bench.MaxSteps, true
	if err := r.confirm(ctx, []*Plan{highest}); err != nil {
		return nil, err
	}
	inTurn := sequence{Runner: r}
	search, err := bench.FindLimit(ctx, bench.SearchOptions{
		Start: bounds.Start, Max: ceiling, Precision: cmp.Or(bounds.Precision, usualPrecision), Param: param.Name, Whole: param.Whole,
		Run: func(ctx context.Context, scale float64) (*bench.Result, error) {
			inTurn.settle(ctx) // before the plan reads the quotas
			p, err := at(scale)
			if err != nil {
				return nil, err
			}
			step := p.newResult()
			return step, inTurn.runOnce(ctx, p, func(run result.Run) error {
				step.Add(run)
				return nil
			})
		},
		Stepped: func(search *bench.Search) error {
			step := search.Steps[len(search.Steps)-1]
			tried := fmt.Sprintf("%.4g times the profile", step.Scale)
			if bounds.Param != nil {
				tried = fmt.Sprintf("%s=%.10g", param.Name, step.Scale)
			}
			r.say("Step %d: %s, %.0f/s offered: %s.", len(search.Steps), tried, step.Offered, cmp.Or(step.Reason, "held"))
			return r.save(search, false)
		},
	})
	if search == nil || len(search.Steps) == 0 {
		return nil, err
	}
	return search, err
}

func (b Bounds) ceiling(profile *profiles.Profile) (float64, error) {
	rate, closed := profile.PeakRate(), profile.PeakConcurrency() > 0
	switch {
	case b.Param != nil && b.MaxRate > 0:
		return 0, badOptions("--max-rate cannot bound a parameter; give its highest value with --max-scale")
	case b.Param != nil:
	case rate == 0 && !closed:
		return 0, badOptions("the profile sends no requests, so there is no load to scale")
	case closed && b.MaxRate > 0:
		return 0, badOptions("--max-rate cannot bound a closed loop, whose rate the server sets; use --max-scale")
	case rate == 0 && len(profile.Spec.Thresholds) == 0:
		return 0, badOptions("a closed loop always achieves what it offers, so the search needs a threshold, such as --threshold p99=100ms")
	case b.MaxRate > 0:
		return min(cmp.Or(b.Max, math.Inf(1)), b.MaxRate/rate), nil
	}
	return cmp.Or(b.Max, usualHeadroom*b.Start), nil
}

package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// firstPairs is how many are made before any is judged: one more than the default gates need.
	firstPairs = 5
	// usualBudget is how many times as long as its first pairs a comparison may take.
	usualBudget = 3
	// mostPairs bounds any budget. The more looks a test allows for, the less each can decide.
	mostPairs = 200
)

var (
	sideNames     = [2]string{"base", "candidate"}
	errUnfinished = errors.New("the comparison was stopped before all its runs were made")
)

// AB runs two set-ups in pairs, and judges the candidate against the base. It makes as many pairs as the base's Repeat says or,
// without that, goes on until it decides or the base's Budget is spent. Where the load allows, a pair's runs send in short turns.
//
// A run in which the generator fell behind says nothing of its side, and is made again: in all, at most as often as a side runs.
func (r *Runner) AB(ctx context.Context, base, candidate Setup, rule bench.Rule) (*bench.Comparison, error) {
	a := &ab{sequence: sequence{Runner: r}, rule: rule, budget: base.Budget, pairing: bench.Pairing{First: cmp.Or(base.Repeat, firstPairs)}}
	if err := a.prepare(ctx, base, candidate); err != nil {
		return nil, err
	}
	order := rand.New(rand.NewPCG(uint64(base.Profile.Spec.Seed), 0))
	for a.began = time.Now(); ; {
		// The order within each pair is random, so that drift falls on both sides alike.
		first := order.IntN(2)
		err := a.makePair(ctx, []int{first, 1 - first})
		switch {
		case len(a.sides[0].Result.Runs)+len(a.sides[1].Result.Runs) == 0:
			return nil, err
		case err != nil || a.halted:
			return a.unjudged(errUnfinished), err
		case a.pairs() < a.pairing.First:
			continue
		}
		comparison, err := bench.CompareSetups(a.sides[0], a.sides[1], a.madeSoFar(), rule)
		if err != nil {
			return a.unjudged(err), optionsError{err}
		}
		g, undecided := comparison.Undecided()
		if !undecided || !a.hasTimeForAPair() {
			comparison.Warnings = append(comparison.Warnings, a.warnings()...)
			return comparison, nil
		}
		r.say("Undecided after %d pairs: the change in %s is %s, and %s is allowed.", a.pairs(), g.Name(), g.Interval(), g.FormatChange(&g.Tolerated))
	}
}

// ab is a comparison under way. Each array has the base, and then the candidate.
type ab struct {
	sequence
	rule    bench.Rule
	plans   [2]*Plan
	sides   [2]bench.Side
	pairing bench.Pairing
	// budget is zero until the first pairs have shown what the usual one is.
	budget time.Duration
	began  time.Time
	// mayTakeTurns says that the set-ups allow for turns, and inTurns that the next pair is made so.
	mayTakeTurns, inTurns bool
	// remade counts the runs that fell behind, and retries the times that one or a pair was made again for that.
	remade  [2]int
	retries int
	// halted says that a run cannot be judged, or showed that its target should get no more load.
	halted bool
}

// prepare plans both sides for the most pairs that there may be, and has that confirmed.
func (a *ab) prepare(ctx context.Context, base, candidate Setup) (err error) {
	first := a.pairing.First
	if err := a.rule.Check(first, first); err != nil {
		return optionsError{err}
	}
	pairLoad := base.Profile.Duration() + candidate.Profile.Duration()
	switch {
	case base.Repeat > 0 && a.budget > 0:
		return badOptions("--repeat makes exactly that many runs, so it excludes --budget; pass one of them")
	case base.Repeat > 0:
		a.pairing.Most = first
	case a.budget > 0:
		a.pairing.Most = int(min(max(a.budget/pairLoad, firstPairs), mostPairs))
	default:
		a.pairing.Most = usualBudget * first
	}
	for i, setup := range []Setup{base, candidate} {
		setup.Repeat = a.pairing.Most
		if a.plans[i], err = a.newPlan(ctx, setup); err != nil {
			return err
		}
		a.sides[i] = bench.Side{Label: setup.Label, Result: a.plans[i].newResult()}
	}
	a.mayTakeTurns = canTakeTurns(a.plans[0], a.plans[1])
	a.inTurns = a.mayTakeTurns
	for _, p := range a.plans {
		p.atMost, p.pairs = a.pairing.Most > first, a.describe(pairLoad)
	}
	if err = a.confirm(ctx, a.plans[:]); err == nil && a.plans[0].Reaches()+a.plans[1].Reaches() == "" { // no plan is shown for the core
		a.say("Pairs: %s.", strings.Join(a.plans[0].pairs, "; "))
	}
	return err
}

// describe says how the pairs are made, and the longest that they can take.
func (a *ab) describe(pairLoad time.Duration) (lines []string) {
	if a.inTurns {
		pairLoad += pairLoad * handOver / turnLength
	}
	load := func(pairs int) time.Duration { return (time.Duration(pairs) * pairLoad).Round(time.Second / 10) }
	switch first, most := a.pairing.First, a.pairing.Most; {
	case most == first:
		lines = append(lines, fmt.Sprintf("%d, which is %s of load for both sides, plus set-up", first, load(first)))
	case a.budget > 0:
		lines = append(lines, fmt.Sprintf("%d, then more until it decides, within a budget of %s in all", first, a.budget))
	default:
		lines = append(lines, fmt.Sprintf("%d, then more until it decides: at most %d, or %s of load for both sides, plus set-up", first, most, load(most)))
	}
	if a.inTurns {
		lines = append(lines, fmt.Sprintf("both sides are set up at once, and send in turns of %s", turnLength))
	}
	return lines
}

func (a *ab) pairs() int { return min(len(a.sides[0].Result.Runs), len(a.sides[1].Result.Runs)) }

func (a *ab) madeSoFar() *bench.Pairing {
	pairing := a.pairing
	pairing.Seconds = time.Since(a.began).Round(time.Millisecond).Seconds()
	return &pairing
}

func (a *ab) unjudged(why error) *bench.Comparison {
	c := bench.Unjudged(a.sides[0], a.sides[1], a.rule, why)
	c.Pairing = a.madeSoFar()
	return c
}

func (a *ab) hasTimeForAPair() bool {
	spent := time.Since(a.began)
	each := spent / time.Duration(a.pairs())
	if a.budget <= 0 {
		a.budget = usualBudget*spent + each/2 // so that the last pair does not hang on a millisecond
	}
	return a.pairs() < a.pairing.Most && spent+each <= a.budget
}

// makePair adds a run to each side, in the given order, unless it fails or halts.
func (a *ab) makePair(ctx context.Context, order []int) (err error) {
	made := a.pairs()
	if a.mayTakeTurns && made > 0 {
		// Only the latest pair counts, so that one bad moment of the machine does not cost all the others their turns.
		a.inTurns = !strained(a.sides[0].Result.Runs[made-1]) && !strained(a.sides[1].Result.Runs[made-1])
		if !a.inTurns {
			a.say("A side was slow or refused requests, which rests between turns would hide, so the next runs are whole.")
		}
	}
	heading := fmt.Sprintf("Pair %d of %d", made+1, a.pairing.First)
	if made >= a.pairing.First {
		heading = fmt.Sprintf("Pair %d of at most %d", made+1, a.pairing.Most)
	}
	for ; a.pairs() == made && !a.halted && err == nil; err = cmp.Or(err, ctx.Err()) {
		due := slices.DeleteFunc(slices.Clone(order), func(side int) bool { return len(a.sides[side].Result.Runs) > made })
		if a.inTurns {
			a.say("%s: both sides, in turns.", heading)
		} else {
			due = due[:1]
			a.say("%s: the %s, %s.", heading, sideNames[due[0]], a.sides[due[0]].Label)
		}
		plans := fold.Map(due, func(side int) *Plan { return a.plans[side] })
		err = a.runTogether(ctx, plans, func(runs []*result.Run) error { return a.keep(ctx, due, runs) })
	}
	return err
}

// keep adds the runs of the sides that were due, unless they are to be made again.
func (a *ab) keep(ctx context.Context, due []int, runs []*result.Run) error {
	sound := ctx.Err() == nil && !slices.ContainsFunc(runs, func(run *result.Run) bool { return run == nil || alarming(run) })
	switch {
	case sound && slices.ContainsFunc(runs, fellBehind) && a.retries < max(a.pairing.First, a.pairs()+1):
		a.say("The generator fell behind, so that run is made again.")
		a.retries++
		for i, side := range due {
			if fellBehind(runs[i]) {
				a.remade[side]++
			}
		}
		return nil
	case sound && a.inTurns && bench.ShareAProcess(a.resultOf(due[0], runs[0]), a.resultOf(due[1], runs[1])):
		a.say("Both sides are one server process, where each met the other's objects, so that pair is made again as whole runs.")
		a.mayTakeTurns, a.inTurns = false, false
		return nil
	}
	if a.inTurns {
		a.pairing.InTurns++
	}
	for i, run := range runs {
		a.halted = a.halted || run == nil || run.Status != result.Complete || alarming(run)
		if run == nil {
			continue
		}
		a.sides[due[i]].Result.Add(*run)
	}
	return a.save(a.unjudged(errUnfinished), false)
}

func (a *ab) resultOf(side int, run *result.Run) *bench.Result {
	return &bench.Result{Target: a.sides[side].Result.Target, Runs: []result.Run{*run}}
}

func (a *ab) warnings() (all []result.Warning) {
	for i, n := range a.remade {
		if n > 0 {
			all = append(all, result.Warning{Code: "runs-remade", Message: fmt.Sprintf(
				"the generator fell behind in %s of the %s, and another took the place of each", figure.Counted(n, "run"), sideNames[i])})
		}
	}
	return all
}

func fellBehind(run *result.Run) bool {
	why, _ := run.WhyInvalid()
	return why.Code == result.WarnFellBehind
}

// alarming reports whether a run shows that the target should get no more load.
func alarming(run *result.Run) bool { return run.Aborted != nil || run.Consistency.Violated() > 0 }

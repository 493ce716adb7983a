package actor

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type tickFigures struct {
	Figures
	skipped, unfinished int64
	took                []time.Duration
}

func (f *tickFigures) Count(_ string, n int64)        { f.skipped += n }
func (f *tickFigures) Unfinished(_ string, n int64)   { f.unfinished += n }
func (f *tickFigures) Time(_ string, d time.Duration) { f.took = append(f.took, d) }

func TestASlowCallSkipsTicksAndKeepsToTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		ctx, cancel := context.WithTimeout(t.Context(), 550*ms)
		defer cancel()
		figures, start := &tickFigures{}, time.Now()
		env := &Env{Figures: figures, Measuring: func() bool { return time.Since(start) > 0 }}
		var began []time.Duration
		everyTick(ctx, env, "call", start, 100*ms, func(bool) bool {
			began = append(began, time.Since(start))
			time.Sleep([]time.Duration{10 * ms, 250 * ms, 20 * ms, 30 * ms}[len(began)-1])
			return len(began) < 4
		})
		if !slices.Equal(began, []time.Duration{0, 100 * ms, 400 * ms, 500 * ms}) ||
			!slices.Equal(figures.took, []time.Duration{250 * ms, 20 * ms}) || figures.skipped != 2 || figures.unfinished != 1 {
			t.Errorf("began at %v, took %v, skipped %d", began, figures.took, figures.skipped)
		}
	})
}

package actor

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type keptFigures struct {
	Figures
	skipped, unfinished, uncounted int64
	took                           []time.Duration
}

func (f *keptFigures) Count(_ string, n int64)               { f.skipped += n }
func (f *keptFigures) Unfinished(_ string, n int64)          { f.unfinished += n }
func (f *keptFigures) Time(_ string, d time.Duration)        { f.took = append(f.took, d) }
func (f *keptFigures) Uncounted(_ string, n int64, _ string) { f.uncounted += n }

func TestASlowCallSkipsTicksAndKeepsToTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		ctx, cancel := context.WithTimeout(t.Context(), 550*ms)
		defer cancel()
		figures, start := &keptFigures{}, time.Now()
		env := &Env{Figures: figures, Measured: func(at time.Time) bool { return at.After(start) }}
		var began []time.Duration
		everyTick(ctx, env, "call", start, 100*ms, func(bool) bool {
			began = append(began, time.Since(start))
			time.Sleep([]time.Duration{10 * ms, 250 * ms, 20 * ms, 30 * ms}[len(began)-1])
			return len(began) < 4
		})
		if !slices.Equal(began, []time.Duration{0, 100 * ms, 400 * ms, 500 * ms}) ||
			!slices.Equal(figures.took, []time.Duration{250 * ms, 150 * ms, 50 * ms, 20 * ms}) || figures.skipped != 2 || figures.unfinished != 1 {
			t.Errorf("began at %v, took %v, skipped %d", began, figures.took, figures.skipped)
		}
	})
}

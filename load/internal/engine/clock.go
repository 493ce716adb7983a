package engine

import (
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/schedule"
)

// TakeTurns comes before Run. Only open loops and watches follow a clock that stops: behaviours, awaits and closed loops do not.
func (e *Engine) TakeTurns(turns schedule.Turns) { e.turns = turns }

// at returns the moment at which the run's clock shows an offset.
func (e *Engine) at(offset time.Duration) time.Time { return e.start.Add(e.turns.Wall(offset)) }

// offset returns what the run's clock shows at a moment.
func (e *Engine) offset(t time.Time) time.Duration { return e.turns.Offset(t.Sub(e.start)) }

package measure

import (
	"github.com/cpload/kubectl-cpload/load/result"
)

// footprint makes a metric of a subject's figure. A subject that left its work undone would look cheap, so that is not measured.
func footprint(m Metric, read func(*result.Subject) *float64, missing string) Metric {
	m.Role, m.parts, m.GivesWay, m.OfSubject = Cost, wholeRun, "subject", true
	m.againstLimit = func(s Selection, limit float64) Reading {
		subject := s.run.Subject
		if subject == nil {
			return Reading{Note: "the run had no subject"}
		}
		value := read(subject)
		if value == nil {
			return Reading{Note: missing}
		}
		r := Reading{Value: *value, Samples: 1}
		if why := undone(s.run); why != "" && r.Value <= limit {
			r.Unbounded, r.Note = true, why
		}
		return r
	}
	m.Read = func(s Selection) Reading {
		if s.run.Subject == nil || undone(s.run) != "" {
			return Reading{}
		}
		return m.againstLimit(s, 0)
	}
	return m
}

// undone says why a subject's figures are only a floor, or is empty.
func undone(run *result.Run) string {
	for _, l := range run.Lifecycle {
		if TooMany(l.Unfinished, l.Expected) {
			return counts(l.Unfinished, l.Expected) + " " + l.Objects + " never reached " + l.Name + ", so the subject's work was not done"
		}
	}
	switch s := run.Subject; {
	case s.IdleSeconds == 0:
		return "the subject was not followed until it had settled"
	case s.Objects > 0 && s.Work(result.PhaseLoad) == 0:
		return "the subject did nothing about the load"
	}
	return ""
}

func scaled[T int64 | float64](value *T, factor float64) *float64 {
	if value == nil {
		return nil
	}
	return new(float64(*value) * factor)
}

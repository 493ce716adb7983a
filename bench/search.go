package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// MaxSteps is the most runs that a search makes.
	MaxSteps = 40
	// lowestScale is how far below its start a search looks for a load that holds.
	lowestScale = 1.0 / 64
	// lateShare is how much of a load may be left over at the end, beyond what an unloaded target has in flight.
	lateShare = 0.03
	// fewInFlight may be so by chance when a load ends, however few requests it has.
	fewInFlight = 2
)

// SearchOptions bound a search. Scales are factors on the profile's rates and concurrencies.
type SearchOptions struct {
	// Start is the first scale tried, and Max the highest that ever is.
	Start, Max float64
	// Param, if set, names the profile's parameter whose values take the place of scales.
	Param string
	// Whole keeps to whole numbers, from 1 up.
	Whole bool
	// Precision is how many percent apart the load that held and the one that did not may be.
	Precision float64
	// Run makes one run at a scale.
	Run func(ctx context.Context, scale float64) (*Result, error)
	// Stepped, if set, is called with the search so far after each step.
	Stepped func(*Search) error
}

// FindLimit looks for the loads between which the thresholds stop holding, or the offered rate is no longer achieved. It goes
// no further once a threshold has stopped a load, or the server has been inconsistent. With an error it also returns what it has.
func FindLimit(ctx context.Context, o SearchOptions) (*Search, error) {
	if !(o.Start > 0 && o.Max > 0 && o.Precision > 0) || math.IsInf(o.Max, 1) {
		return nil, errors.New("a search's start, ceiling and precision must be finite and above zero")
	}
	if o.Whole {
		if o.Start, o.Max = math.Ceil(o.Start), math.Floor(o.Max); o.Max < 1 {
			return nil, errors.New("a search of whole numbers needs a ceiling of at least 1")
		}
	}
	s := &Search{APIVersion: profiles.APIVersion, Kind: searchKind, Param: o.Param, Interrupted: true, MaxScale: o.Max, Best: -1, Steps: []Step{}}
	for len(s.Steps) < MaxSteps && s.alarm().outcome == Passed {
		scale, more := s.next(o)
		if !more {
			break
		}
		step, err := o.Run(ctx, scale)
		if step != nil && len(step.Runs) > 0 {
			empty := step.Runs[0].Totals.Offered == 0 && step.Runs[0].HasWarning(result.WarnNothingSucceeded)
			if empty && err == nil && len(s.Steps) > 0 && s.Best < 0 {
				break // a load so low that it sends nothing says nothing of the target
			}
			s.add(scale, step)
			err = cmp.Or(err, s.unmatched())
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return s, err
		}
		if o.Stepped != nil {
			if err := o.Stepped(s); err != nil {
				return s, err
			}
		}
	}
	s.Interrupted = false
	if s.GaveWay == "" {
		s.GaveWay, s.Reason = LimitCeiling, "nothing gave way up to the ceiling"
	}
	return s, nil
}

// unmatched refuses to go on from a first step that had a threshold on something that
// the profile does not send: no load could hold.
func (s *Search) unmatched() error {
	first := s.Steps[0].Result
	i := slices.IndexFunc(first.Thresholds, func(c Check) bool { return c.Samples == 0 })
	if totals := first.Runs[0].Totals; i < 0 || !first.Valid() || totals.Succeeded < totals.Offered {
		return nil
	}
	s.GaveWay, s.Reason = "", ""
	s.Steps[0].GaveWay, s.Steps[0].Reason = NotJudged, "a threshold matches no sample"
	return fmt.Errorf("%w: the threshold %s matches no sample, so no load could hold; remove it, or make the runs longer", profiles.ErrUnfit, first.Thresholds[i].Name)
}

func (s *Search) add(scale float64, result *Result) {
	run := result.Runs[0]
	step := Step{Scale: scale, Result: result, Achieved: run.Totals.Achieved(run.MeasuredSeconds)}
	if run.MeasuredSeconds > 0 {
		step.Offered = float64(run.Totals.Offered) / run.MeasuredSeconds
	}
	s.Steps = append(s.Steps, step)
	added := &s.Steps[len(s.Steps)-1]
	added.GaveWay, added.Reason = whatGaveWay(result, s.unloadedSeconds())
	added.Held = added.GaveWay == ""

	s.conclude()
}

// unloadedSeconds estimates a request's time on the wire when nothing queues.
func (s *Search) unloadedSeconds() float64 {
	quickest := func(h result.Histogram) float64 { return h.Percentiles(10)[0].Seconds() }
	// A parameter, such as the size of a list, can make each request slower with no queue at all. Only the step itself can tell.
	if run := s.Steps[len(s.Steps)-1].Result.Runs[0]; s.Param != "" {
		var sum float64
		for _, series := range run.Series {
			if h := series.Latency.Server; h.Count > 0 {
				sum += quickest(h) * float64(series.Offered)
			}
		}
		return sum / float64(max(run.Totals.Offered, 1))
	}
	if server := s.Steps[len(s.Steps)-1].Result.Runs[0].Totals.Latency.Server; server.Count > 0 {
		s.quickest = min(cmp.Or(s.quickest, math.Inf(1)), quickest(server))
	}
	return s.quickest
}

// whatGaveWay returns "" for a run that sustained its load.
func whatGaveWay(r *Result, unloaded float64) (Limit, string) {
	run := r.Runs[0]
	totals := run.Totals
	switch own := ruleOnRun(run); own.outcome {
	case Interrupted:
		return NotJudged, "it was interrupted"
	case Inconsistent:
		return LimitConsistency, own.why
	case FellBehind:
		return LimitGenerator, "the generator fell behind, so the target may well take more"
	case Incomplete:
		return LimitGenerator, own.why + ", so the target may well take more"
	}
	offered := float64(max(totals.Offered, 1))
	lost, judged := measure.Unexcused(&r.Profile, run.Series)
	var symptom string
	var metric measure.Metric
	switch broken := r.brokenChecks(); {
	case len(broken) > 0:
		symptom, metric = "the threshold "+broken[0].Name+" did not hold", measure.Find(broken[0].Metric)
		if metric.Role == measure.Cost && broken[0].Note != "" {
			symptom += " (" + broken[0].Note + ")"
		}
		if broken[0].failsOnLosses() && broken[0].Timing == "" {
			symptom, metric = symptom+" ("+broken[0].Note+")", measure.Find(profiles.Failed)
		}
		if broken[0].Timing != "" {
			if backlog := backlogOf(r); backlog != "" {
				return LimitBacklog, symptom + ": " + backlog
			}
			return cmp.Or(Limit(metric.GivesWay), LimitTiming), symptom
		}
	case run.Status != result.Complete:
		symptom, metric = "nothing succeeded", measure.Find(profiles.Failed)
	case measure.TooMany(lost, judged):
		symptom, metric = fmt.Sprintf("%.1f%% of the requests did not succeed", measure.PercentOf(lost, judged)), measure.Find(profiles.Failed)
	case backlogOf(r) != "":
		return LimitBacklog, backlogOf(r)
	case totals.SucceededLate > fewInFlight && float64(totals.SucceededLate)/offered > lateShare+min(unloaded/run.MeasuredSeconds, 0.1):
		symptom = fmt.Sprintf("only %.1f%% of the offered rate was achieved", measure.PercentOf(totals.Succeeded-totals.SucceededLate, totals.Offered))
	default:
		return "", ""
	}
	return blame(totals, metric, symptom)
}

// blame finds the limit behind a symptom, from where the requests and their time went.
func blame(totals result.Stats, metric measure.Metric, symptom string) (Limit, string) {
	l := totals.Latency
	// What must be achieved can also fall short by coming late.
	aboutLosses := metric.Loss && (!metric.HigherIsBetter || totals.Failed > totals.SucceededAfterStage)
	timeouts := totals.Rejections[result.CauseClientTimeout]
	refusals := totals.Rejections.Total() - timeouts
	switch {
	case metric.GivesWay != "":
		return Limit(metric.GivesWay), symptom
	case aboutLosses && refusals > 0 && refusals >= totals.Unsent+timeouts, l.Backoff.MeanMs > max(l.Server.MeanMs, l.Throttle.MeanMs):
		return LimitRejections, symptom + "; the rejections were " + listCounts(totals.Rejections)
	case l.Throttle.MeanMs > max(l.Server.MeanMs, l.Pool.MeanMs), !aboutLosses && l.Throttle.P99Ms > max(l.Server.P99Ms, l.Pool.P99Ms):
		return LimitClients, symptom + ", with the time going to the clients' own qps limit; raise it, or pass --qps -1 to find the server's"
	case l.Pool.MeanMs > l.Server.MeanMs:
		return LimitGenerator, symptom + ", with writes waiting for a free object; raise the set's count or pool"
	case l.Credentials.MeanMs > l.Server.MeanMs:
		return LimitGenerator, symptom + ", with the time going to the credential plugin"
	case l.Schedule.MeanMs > l.Server.MeanMs && l.Schedule.P99Ms > l.Server.P99Ms:
		return LimitGenerator, symptom + ", with the time going to the generator's own lateness"
	}
	if metric.Percentile == 0 { // every limit on latency held
		return LimitBacklog, symptom + ", with the requests queueing at the server"
	}
	return LimitLatency, symptom + ", with the time going to the server"
}

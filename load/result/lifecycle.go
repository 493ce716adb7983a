package result

import (
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

// Change is the kind of write from which a lifecycle is timed.
type Change string

// The kinds of write. AfterChange is one that raised the object's generation.
const (
	AfterCreate Change = "create"
	AfterChange Change = "change"
	AfterDelete Change = "delete"
)

// MaxStragglers is the most objects that a Lifecycle names.
const MaxStragglers = 5

// Lifecycle is the time from one kind of measured write to a set until one awaited condition held.
type Lifecycle struct {
	Objects string `json:"objects"`
	// Name is that of the entry under the set's await.
	Name  string `json:"name"`
	After Change `json:"after"`
	// Expected is the acknowledged writes, and is always Reached + Unfinished.
	Expected   int64 `json:"expected"`
	Reached    int64 `json:"reached"`
	Unfinished int64 `json:"unfinished"`
	// Latency holds all of Expected. Waited holds again the unfinished ones, at the time that they were waited for.
	Latency Histogram `json:"latency"`
	Waited  Histogram `json:"waited"`
	// Lag is the time until the write's own event came, which is the floor of Latency.
	Lag Histogram `json:"lag"`
	// Relisted is how many of Reached were seen only in a list after a 410, so that their time is an upper bound.
	Relisted   int64       `json:"relisted"`
	Backlog    []Backlog   `json:"backlog"`
	Stragglers []Straggler `json:"stragglers"`
	// ReachedPerSecond and BacklogGrowthPerSecond add up to the rate of the Expected writes. They are nil if that was not measured.
	ReachedPerSecond       *float64 `json:"reachedPerSecond,omitempty"`
	BacklogGrowthPerSecond *float64 `json:"backlogGrowthPerSecond,omitempty"`
	// FallingBehind says that the backlog kept growing, by more than chance explains.
	FallingBehind bool `json:"fallingBehind,omitempty"`
	// Uncounted is the writes that could not be timed. They are not among the Expected.
	Uncounted Uncounted `json:"uncounted,omitzero"`
}

// WrittenPerSecond is the rate of the Expected writes, or nil if that was not measured.
func (l Lifecycle) WrittenPerSecond() *float64 {
	if l.ReachedPerSecond == nil || l.BacklogGrowthPerSecond == nil {
		return nil
	}
	return new(*l.ReachedPerSecond + *l.BacklogGrowthPerSecond)
}

// Pace reads like "dbs were written at 2/s and reached ready at 1.67/s after a create, so the backlog grew by 0.33/s".
func (l Lifecycle) Pace() string {
	written := l.WrittenPerSecond()
	if written == nil {
		return ""
	}
	return fmt.Sprintf("%s were written at %s and reached %s at %s after a %s, so the backlog grew by %s",
		l.Objects, figure.Rate(*written), l.Name, figure.Rate(*l.ReachedPerSecond), l.After, figure.Rate(*l.BacklogGrowthPerSecond))
}

// Backlog is how many writes were waiting for their condition at a moment of the run.
type Backlog struct {
	AtSeconds float64 `json:"atSeconds"`
	Waiting   int64   `json:"waiting"`
}

// Straggler is an object that never reached its condition.
type Straggler struct {
	Object string `json:"object"`
	// Status sums up its last status, as in "Ready=False (NoDisk), phase=Pending".
	Status string `json:"status"`
}

func (how arrangement) mergeLifecycles(same []Lifecycle) Lifecycle {
	sum := Lifecycle{Objects: same[0].Objects, Name: same[0].Name, After: same[0].After, Stragglers: []Straggler{}}
	var latency, waited, lag Accumulator
	var backlog []Backlog
	for _, l := range same {
		sum.Expected += l.Expected
		sum.Reached += l.Reached
		sum.Unfinished += l.Unfinished
		sum.Relisted += l.Relisted
		sum.Uncounted.Add(l.Uncounted)
		sum.FallingBehind = sum.FallingBehind || l.FallingBehind
		latency.AddHistogram(l.Latency)
		waited.AddHistogram(l.Waited)
		lag.AddHistogram(l.Lag)
		sum.Stragglers = append(sum.Stragglers, l.Stragglers[:min(len(l.Stragglers), MaxStragglers-len(sum.Stragglers))]...)
		if how == sideBySide {
			backlog = append(backlog, l.Backlog...)
		}
	}
	sum.Latency, sum.Waited, sum.Lag = latency.Histogram(), waited.Histogram(), lag.Histogram()
	sum.ReachedPerSecond = how.addRates(fold.Map(same, func(l Lifecycle) *float64 { return l.ReachedPerSecond }))
	sum.BacklogGrowthPerSecond = how.addRates(fold.Map(same, func(l Lifecycle) *float64 { return l.BacklogGrowthPerSecond }))
	sum.Backlog = fold.Map(fold.By(backlog, func(b Backlog) float64 { return b.AtSeconds }), func(moment []Backlog) Backlog {
		for _, b := range moment[1:] {
			moment[0].Waiting += b.Waiting
		}
		return moment[0]
	})
	return sum
}

// addRates gives the sum of those that ran side by side, and otherwise their mean.
func (how arrangement) addRates(rates []*float64) *float64 {
	if rates = slices.DeleteFunc(rates, func(r *float64) bool { return r == nil }); len(rates) == 0 {
		return nil
	}
	var sum float64
	for _, r := range rates {
		sum += *r
	}
	if how == oneAfterAnother {
		sum /= float64(len(rates))
	}
	return &sum
}

// fallingBehind names the await whose backlog grew fastest.
func (d diagnosis) fallingBehind() (worst suspect) {
	for _, l := range d.run.Lifecycle {
		if l.FallingBehind && l.WrittenPerSecond() != nil && *l.BacklogGrowthPerSecond >= worst.weight {
			worst = suspect{Finding{
				"falling-behind", "The controller did not keep up: " + l.Pace() + "." + d.run.Subject.Pace(),
				"Give it more workers, or raise its client's QPS limit. `search` finds the rate that it can sustain.",
			}, *l.BacklogGrowthPerSecond}
		}
	}
	return worst
}

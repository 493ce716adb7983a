package result

import "github.com/cpload/kubectl-cpload/internal/fold"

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
	// Uncounted is the writes that could not be timed. They are not among the Expected.
	Uncounted Uncounted `json:"uncounted,omitzero"`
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
		latency.AddHistogram(l.Latency)
		waited.AddHistogram(l.Waited)
		lag.AddHistogram(l.Lag)
		sum.Stragglers = append(sum.Stragglers, l.Stragglers[:min(len(l.Stragglers), MaxStragglers-len(sum.Stragglers))]...)
		if how == sideBySide {
			backlog = append(backlog, l.Backlog...)
		}
	}
	sum.Latency, sum.Waited, sum.Lag = latency.Histogram(), waited.Histogram(), lag.Histogram()
	sum.Backlog = fold.Map(fold.By(backlog, func(b Backlog) float64 { return b.AtSeconds }), func(moment []Backlog) Backlog {
		for _, b := range moment[1:] {
			moment[0].Waiting += b.Waiting
		}
		return moment[0]
	})
	return sum
}

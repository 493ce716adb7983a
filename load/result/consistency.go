package result

import (
	"cmp"
	"maps"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

// Guarantee is a promise of the Kubernetes API that a run can check on its own traffic.
type Guarantee string

// The guarantees, each named for the way in which it can be broken.
const (
	StaleRead    Guarantee = "stale-read"
	LostWrite    Guarantee = "lost-write"
	VersionOrder Guarantee = "version-order"
	DoubleWin    Guarantee = "double-win"
	ListSnapshot Guarantee = "list-snapshot"
	WatchOrder   Guarantee = "watch-order"
	WatchGap     Guarantee = "watch-gap"
)

// Guarantees lists them all, in the order in which they are shown.
func Guarantees() []Guarantee {
	return []Guarantee{StaleRead, LostWrite, VersionOrder, DoubleWin, ListSnapshot, WatchOrder, WatchGap}
}

// MaxExamples is the most violations of one guarantee that are kept whole.
const MaxExamples = 3

// Consistency is what a run found when it verified the server's answers against each other.
type Consistency struct {
	// Checked and Violations have an entry for every guarantee.
	Checked    map[Guarantee]int64 `json:"checked"`
	Violations map[Guarantee]int64 `json:"violations"`
	// Unchecked says why a guarantee was never checked.
	Unchecked map[Guarantee]string `json:"unchecked"`
	Examples  []Violation          `json:"examples"`
	// Staleness holds each cached read: how long before it was sent a newer version had been acknowledged, or zero if none had.
	Staleness Histogram `json:"staleness"`
}

// Violated returns the number of violations of all guarantees. A nil Consistency has none.
func (c *Consistency) Violated() (n int64) {
	if c != nil {
		for _, count := range c.Violations {
			n += count
		}
	}
	return n
}

// Made returns the number of checks of all guarantees. A nil Consistency has none.
func (c *Consistency) Made() (n int64) {
	for _, count := range cmp.Or(c, new(Consistency)).Checked {
		n += count
	}
	return n
}

// Violation is one breach of a guarantee, with the requests that prove it.
type Violation struct {
	Check Guarantee `json:"check"`
	// Object is namespace/name, or a set's name where a whole list or stream is at fault.
	Object string `json:"object"`
	// Text is a sentence, without its full stop.
	Text     string     `json:"text"`
	Requests []Evidence `json:"requests"`
}

// Evidence is one request, or one event of a watch.
type Evidence struct {
	Verb string `json:"verb"`
	// SentSeconds and AnsweredSeconds are on the run's clock.
	SentSeconds     float64 `json:"sentSeconds"`
	AnsweredSeconds float64 `json:"answeredSeconds"`
	// Version is the resourceVersion that it showed, if any.
	Version  string `json:"version"`
	Endpoint string `json:"endpoint"`
	AuditID  string `json:"auditID"`
}

func mergeConsistency(runs []Run) *Consistency {
	sum := &Consistency{Checked: map[Guarantee]int64{}, Violations: map[Guarantee]int64{}, Unchecked: map[Guarantee]string{}, Examples: []Violation{}}
	var staleness Accumulator
	verified, kept := false, map[Guarantee]int{}
	for _, run := range runs {
		c := run.Consistency
		if c == nil {
			continue
		}
		verified = true
		fold.AddCounts(sum.Checked, c.Checked)
		fold.AddCounts(sum.Violations, c.Violations)
		maps.Copy(sum.Unchecked, c.Unchecked)
		staleness.AddHistogram(c.Staleness)
		for _, example := range c.Examples {
			if kept[example.Check]++; kept[example.Check] <= MaxExamples {
				sum.Examples = append(sum.Examples, example)
			}
		}
	}
	if !verified {
		return nil
	}
	maps.DeleteFunc(sum.Unchecked, func(g Guarantee, _ string) bool { return sum.Checked[g] > 0 })
	sum.Staleness = staleness.Histogram()
	return sum
}

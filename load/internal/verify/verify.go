package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/recent"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Checker verifies the traffic to one set. It is safe for concurrent use.
type Checker struct {
	set *objects.Set

	mu sync.Mutex
	// known has the standing objects that have been seen, and the pooled ones whose create was acknowledged and whose delete has not been sent.
	known map[objects.Object]*history
	// deleted has the latest pooled objects whose delete has been sent.
	deleted recent.Map[objects.Object, *history]
	log     versionLog
	streams []*stream
	// absences are objects that should have been there and were not, which someone else may have deleted.
	absences map[objects.Object]*absence
	// ignored counts the writes that succeeded and left no trace. Nothing more can be checked of them.
	ignored int

	checked, violations map[result.Guarantee]int64
	examples            []example
	staleness           result.Accumulator
}

// New returns a checker that knows nothing of the set's objects yet.
func New(set *objects.Set) *Checker {
	return &Checker{
		set: set, known: map[objects.Object]*history{}, absences: map[objects.Object]*absence{},
		checked: map[result.Guarantee]int64{}, violations: map[result.Guarantee]int64{},
	}
}

// fact is one answer of the server's, or one event.
type fact struct {
	verb              string
	object            objects.Object
	version           uint64
	sent, answered    time.Time
	endpoint, auditID string
}

func factOf(verb string, o objects.Object, version uint64, reply *client.Reply) *fact {
	return &fact{verb, o, version, reply.Sent, reply.Answered, reply.Server, reply.AuditID}
}

// precedes reports whether f had been answered when the other was sent.
func (f *fact) precedes(other *fact) bool { return f.answered.Before(other.sent) }

type example struct {
	check        result.Guarantee
	object, text string
	facts        []*fact
}

// violated needs c.mu. The facts prove the violation.
func (c *Checker) violated(check result.Guarantee, object string, facts []*fact, format string, args ...any) {
	if c.violations[check]++; c.violations[check] <= result.MaxExamples {
		facts = slices.DeleteFunc(facts, func(f *fact) bool { return f == nil })
		c.examples = append(c.examples, example{check, object, fmt.Sprintf(format, args...), facts})
	}
}

// whyUnchecked says what a profile needs for each guarantee to be checked.
var whyUnchecked = map[result.Guarantee]string{
	result.StaleRead:    "no consistent get or list followed a write or another such read",
	result.LostWrite:    "no generated object was read or deleted after it was made",
	result.VersionOrder: "no write that changed an object followed another answer",
	result.DoubleWin:    "no update carried a version; set conditional: true on one",
	result.ListSnapshot: "there was no consistent list",
	result.WatchOrder:   "no watch had an event",
	result.WatchGap:     "no watch without a selector covered a write that changed an object",
}

// Fill adds what the checkers found to run, once all traffic has ended. start is the zero of the run's clock.
func Fill(run *result.Run, start time.Time, checkers []*Checker) {
	all := &result.Consistency{
		Checked: map[result.Guarantee]int64{}, Violations: map[result.Guarantee]int64{}, Unchecked: map[result.Guarantee]string{}, Examples: []result.Violation{},
	}
	var staleness result.Accumulator
	kept := map[result.Guarantee]int{}
	for _, c := range checkers {
		if vanished := c.settleAbsences(); vanished > 0 {
			run.Warn(result.WarnObjectsVanished, "objects %q: %s went missing, and the run cannot tell a lost write from someone else's delete; a watch on the set could",
				c.set.Name, figure.Counted(vanished, "object"))
		}
		if c.ignored > 0 {
			run.Warn(result.WarnWritesIgnored, "objects %q: the answer to %s lacked the annotation that was written; the server ignored them, or a webhook took it out",
				c.set.Name, figure.Counted(c.ignored, "successful write"))
		}
		staleness.Add(&c.staleness)
		for _, e := range c.examples {
			if kept[e.check]++; kept[e.check] <= result.MaxExamples {
				all.Examples = append(all.Examples, e.violation(start))
			}
		}
	}
	for _, g := range result.Guarantees() {
		all.Checked[g], all.Violations[g] = 0, 0
		for _, c := range checkers {
			all.Checked[g] += max(c.checked[g], c.violations[g])
			all.Violations[g] += c.violations[g]
		}
		if all.Checked[g] == 0 {
			all.Unchecked[g] = whyUnchecked[g]
		}
	}
	all.Staleness = staleness.Histogram()
	run.Consistency = all
}

func (e example) violation(start time.Time) result.Violation {
	v := result.Violation{Check: e.check, Object: e.object, Text: e.text}
	for _, f := range e.facts {
		evidence := result.Evidence{
			Verb: f.verb, SentSeconds: f.sent.Sub(start).Seconds(), AnsweredSeconds: f.answered.Sub(start).Seconds(),
			Endpoint: f.endpoint, AuditID: credentials.Sample(f.auditID),
		}
		if f.version > 0 {
			evidence.Version = strconv.FormatUint(f.version, 10)
		}
		v.Requests = append(v.Requests, evidence)
	}
	slices.SortStableFunc(v.Requests, func(a, b result.Evidence) int { return cmp.Compare(a.AnsweredSeconds, b.AnsweredSeconds) })
	return v
}

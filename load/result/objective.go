package result

import (
	"cmp"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

// ServerObjective is the server's own account of one kind of request against upstream's
// limit on its p99. It leaves out webhooks, queues and the network, and covers all users.
type ServerObjective struct {
	// Kind is mutating, get or list.
	Kind    string  `json:"kind"`
	LimitMs float64 `json:"limitMs"`
	// Count, Over and P99AtMostMs are as in an ObjectiveCall, for all of them together.
	Count       int64   `json:"count"`
	Over        int64   `json:"over"`
	P99AtMostMs float64 `json:"p99AtMostMs"`
	// Calls divides the count as upstream does. The limit is on each of them. A stored result may lack it.
	Calls []ObjectiveCall `json:"calls,omitempty"`
}

// ObjectiveCall is one verb on one resource, in one scope.
type ObjectiveCall struct {
	// Name reads like "PATCH pods/status" or "LIST pods (cluster)".
	Name  string `json:"name"`
	Count int64  `json:"count"`
	// Over is how many took longer than the limit.
	Over int64 `json:"over"`
	// P99AtMostMs is the upper edge of the server's bucket that holds the p99, or zero if that has none.
	P99AtMostMs float64 `json:"p99AtMostMs"`
}

// Missed reports whether more than one in a hundred were over the limit.
func (c ObjectiveCall) Missed() bool { return 100*c.Over > c.Count }

func (o ServerObjective) whole() ObjectiveCall {
	return ObjectiveCall{o.Kind, o.Count, o.Over, o.P99AtMostMs}
}

// Worst returns the call by which the objective stands or falls.
func (o ServerObjective) Worst() ObjectiveCall {
	if len(o.Calls) == 0 {
		return o.whole()
	}
	return slices.MaxFunc(o.Calls, func(a, b ObjectiveCall) int {
		return cmp.Or(cmp.Compare(shareOf(a.Over, a.Count), shareOf(b.Over, b.Count)), cmp.Compare(a.P99AtMostMs, b.P99AtMostMs))
	})
}

// mergeCalls keeps the highest bound on a p99, which also bounds that of the whole.
func mergeCalls(same []ObjectiveCall) ObjectiveCall {
	sum := same[0]
	for _, c := range same[1:] {
		sum.Count, sum.Over = sum.Count+c.Count, sum.Over+c.Over
		if sum.P99AtMostMs > 0 && (c.P99AtMostMs == 0 || c.P99AtMostMs > sum.P99AtMostMs) {
			sum.P99AtMostMs = c.P99AtMostMs
		}
	}
	return sum
}

func mergeObjectives(same []ServerObjective) ServerObjective {
	sum := mergeCalls(fold.Map(same, ServerObjective.whole))
	calls := slices.Concat(fold.Map(same, func(o ServerObjective) []ObjectiveCall { return o.Calls })...)
	calls = fold.Map(fold.By(calls, func(c ObjectiveCall) string { return c.Name }), mergeCalls)
	return ServerObjective{same[0].Kind, same[0].LimitMs, sum.Count, sum.Over, sum.P99AtMostMs, calls}
}

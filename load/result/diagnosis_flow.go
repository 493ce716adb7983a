package result

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/fold"
)

// refusals describes the attempts that failed with a cause, and is none if none did. Its weight is their share.
func (d diagnosis) refusals(code string, cause Cause, by string) suspect {
	n, attempts := d.run.Totals.Rejections[cause], d.run.Totals.Attempts
	for _, w := range d.run.Watches {
		n, attempts = n+w.Rejections[cause], attempts+w.Attempts
	}
	if n == 0 {
		return suspect{}
	}
	return suspect{Finding{Code: code, Evidence: fmt.Sprintf("%s refused %d of %d attempts with 429", by, n, attempts)}, shareOf(n, attempts)}
}

// sparedBy reports whether the groups other than the flood lost at most one attempt in a hundred to a cause.
func (d diagnosis) sparedBy(cause Cause, flood string) bool {
	var refused, attempts int64
	for _, s := range d.run.Series {
		if s.Clients != flood {
			refused, attempts = refused+s.Rejections[cause], attempts+s.Attempts
		}
	}
	return 100*refused <= attempts
}

func keep(protection, flood string) string {
	return fmt.Sprintf("Keep %s tight: it holds back %q, which brings most of the load, and not the other clients. If %[2]q must be served, have it ask for less.", protection, flood)
}

// levelAdvice is for a group that a level refuses or keeps waiting. It is empty unless one group is a flood.
func (d diagnosis) levelAdvice(group, level string) string {
	neighbor, _ := flood(d.demand(""))
	switch {
	case neighbor == "" || !d.inLevel(neighbor, level):
		return ""
	case neighbor != group:
		return d.neighborAdvice(neighbor, group)
	}
	for _, f := range d.run.FlowControl {
		if f.Clients != neighbor && f.PriorityLevel == level && (100*f.Rejected > f.Attempts || d.keptWaiting(f.Clients)) {
			return d.neighborAdvice(neighbor, f.Clients)
		}
	}
	return keep("the level", neighbor)
}

func (d diagnosis) keptWaiting(group string) bool {
	return slices.ContainsFunc(d.run.Series, func(s Series) bool {
		_, wait := d.longestWait(s, d.servers[s.Stage])
		return s.Clients == group && wait.explains(s)
	})
}

func (d diagnosis) apfRejection() suspect {
	s := d.refusals("apf-rejection", CauseAPF, "Priority and Fairness")
	if s.Code == "" {
		return s
	}
	var most FlowStats
	for _, flow := range d.run.FlowControl {
		if flow.Rejected > most.Rejected {
			most = flow
		}
	}
	if most.Rejected > 0 {
		s.Evidence += fmt.Sprintf(", %d of them from clients %q in priority level %q (FlowSchema %q)", most.Rejected, most.Clients, most.PriorityLevel, most.FlowSchema)
	}
	counts := MergeServers(d.run.Server...).Level(most.PriorityLevel).Rejected
	if reasons := fold.Map(slices.Sorted(maps.Keys(counts)), func(reason string) string { return fmt.Sprintf("%d %s", counts[reason], reason) }); len(reasons) > 0 {
		s.Evidence += "; for that level the server counts " + strings.Join(reasons, ", ")
	}
	s.Evidence += "."
	if s.Advice = d.levelAdvice(most.Clients, most.PriorityLevel); s.Advice != "" {
		return s
	}
	s.Advice = "Lower the clients' qps or, if this load is meant to be served, raise the level's nominalConcurrencyShares."
	if counts["queue-full"] > 0 {
		s.Advice += " A higher queueLengthLimit takes longer bursts."
	}
	if counts["concurrency-limit"] > 0 {
		s.Advice += " With limitResponse type Queue, requests would wait instead."
	}
	return s
}

func (d diagnosis) inflightRejection() suspect {
	return d.limitRejection("max-inflight-rejection", CauseMaxInflight, "The limit on requests in flight", "--max-requests-inflight or --max-mutating-requests-inflight")
}

func (d diagnosis) queueRejection() suspect {
	return d.limitRejection("priority-queue-rejection", CausePriorityQueue, "The core's priority queue", "flowControl.workers or flowControl.queueCapacity")
}

// limitRejection is for a limit that all clients share.
func (d diagnosis) limitRejection(code string, cause Cause, by, settings string) suspect {
	s := d.refusals(code, cause, by)
	s.Evidence += "."
	switch neighbor, _ := flood(d.demand("")); {
	case neighbor == "":
		s.Advice = "Lower the clients' qps or, if this load is meant to be served, raise " + settings + "."
	case d.sparedBy(cause, neighbor):
		s.Advice = keep("the limit", neighbor)
	default:
		s.Advice = fmt.Sprintf("Clients %q bring most of the load, and the others are refused with them. Have them send less, or set them apart with Priority and Fairness.", neighbor)
	}
	return s
}

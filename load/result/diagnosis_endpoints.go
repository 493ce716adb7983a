package result

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/figure"
)

// standsOut returns the endpoint whose figure is the highest, and the one whose figure is the lowest.
// It leaves out any with too few attempts or a negative figure, and ok is false unless two are left.
func (d diagnosis) standsOut(read func(Endpoint) float64) (worst, best Endpoint, ok bool) {
	used := slices.DeleteFunc(slices.Clone(d.run.Endpoints), func(e Endpoint) bool { return e.Attempts < fewestSamples || read(e) < 0 })
	if len(used) < 2 {
		return worst, best, false
	}
	byFigure := func(a, b Endpoint) int { return cmp.Compare(read(a), read(b)) }
	return slices.MaxFunc(used, byFigure), slices.MinFunc(used, byFigure), true
}

// failsMore finds an endpoint at which the causes are far more common than at another, and at least leastShare of its attempts.
func (d diagnosis) failsMore(code, did, advice string, leastShare float64, causes ...Cause) suspect {
	count := func(e Endpoint) (n int64) {
		for _, cause := range causes {
			n += e.Rejections[cause]
		}
		return n
	}
	share := func(e Endpoint) float64 { return shareOf(count(e), e.Attempts) }
	worst, best, ok := d.standsOut(share)
	if !ok || count(worst) < fewestSamples || share(worst) < max(leastShare, 3*share(best)) {
		return suspect{}
	}
	evidence := fmt.Sprintf("The endpoint %s %s %d of its %d attempts, and %s %d of %d.", worst.URL, did, count(worst), worst.Attempts, best.URL, count(best), best.Attempts)
	return suspect{Finding{code, evidence, advice}, share(worst)}
}

func (d diagnosis) endpointDown() suspect {
	return d.failsMore("endpoint-down", "did not answer", "It died, hung or was cut off: see its log and its restarts. Its load was not moved to the others.",
		0, CauseConnection, CauseServerShuttingDown, CauseClientTimeout)
}

// refusingEndpoint leaves out causes, such as a conflict, that follow from what was sent.
func (d diagnosis) refusingEndpoint() suspect {
	return d.failsMore("endpoint-rejection", "refused", "Compare its flags and its other load with those of the rest; each replica has seats of its own.", harmShare,
		CauseAPF, CauseMaxInflight, CausePriorityQueue, CauseStorageInitializing, CauseStorageError, CauseUnavailable, CauseServerError, CauseServerTimeout,
		CauseStreamReset, CauseUnauthorized, CauseWebhookFailed)
}

// slowEndpoint compares medians, so that a few requests that hung as it died do not make it slow.
func (d diagnosis) slowEndpoint() suspect {
	worst, best, ok := d.standsOut(func(e Endpoint) float64 {
		if e.Latency.Server.Count < fewestSamples {
			return -1
		}
		return e.Latency.Server.P50Ms
	})
	slow, quick := worst.Latency.Server.P50Ms, best.Latency.Server.P50Ms
	// One that was given the large lists is not slow for that.
	if !ok || slow < max(quick+floorMs, 2*quick) || worst.answerSize() > max(seatBytes, 2*best.answerSize()) {
		return suspect{}
	}
	advice := "Check that replica's CPU, its other load, and its way to etcd and to you."
	if len(d.profile.Spec.Clients) > 1 {
		advice += " If the endpoints get different groups, swap them to be sure."
	}
	return suspect{Finding{
		"slow-endpoint", fmt.Sprintf("The endpoint %s took a median of %s to answer, and %s took %s.", worst.URL, figure.Millis(slow), best.URL, figure.Millis(quick)), advice,
	}, slow}
}

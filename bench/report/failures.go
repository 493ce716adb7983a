package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/cpload/kubectl-cpload/load/result"
)

func (p *page) rejections(all pooled) {
	ofRequests, ofWatches := all.totals.Rejections, result.MergeWatches(all.watches...).Rejections
	both := maps.Clone(ofRequests)
	for cause, n := range ofWatches {
		both[cause] += n
	}
	causes := largestFirst(both)
	if len(causes) == 0 {
		return
	}
	cols := append(names("cause"), figures("attempts", "share")...)
	if ofWatches.Total() > 0 {
		cols = append(cols, figures("watches")...)
	}
	var rows [][]cell
	var samples []string
	for _, cause := range causes {
		n := ofRequests[cause]
		row := []cell{{string(cause), caution}, {text: count(n)}, {text: share(n, all.totals.Attempts)}}
		if ofWatches.Total() > 0 {
			row = append(row, cell{text: count(ofWatches[cause])})
		}
		codes, sample := evidence(all.causes, cause)
		rows = append(rows, append(row, cell{text: codes}))
		// The end of a server's message tends to hold its reason.
		samples = append(samples, shorten(Text(sample), 2*pageWidth-30))
	}
	p.section("Rejections", "failed attempts, with those that a retry made good")
	p.notedGrid(append(cols, names("codes")...), rows, samples, indent+indent)
	if h := all.totals.Latency.Rejected; h.Count > 0 {
		p.note(plain, fmt.Sprintf("%s refused, after p50 %s, p99 %s, max %s; the percentiles above leave refusals out.",
			count(h.Count), millis(h.P50Ms), millis(h.P99Ms), millis(h.MaxMs)))
	}
}

// evidence returns the status codes seen for a cause, and one of its messages.
func evidence(details []result.CauseDetail, cause result.Cause) (codes, sample string) {
	counts := map[int]int64{}
	for _, detail := range details {
		if detail.Cause != cause {
			continue
		}
		for code, n := range detail.Codes {
			counts[code] += n
		}
		if sample == "" && len(detail.Samples) > 0 {
			sample = detail.Samples[0]
		}
	}
	var words []string
	for _, code := range largestFirst(counts) {
		if code == 0 {
			words = append(words, "no response")
		} else {
			words = append(words, strconv.Itoa(code))
		}
	}
	return join(", ", words...), sample
}

var unsentMeanings = map[string]string{
	"client-throttle": "ran out of time behind the client's own qps limit",
	"backlog":         "shed because too many requests were already waiting",
	"pool":            "found no object that was free to write",
	"late":            "ran out of time just before they could leave",
}

func (p *page) unsent(s result.Stats) {
	var rows [][]cell
	for _, reason := range largestFirst(s.UnsentBy) {
		n := s.UnsentBy[reason]
		rows = append(rows, []cell{{reason, caution}, {text: count(n)}, {text: share(n, s.Offered)}, {unsentMeanings[reason], faint}})
	}
	if len(rows) == 0 {
		return
	}
	p.section("Unsent", "requests that never reached the server")
	p.grid(slices.Concat(names("reason"), figures("requests", "share"), names("")), rows)
}

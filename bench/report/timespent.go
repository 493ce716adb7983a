package report

import (
	"slices"

	"github.com/cpload/kubectl-cpload/load/result"
)

// part is one of the things that a request waits for.
type part struct {
	name, meaning string
	// finding is what to conclude when this part is the largest.
	finding string
	result.Histogram
}

// weight is the part's mean. A mean is rounded to a microsecond, so one that
// reads zero may still hold some time.
func (p part) weight() float64 {
	if p.MeanMs == 0 && p.Count > 0 {
		return min(p.MaxMs/float64(p.Count), 0.0005)
	}
	return p.MeanMs
}

func (p *page) timeSpent(l result.Latency) {
	parts := []part{
		{"server", "the server and the network", "Most time went to the server and the network, not to the client.", l.Server},
		{"throttle", "the client's own qps limit", "Most time went to the client's own rate limit, not to the server: raise qps and burst.", l.Throttle},
		{"backoff", "pauses between retries", "Most time went to pauses before retrying: see the rejections.", l.Backoff},
		{"pool", "waiting for a free object", "Most time went to waiting for an object that was free to write: raise count or pool.", l.Pool},
		{"schedule", "cpload's own lateness", "Most time went to cpload's own lateness in sending, not to the server.", l.Schedule},
	}
	var sum float64
	largest := parts[0]
	for _, part := range parts {
		sum += part.weight()
		if part.weight() > largest.weight() {
			largest = part
		}
	}
	if l.Total.Count == 0 || sum == 0 {
		return
	}
	var rows [][]cell
	for i, part := range parts {
		// The first two answer the usual question even when they are zero.
		if i >= 2 && part.weight() == 0 {
			continue
		}
		fraction, t := part.weight()/sum, caution
		if i == 0 {
			t = title
		}
		rows = append(rows, []cell{
			{text: part.name}, {part.meaning, faint}, {text: mean(part.Histogram)}, {text: reading(part.Histogram, part.P99Ms)},
			{text: percent(fraction * 100)}, {bar(fraction, 30), t},
		})
	}
	p.section("Where the time went", "the means add up to "+mean(l.Total)+" a request")
	p.grid(slices.Concat(names("part", ""), figures("mean", "p99", "share"), names("")), rows)
	if largest.weight() > sum/2 {
		p.note(plain, largest.finding)
	} else {
		p.note(plain, "No one part took most of the time; the largest was "+largest.meaning+".")
	}
}

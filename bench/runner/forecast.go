package runner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Lists are a flood if more than either of these come at once, or in a second.
const (
	floodLists = 1000
	floodBytes = 256 << 20
)

// mostListRows keeps a plan short. The heaviest come first.
const mostListRows = 4

// together is how many lists come at once, or in a second.
func together(l load.Lists) float64 { return cmp.Or(l.PerSecond, float64(l.AtOnce)) }

func weight(l load.Lists) float64 { return together(l) * float64(l.Bytes) }

func heaviestFirst(lists []load.Lists) []load.Lists {
	return slices.SortedStableFunc(slices.Values(lists), func(a, b load.Lists) int { return cmp.Compare(weight(b), weight(a)) })
}

// flood says, if it is so, that the lists could take a server down.
func (p *Plan) flood() []string {
	var count, bytes float64
	lists := heaviestFirst(p.checked.Forecast.Lists)
	for _, l := range lists {
		count, bytes = count+float64(l.AtOnce), bytes+weight(l)
	}
	if count <= floodLists && bytes <= floodBytes {
		return nil
	}
	worst := lists[0]
	line := fmt.Sprintf("%s of %s come at once", figure.Counted(worst.AtOnce, "list"), sizeOf(worst))
	if worst.PerSecond > 0 {
		line = fmt.Sprintf("lists of %s come at %s", sizeOf(worst), figure.Rate(worst.PerSecond))
	}
	line += fmt.Sprintf(", from clients %q. With all others that is about %s within a second, which can run an API server out of memory",
		worst.Clients, figure.Size(bytes))
	spreadable := slices.ContainsFunc(p.checked.Profile.Spec.Clients, func(g profiles.Group) bool {
		return g.Name == worst.Clients && (g.Informers != nil || g.NodeAgent != nil)
	})
	if spreadable && worst.AtOnce > 0 {
		line += "; startRate spreads them out"
	}
	return []string{line}
}

func sizeOf(l load.Lists) string {
	switch {
	case l.Unsure && l.Bytes < 100:
		return "unknown size"
	case l.Unsure:
		return "perhaps " + figure.Size(l.Bytes)
	}
	return "about " + figure.Size(l.Bytes)
}

func describeLists(l load.Lists) string {
	pace := figure.Count(l.AtOnce) + " at once"
	if l.PerSecond > 0 {
		pace = figure.Rate(l.PerSecond)
	}
	line := fmt.Sprintf("clients %q: %s, %s, each of %s", l.Clients, l.Resource, pace, sizeOf(l))
	if l.Count > 0 && !l.Unsure {
		line += fmt.Sprintf("; %s in all, and %s", figure.Count(l.Count), figure.Size(l.Count*l.Bytes))
	}
	return line
}

// describeForecast adds what the server will send, and what this process needs to take it.
func (p *Plan) describeForecast(row func(label string, values ...string)) {
	f := p.checked.Forecast
	lists := fold.Map(heaviestFirst(f.Lists), describeLists)
	if more := len(lists) - mostListRows; more > 1 {
		lists = append(lists[:mostListRows], fmt.Sprintf("and %d lighter kinds of list", more))
	}
	row("Lists", lists...)
	events := fmt.Sprintf("%s over all watches, or %s/s", figure.Rate(f.EventsPerSecond), figure.Size(f.EventBytesPerSecond))
	switch {
	case f.MoreEvents && f.EventsPerSecond == 0:
		row("Events", "as many as the server can take writes")
	case f.MoreEvents:
		row("Events", "at least "+events)
	case f.EventsPerSecond > 0:
		row("Events", "about "+events)
	}
	if f.MemoryBytes >= noticeableMemory {
		row("Memory", "about "+figure.Size(f.MemoryBytes)+" to send this load from one process")
	}
}

// noticeableMemory is well above what the smallest run takes.
const noticeableMemory = 128 << 20

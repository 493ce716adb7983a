package load

import (
	"fmt"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/profiles"
)

// spareDescriptors covers the standard streams, set-up, scrapes, credential plugins and the result's file.
const spareDescriptors = 32

// CheckDescriptors says whether this process may open as many connections as its part
// of the plan is sure to need. [Session.Run] checks the same before it makes anything.
func (p *Plan) CheckDescriptors() error { return p.checkDescriptors(partOf(p.options.Shard)) }

func (p *Plan) checkDescriptors(own part) error {
	connections := 0
	for _, g := range p.profile.Spec.Clients {
		connections += leastConnections(g, own.ofGroup(g), p.profile.PeakScale())
	}
	needed, ends := connections+spareDescriptors, ""
	if p.options.SharedProcess {
		needed, ends = needed+connections, "both ends of "
	}
	if limit := descriptorLimit(); uint64(needed) > limit {
		return fmt.Errorf("this run needs at least %d file descriptors, for %s%d connections, and the limit is %d; "+
			"raise it with `ulimit -n %d`, or use fewer clients", needed, ends, connections, limit, 2*needed)
	}
	return nil
}

// leastConnections takes an open loop to have one request in flight for each client: how many more depends on the server.
func leastConnections(g profiles.Group, own part, peakScale float64) int {
	if !own.has() {
		return 0
	}
	clients, watches := own.share(g.Count), 0
	for _, watch := range g.Watches {
		watches += g.Count * watch.Count
	}
	for _, b := range actor.Of(g) {
		watches += b.Watches
	}
	streams := watches * clients / g.Count
	if g.Rate > 0 {
		streams += clients
	} else if slots := slotsAt(g, peakScale); own.among(slots).has() {
		streams += own.among(slots).share(slots)
	}
	if !g.HTTP2 {
		return max(streams, clients)
	}
	each := (streams/clients + usualStreams - 1) / usualStreams
	return clients * max(each, 1)
}

// share is how many of the numbers below n the part owns.
func (p part) share(n int) int { return (n - p.index + p.count - 1) / p.count }

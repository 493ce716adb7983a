package plan

import (
	"fmt"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/profiles"
)

// spareDescriptors covers the standard streams, set-up, scrapes, credential plugins and the result's file.
const spareDescriptors = 32

// CheckDescriptors says whether this process may open as many connections as its part is sure to need.
func (p *Plan) CheckDescriptors(own shard.Part) error {
	connections := 0
	for _, g := range p.Profile.Spec.Clients {
		connections += leastConnections(g, own.OfGroup(g), p.Stages.Only(g.Stages).Peak())
	}
	needed, ends := connections+spareDescriptors, ""
	if p.SharedProcess {
		needed, ends = needed+connections, "both ends of "
	}
	if limit := descriptorLimit(); uint64(needed) > limit {
		return fmt.Errorf("this run needs at least %d file descriptors, for %s%d connections, and the limit is %d; "+
			"raise it with `ulimit -n %d`, or use fewer clients", needed, ends, connections, limit, 2*needed)
	}
	return nil
}

// leastConnections takes an open loop to have one request in flight for each client: how many more depends on the server.
func leastConnections(g profiles.Group, own shard.Part, peakScale float64) int {
	if own.Empty() {
		return 0
	}
	clients, watches := own.Share(g.Count), watchesOf(g)
	for _, b := range actor.Of(g) {
		watches += b.Watches
	}
	streams := watches * clients / g.Count
	if g.Rate > 0 {
		streams += clients
	} else {
		slots := schedule.Slots(g, peakScale)
		streams += own.Among(slots).Share(slots)
	}
	if !g.HTTP2 {
		return max(streams, clients)
	}
	each := (streams/clients + client.UsualStreams - 1) / client.UsualStreams
	return clients * max(each, 1)
}

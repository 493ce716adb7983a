package load

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"
)

// heartbeatInterval is well inside liveWindow, so that a late beat does no harm.
const heartbeatInterval = 15 * time.Second

// heartbeat shows that a run is alive by replacing a marker object now and
// then. That needs no right beyond those that the run has, and the marker's age
// is on the server's clock.
type heartbeat struct {
	place  place
	cancel context.CancelFunc
	beats  sync.WaitGroup
	// tried is whether there may be a marker; read it only after stop.
	tried bool
}

// startHeartbeat returns nil if the run makes nothing that could be taken for a leftover.
func (s *Session) startHeartbeat() *heartbeat {
	at := slices.IndexFunc(s.sets, func(set *objectSet) bool { return !set.Existing })
	if at < 0 {
		return nil
	}
	set := s.sets[at]
	h := &heartbeat{place: place{set.resource, set.namespaces[0]}}
	marker := func(name string) []byte {
		m, _ := set.blueprint.make(name, h.place.namespace, s.id, -1, 0) // newBlueprint has tried it
		delete(m.meta.Labels, setLabel)
		return m.json()
	}
	if s.plan.leases && h.place.namespace != "" {
		h.place.resource = leaseResource
		marker = func(name string) []byte { return s.bare(leaseResource, name) }
	}

	var ctx context.Context
	ctx, h.cancel = context.WithCancel(context.Background())
	h.beats.Go(func() {
		wire, cancel := withGrace(ctx)
		defer cancel()
		collection, previous := h.place.resource.collection(h.place.namespace), ""
		for n := 0; sleep(ctx, heartbeatInterval); n++ {
			h.tried = true
			name := s.name("alive-" + strconv.Itoa(n))
			if _, err := s.admin.create(wire, collection, name, marker(name)); err != nil {
				continue
			}
			if previous != "" {
				_ = s.admin.delete(wire, collection+"/"+previous, "") // clean-up takes what is left
			}
			previous = name
		}
	})
	return h
}

// stop returns where a marker may be left.
func (h *heartbeat) stop() []place {
	if h == nil {
		return nil
	}
	h.cancel()
	h.beats.Wait()
	if !h.tried {
		return nil
	}
	return []place{h.place}
}

package plan

import (
	"context"
	"math"
	"sync"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Forecast is what a load will make the server send. Its bytes are before compression.
type Forecast struct {
	Lists []Lists
	// EventsPerSecond and EventBytesPerSecond are over all watches, at the peak. Those of existing objects come
	// from a short look. MoreEvents says that writes whose pace only the server limits will add to them.
	EventsPerSecond, EventBytesPerSecond float64
	MoreEvents                           bool
	// MemoryBytes is the generator's own, if one process sends all the load.
	MemoryBytes int64
}

// Lists are those that a group sends to one set, from its informers or from one entry in its mix.
type Lists struct {
	Clients, Resource string
	// Bytes is the size of each, and Unsure says that it may be far from the truth.
	Bytes  int64
	Unsure bool
	// Count is how many there are in the whole run, or 0 if the server's speed decides.
	Count int64
	// They come PerSecond at the peak, or else AtOnce.
	PerSecond float64
	AtOnce    int
}

// What the generator takes in memory, garbage included, as measured against kube-apiserver.
const (
	baseMemory   = 60 << 20
	clientMemory = 30 << 10
	watchMemory  = 20 << 10
	// A client with informers takes reflectorMemory for each, and clientGoMemory once.
	reflectorMemory, clientGoMemory = 80 << 10, 50 << 10
	// decodedFactor is what an object takes once it is decoded, as a multiple of its bytes in a list.
	decodedFactor = 5
	// heldList is the most of a list's body that is held until all of it has come.
	heldList = 4 << 20
	// gzip shrinks fields by about compression, and leaves payloadLeft of a random payload.
	compression, payloadLeft = 12, 0.63
)

type forecaster struct {
	scales
	// watchers is, for each set, how many watches get the event of an average write, and watchedBytes the sum of its sizes for them.
	watchers, watchedBytes map[*objects.Spec]float64
	memory                 float64
}

func (p *Plan) forecast(ctx context.Context, c *kube.Client) error {
	if p.Hosted() { // its host has
		return nil
	}
	f := forecaster{
		scales:   scales{Plan: p, client: c, extents: map[view]extent{}, stored: map[*objects.Spec][]byte{}},
		watchers: map[*objects.Spec]float64{}, watchedBytes: map[*objects.Spec]float64{}, memory: baseMemory,
	}
	for _, g := range p.Profile.Spec.Clients {
		f.memory += float64(g.Count*clientMemory + watchesOf(g)*watchMemory)
		for _, r := range g.Requests {
			if r.Verb == profiles.List && r.Expect == "" {
				f.addRequests(ctx, g, r)
			}
		}
		for _, w := range g.Watches {
			f.addWatches(p.Set(w.Objects), g.Count*w.Count, f.extentOf(ctx, g, w.Objects, w.Selection))
		}
		for _, b := range actor.Of(g) {
			if len(b.Caches) > 0 {
				f.memory += float64(g.Count * clientGoMemory)
			}
			for _, caches := range b.Caches {
				f.addCaches(ctx, g, caches)
			}
		}
	}
	f.addEvents(ctx)
	for _, set := range p.generated() {
		if set.Verbs[profiles.Update] { // each object is kept, to be sent back
			f.memory += 2 * float64(set.Count) * float64(len(set.Sample()))
		}
	}
	p.Forecast.MemoryBytes = int64(f.memory)
	return ctx.Err()
}

func (f *forecaster) extentOf(ctx context.Context, g profiles.Group, name string, selection profiles.Selection) extent {
	set := f.Set(name)
	return f.weigh(ctx, view{set, selection, set.Protobuf(g)})
}

func (f *forecaster) addWatches(set *objects.Spec, count int, e extent) {
	f.watchers[set] += float64(count) * e.share
	f.watchedBytes[set] += float64(count) * e.share * e.each
}

// peakRate is an open loop's requests a second, as far as its clients' limit lets them through.
func peakRate(g profiles.Group, scale float64) float64 {
	if g.QPS < 0 {
		return float64(g.Rate) * scale
	}
	return min(float64(g.Rate)*scale, float64(g.Count)*float64(g.QPS))
}

func (f *forecaster) addRequests(ctx context.Context, g profiles.Group, r profiles.Request) {
	e, stages := f.extentOf(ctx, g, r.Objects, r.Selection), f.Stages.Only(g.Stages)
	if r.Pages > 0 && r.Read != profiles.Cached { // a cache ignores the limit
		e.objects = min(e.objects, float64(r.Limit)*float64(r.Pages))
	}
	var weights float64
	for _, other := range g.Requests {
		weights += other.Weight
	}
	share := r.Weight / weights
	lists := Lists{
		Clients: g.Name, Resource: f.Set(r.Objects).Type.String(), Bytes: int64(e.bytes()), Unsure: e.unsure,
		PerSecond: share * peakRate(g, stages.Peak()), AtOnce: int(math.Ceil(share * float64(g.Concurrency) * stages.Peak())),
	}
	if g.Rate > 0 || g.Total > 0 {
		lists.Count = int64(math.Ceil(share * f.mostRequests(g, f.Stages.Duration())))
	}
	f.Forecast.Lists = append(f.Forecast.Lists, lists)
}

func (f *forecaster) addCaches(ctx context.Context, g profiles.Group, c actor.Caches) {
	set := f.Set(c.Objects)
	e := f.extentOf(ctx, g, c.Objects, c.Selection)
	if c.Only > 0 && e.objects > float64(c.Only) {
		e.objects, e.share = float64(c.Only), float64(c.Only)/e.objects
	}
	count := g.Count * c.PerClient
	f.addWatches(set, count, e)
	lists := Lists{Clients: g.Name, Resource: set.Type.String(), Bytes: int64(e.bytes()), Unsure: e.unsure, Count: int64(count * (1 + c.Restarts))}
	underWay := float64(count)
	if c.StartRate > 0 && float64(c.StartRate) < float64(g.Count) {
		lists.PerSecond = float64(c.StartRate) * float64(c.PerClient)
		lists.Count = min(lists.Count, int64(math.Ceil(lists.PerSecond*f.Stages.Duration().Seconds())))
		underWay = lists.PerSecond
	} else {
		lists.AtOnce = count
	}
	f.Forecast.Lists = append(f.Forecast.Lists, lists)
	decoded := float64(c.Decoded)
	if c.Scope == profiles.NamespaceScope { // one for each namespace
		decoded = min(decoded*float64(set.Spread), float64(count))
	}
	held := e.bytes()
	if g.Gzip {
		held = held/compression + e.objects*float64(set.Size)*payloadLeft
	}
	f.memory += float64(count)*reflectorMemory + decoded*decodedFactor*e.bytes() + underWay*min(held, heldList)
}

func (f *forecaster) addEvents(ctx context.Context) {
	var looks sync.WaitGroup
	writes := make([]float64, len(f.Sets))
	for i, set := range f.Sets {
		switch {
		case f.watchers[set] == 0:
		case set.Existing && f.onCluster():
			looks.Go(func() {
				writes[i] = float64(f.client.Changes(ctx, set.Type.In(set.Namespace), lookTime)) / lookTime.Seconds()
			})
		case !set.Existing:
			writes[i] = f.writeRate(set)
		}
	}
	looks.Wait()
	for i, set := range f.Sets {
		f.Forecast.EventsPerSecond += writes[i] * f.watchers[set]
		f.Forecast.EventBytesPerSecond += writes[i] * f.watchedBytes[set]
	}
}

// writeRate is the writes a second to a generated set at their peak, as far as a clock paces them.
func (f *forecaster) writeRate(set *objects.Spec) float64 {
	peak := func(of weigh) float64 {
		return f.Profile.Peak(func(g profiles.Group, scale float64) float64 {
			share := shareOf(g, set.Name, successful(of))
			f.Forecast.MoreEvents = f.Forecast.MoreEvents || share > 0 && g.Concurrency > 0
			return share * peakRate(g, scale)
		})
	}
	// Upkeep deletes what is created, and creates what is deleted.
	rate := peak(changes) + 2*max(peak(creates), peak(deletes))
	for _, g := range f.Profile.Spec.Clients {
		for _, b := range actor.Of(g) {
			for _, u := range b.Uses {
				switch {
				case u.Objects != set.Name:
				case math.IsInf(u.WriteRate, 1):
					f.Forecast.MoreEvents = true
				default:
					rate += u.WriteRate
				}
			}
		}
	}
	return rate
}

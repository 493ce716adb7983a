package result

import (
	"maps"
	"math"
	"slices"
)

// This file holds the server's figures against the run's own, so that none rests on a process that did not get the load.

// leastCounted is the share of the run's successes that a process must have counted to pass for the one that served them.
const leastCounted = 0.8

// fitServer drops the figures of a process that the load passed by, and prices the requests of one that served it.
func (r *Run) fitServer() {
	if r.Shard != nil {
		return
	}
	var counted, served int64
	for i, server := range r.Server {
		if len(server.RequestsByResource) == 0 && server.Requests != nil { // it does not tell resources apart
			counted += *server.Requests
		}
		maps.DeleteFunc(server.RequestsByResource, func(resource string, _ int64) bool {
			return !slices.ContainsFunc(r.Series, func(s Series) bool { return s.Resource == resource })
		})
		if server.Endpoint == "" && server.Requests != nil {
			for _, n := range server.RequestsByResource {
				counted += n
			}
			served += r.servedWithin(server)
		}
		r.priceRequests(&r.Server[i])
	}
	if served >= fewestSamples && float64(counted) < leastCounted*float64(served) {
		r.Server = []ServerStage{}
		r.Warn("server-elsewhere", "the process that answered /metrics counted %d requests for the run's resources, and the run had at least %d answered, "+
			"so other replicas served the load and there are no server figures; behind a load balancer, name the replicas with --endpoint", counted, served)
	}
}

// servedWithin returns the fewest successes that the server must have counted between a stage's first and last scrapes.
func (r *Run) servedWithin(server ServerStage) (served int64) {
	if len(server.Samples) < 2 {
		return 0
	}
	first, last := server.Samples[0], server.Samples[len(server.Samples)-1]
	from, to := first.AtSeconds, last.AtSeconds-last.ScrapeMs/1000
	if len(r.Stages) > 0 && r.Stages[len(r.Stages)-1].Name == server.Stage { // its last scrape follows the drain
		to = math.Inf(1)
	}
	for _, in := range r.Timeline {
		if in.StartSeconds >= from && in.StartSeconds+in.Seconds <= to {
			served += in.Succeeded
		}
	}
	// Any of those may have been for a path or an aggregated API, which the server need not count.
	for _, s := range r.Series {
		if _, counts := server.RequestsByResource[s.Resource]; !counts && !s.BuiltIn {
			served -= s.Succeeded
		}
	}
	return max(served, 0)
}

func (r *Run) priceRequests(server *ServerStage) {
	var served int64
	for _, s := range r.Series {
		if s.Stage == server.Stage {
			served += s.Succeeded
		}
	}
	// A replica's count of requests has other users' in it, so it cannot stand for that replica's share of ours.
	if i := slices.IndexFunc(r.Endpoints, func(e Endpoint) bool { return e.URL == server.Endpoint }); i >= 0 {
		served = int64(math.Round(float64(served) * shareOf(r.Endpoints[i].Succeeded, r.Totals.Succeeded)))
	}
	if server.CPUSeconds == nil || server.Requests == nil || float64(*server.Requests) < float64(served)/2 {
		return
	}
	// Some of a stage's requests may have been served in the next.
	if served = min(served, *server.Requests); served > 0 {
		server.CPUSecondsPerRequest = new(*server.CPUSeconds / float64(served))
	}
}

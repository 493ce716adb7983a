package observe

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/traffic"
	"github.com/cpload/kubectl-cpload/profiles"
)

const mostAsks, mostSeats = 5, 10

// seatsBySize gives each resource's lists a seat for each 100 kB of a mean answer, as flow control does from 1.34. Its own estimate
// can be one seat for a list of megabytes, and on a server that is short of CPU, small requests that merely wait would outweigh that.
func seatsBySize(requests []bench.RequestUsage) map[string]float64 {
	const bytesPerSeat = 100_000
	seats := map[string]float64{}
	for _, r := range requests {
		if r.Verb == string(profiles.List) && r.BytesPerSecond != nil {
			seats[r.Resource] = min(*r.BytesPerSecond/r.PerSecond/bytesPerSeat, mostSeats)
		}
	}
	return seats
}

// loggedSeatSeconds estimates what a log does not say. Flow control gives a list a seat for each hundred objects, up to ten,
// and a hundred objects take about 10 ms. Anything else has one.
func loggedSeatSeconds(r *traffic.Row) float64 {
	const secondsPerSeat = 0.01
	running := r.Seconds - r.QueuedSeconds
	switch {
	case isLongRunning(r.Form) || r.Code == http.StatusTooManyRequests || r.Count == 0:
		return 0
	case r.Verb != profiles.List || r.Selectivity == traffic.Single:
		return running
	}
	seats := min(running/float64(r.Count)/secondsPerSeat, mostSeats)
	if r.Limit > 0 && r.Read != profiles.Cached { // the cache ignores a limit
		seats = min(seats, float64(r.Limit)/100)
	}
	return running * max(seats, 1)
}

// callersOf ranks the users of a table of samples, or of a log, by the seats that they held.
func callersOf(t *traffic.Table, seconds float64, requests []bench.RequestUsage, logged bool) []bench.Caller {
	listSeats := seatsBySize(requests)
	seatsOf := func(r *traffic.Row) float64 {
		switch {
		case logged:
			return loggedSeatSeconds(r) / seconds
		case r.Verb == profiles.List && r.Selectivity != traffic.Single:
			return max(r.SeatSeconds, (r.Seconds-r.QueuedSeconds)*listSeats[r.Resource]) / seconds
		}
		return r.SeatSeconds / seconds
	}
	rows := slices.DeleteFunc(t.Rows(), func(r *traffic.Row) bool { return r.Count == 0 && r.Seconds == 0 })
	var all float64
	seats, bytes := map[[2]string]float64{}, map[[2]string]float64{}
	for _, r := range rows {
		all += seatsOf(r)
		seats[kindOfRequest(string(r.Verb), r.Target())] += seatsOf(r)
	}
	for _, r := range requests {
		if r.BytesPerSecond != nil {
			bytes[kindOfRequest(r.Verb, r.Resource)] += *r.BytesPerSecond
		}
	}
	callers := []bench.Caller{}
	for _, own := range fold.By(rows, func(r *traffic.Row) string { return r.User }) {
		c := bench.Caller{User: own[0].User}
		var count, received float64
		agents, asks := map[string]float64{}, map[bench.Ask]float64{}
		for _, r := range own {
			held, kind := seatsOf(r), kindOfRequest(string(r.Verb), r.Target())
			c.Seats, c.Queued, count = c.Seats+held, c.Queued+r.QueuedSeconds/seconds, count+float64(r.Count)
			agents[r.Agent] += held
			asks[bench.Ask{Verb: string(r.Verb), Resource: r.Target(), AllNamespaces: r.AllNamespaces && r.Selectivity != traffic.Single}] += held
			if held > 0 {
				c.Running, received = c.Running+(r.Seconds-r.QueuedSeconds)/seconds, received+bytes[kind]*held/seats[kind]
			}
		}
		c.Asks = costliestAsks(asks)
		if all > 0 {
			c.SeatShare = min(c.Seats/all, 1)
		}
		if received > 0 {
			c.BytesPerSecond = &received
		}
		delete(agents, "")
		if logged {
			c.PerSecond, c.Agents = new(count/seconds), largestFirst(agents)
		}
		callers = append(callers, c)
	}
	slices.SortFunc(callers, func(a, b bench.Caller) int {
		return cmp.Or(cmp.Compare(b.Seats, a.Seats), cmp.Compare(b.Queued, a.Queued), cmp.Compare(a.User, b.User))
	})
	return callers
}

func costliestAsks(seats map[bench.Ask]float64) (asks []bench.Ask) {
	for ask, held := range seats {
		ask.Seats = held
		asks = append(asks, ask)
	}
	slices.SortFunc(asks, func(a, b bench.Ask) int {
		return cmp.Or(cmp.Compare(b.Seats, a.Seats), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb))
	})
	return asks[:min(len(asks), mostAsks)]
}

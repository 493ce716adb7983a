package observe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/internal/traffic"
)

const (
	dumpPath = "/debug/api_priority_and_fairness/dump_requests"
	exempt   = "exempt"
	// A sample costs the server a millisecond or two and takes flow control's lock, for longer the more requests there are.
	meanGap, gapPerRequest = 100 * time.Millisecond, 500 * time.Microsecond
	// lateSample is how long after the window a sample that is under way may still come.
	lateSample   = 2 * time.Second
	maxSightings = 50_000
)

// sighting is what is kept of a request that was queued or running.
type sighting struct {
	user, level, schema string
	traffic.Form
}

// held adds up, over the samples, the requests that were seen and the seats of those that ran.
type held struct{ running, queued, seats float64 }

// sampler looks at one replica's flow control.
type sampler struct {
	client *kube.Client
	seen   map[sighting]held
	taken  int
	// failure is the last reason why a sample could not be taken.
	failure error
}

// sampleUntil draws its gaps at random, so that it never keeps step with a caller's timer.
func (s *sampler) sampleUntil(ctx context.Context, end time.Time) {
	ctx, cancel := context.WithDeadline(ctx, end.Add(lateSample))
	defer cancel()
	for gap := meanGap; ; {
		sent := time.Now()
		answer := s.client.Request(http.MethodGet, dumpPath).Param("includeRequestDetails", "1").Do(ctx)
		body, _ := answer.Raw() // Error has more of the server's own words
		err, requests := credentials.HideIn(answer.Error()), 0
		if err == nil {
			requests, err = s.add(string(body))
		}
		wait := rand.N(2*gap) + time.Duration(requests)*gapPerRequest
		switch {
		case err == nil:
			gap = max(gap/2, meanGap)
		case ctx.Err() != nil && s.taken > 0:
			return
		case !kube.IsTransient(err):
			s.failure = err
			return
		default:
			asked, _ := apierrors.SuggestsClientDelay(err)
			s.failure, gap = err, min(4*gap, time.Minute)
			wait = time.Since(sent) + max(gap, time.Duration(asked)*time.Second)
		}
		if next := sent.Add(wait); next.After(end) || time.Now().After(end) || !pause.Until(ctx, next) {
			return
		}
	}
}

var heading = regexp.MustCompile(`\w+`)

// add reads one dump, and returns how many requests it held. A cell may hold commas, so it is found by its heading's place.
func (s *sampler) add(dump string) (requests int, err error) {
	head, rest, _ := strings.Cut(dump, "\n")
	headings, columns := heading.FindAllStringIndex(head, -1), map[string][2]int{}
	for i, at := range headings {
		end := math.MaxInt
		if i+1 < len(headings) {
			end = headings[i+1][0]
		}
		columns[head[at[0]:at[1]]] = [2]int{at[0], end}
	}
	if _, has := columns["UserName"]; !has {
		return 0, errors.New("the answer is not a list of requests")
	}
	s.taken++
	for line := range strings.Lines(rest) {
		requests++
		letters := []rune(line)
		cell := func(name string) string {
			at := columns[name]
			return strings.TrimSuffix(strings.TrimSpace(string(letters[min(at[0], len(letters)):min(at[1], len(letters))])), ",")
		}
		place, badPlace := strconv.Atoi(cell("RequestIndexInQueue"))
		seats, badSeats := strconv.ParseUint(cell("InitialSeats"), 10, 16)
		finalSeats, _ := strconv.ParseUint(cell("FinalSeats"), 10, 16) // a write's, for its watchers
		call := traffic.Call{
			Verb: cell("Verb"), Resource: cell("Resource"), Subresource: cell("SubResource"), Namespace: cell("Namespace"), Name: cell("Name"),
			URI: cell("APIPath"),
		}
		if badPlace != nil || badSeats != nil || call.Verb == "" || call.URI == dumpPath || call.URI == "/metrics" {
			continue
		}
		if group, _, has := strings.Cut(cell("APIVersion"), "/"); has {
			call.Group = group
		}
		key := sighting{user: traffic.Caller(cell("UserName")), level: traffic.Clip(cell("PriorityLevelName"), 256), schema: traffic.Clip(cell("FlowSchemaName"), 256)}
		key.Form, _ = traffic.Classify(call)
		h, known := s.seen[key]
		if place >= 0 {
			h.queued++
		} else {
			h.running, h.seats = h.running+1, h.seats+float64(max(seats, finalSeats))
		}
		if known || len(s.seen) < maxSightings {
			s.seen[key] = h
		}
	}
	return requests, nil
}

// sampled is the table of what the samples saw: each stands for an equal part of the window.
func (w *window) sampled() *traffic.Table {
	t := traffic.NewTable()
	for _, s := range w.samples {
		for key, h := range s.seen {
			each := w.seconds / float64(s.taken)
			t.Add(traffic.Key{Who: traffic.Who{User: key.user}, Form: key.Form},
				traffic.Cost{Seconds: (h.running + h.queued) * each, QueuedSeconds: h.queued * each, SeatSeconds: h.seats * each})
		}
	}
	return t
}

// placeCallers adds the level in which each caller held the most seats, and the FlowSchemas that its requests matched.
func (w *window) placeCallers(callers []bench.Caller) {
	levels, schemas := map[string]map[string]float64{}, map[string]map[string]float64{}
	for _, s := range w.samples {
		for key, h := range s.seen {
			if levels[key.user] == nil {
				levels[key.user], schemas[key.user] = map[string]float64{}, map[string]float64{}
			}
			levels[key.user][key.level] += h.seats + h.queued
			schemas[key.user][key.schema] += h.seats + h.queued
		}
	}
	for i, c := range callers {
		if in := largestFirst(levels[c.User]); len(in) > 0 {
			callers[i].PriorityLevel, callers[i].FlowSchemas = in[0], largestFirst(schemas[c.User])
		}
	}
}

func largestFirst(weights map[string]float64) []string {
	return slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Or(cmp.Compare(weights[b], weights[a]), cmp.Compare(a, b)) })
}

package observe

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/result"
)

// dump lays requests out as the server does. Each is a user, a place in the queue, seats, a verb and a name.
func dump(requests ...[5]string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 8, 0, 1, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll("PriorityLevelName FlowSchemaName RequestIndexInQueue InitialSeats FinalSeats "+
		"UserName Verb APIPath Namespace Name APIVersion Resource SubResource", " ", ",\t"))
	for _, r := range requests {
		fmt.Fprintln(w, strings.Join([]string{"low", "all", r[1], r[2], "0", r[0], r[3], "/apis/apps/v1/deployments", "", r[4], "apps/v1", "deployments", ""}, ",\t"))
	}
	_ = w.Flush() // a Builder takes everything
	return text.String()
}

func TestCallersAreRankedBySeatsAndNotByTime(t *testing.T) {
	s := &sampler{seen: map[sighting]held{}}
	waits, runs := [5]string{"victim", "0", "1", "get", "a"}, [5]string{"victim", "-1", "1", "get", "a"}
	for _, text := range []string{dump([5]string{"Doé, J", "-1", "9", "list", ""}, runs, runs, waits), dump(runs, waits, waits)} {
		_, err := s.add(text)
		check.Must(t, err)
	}
	w := &window{seconds: 10, samples: []*sampler{s}}
	u := newUsage(time.Now(), 10)
	u.Callers, u.PriorityLevels = callersOf(w.sampled(), 10, nil, false), []bench.LevelUsage{{Name: "low", Rejected: 1}}
	w.placeCallers(u.Callers)
	check.Equal(t, "first", u.Callers[0].User, "Doé, J")
	check.Equal(t, "what it asks", u.Callers[0].Asks[0], bench.Ask{Verb: "list", Resource: "deployments.apps", AllNamespaces: true, Seats: 4.5})
	check.Near(t, "its share", u.Callers[0].SeatShare, 0.75)
	check.Near(t, "the victim's queue", u.Callers[1].Queued, 1.5)
	check.Equal(t, "findings", fmt.Sprint(fold.Map(diagnose(u), func(f result.Finding) string { return f.Code })), "[noisy-neighbor heavy-lists crowded-level]")
	large := []bench.RequestUsage{{Verb: "list", Resource: "deployments.apps", PerSecond: 2, BytesPerSecond: new(8e6)}}
	check.Near(t, "a list that flow control underrates", callersOf(w.sampled(), 10, large, false)[0].Seats, 5)
	if _, err := s.add("<html>"); err == nil {
		t.Error("a login page was taken for a sample")
	}
}

func TestReplicasAddUpTheirRatesButNotTheirObjects(t *testing.T) {
	page := func(second int64, n int) *reading {
		const list = `{group="",resource="pods",scope="cluster",verb="LIST"`
		r, err := parsePage(strings.NewReader(fmt.Sprintf("%s%s,code=\"200\"} %d\n%s%s} %d\n%s{resource=\"pods\"} 40\n%s{resource=\"pods\"} 8000\n",
			metricRequests, list, n, metricSeconds, list, n/10, metricObjects, metricSize)), time.Unix(second, 0))
		check.Must(t, err)
		return r
	}
	both := page(10, 150).since(page(0, 50))
	both.add(page(20, 400).since(page(0, 0)))
	got := requestsOf(both.table(), both.seconds, false)[0]
	check.Near(t, "rate", got.PerSecond, 30)
	check.Near(t, "mean", *got.MeanMs, 100)
	pods := resourcesOf(stockOf(both, resourceNamer(nil)), nil, nil, 10)[0]
	check.Equal(t, "objects and bytes", [2]int64{*pods.Objects, *pods.Bytes}, [2]int64{40, 8000})
}

func TestARefusedSamplerWaitsAsLongAsItIsAsked(t *testing.T) {
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.Header().Set("Retry-After", "30")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	}))
	defer server.Close()
	client, err := kube.New(&rest.Config{Host: server.URL}, "test")
	check.Must(t, err)
	defer client.Close()
	s := &sampler{client: client}
	s.sampleUntil(t.Context(), time.Now().Add(20*time.Second))
	if asked.Load() != 1 || s.failure == nil {
		t.Errorf("%d requests, and the failure %v", asked.Load(), s.failure)
	}
}

func TestTheControlPlaneIsNeverConfined(t *testing.T) {
	for _, user := range []string{
		"", "*", "system:apiserver", "system:kube-scheduler", "system:node:a", "system:node:*", "a\nb",
		"system:serviceaccount:kube-system:job-controller", "system:serviceaccount:a",
	} {
		if !errors.Is(CheckConfinable(user), ErrNotConfined) {
			t.Errorf("%q may be confined", user)
		}
	}
	check.Must(t, CheckConfinable("system:serviceaccount:ci:runner"))
	if _, err := (flowSettings{replicas: 1}).confine(bench.Caller{User: "root", PriorityLevel: exempt}); !errors.Is(err, ErrNotConfined) {
		t.Errorf("an exempt caller: %v", err)
	}
	c, err := flowSettings{replicas: 1, cpus: 16}.confine(bench.Caller{User: "ann", PriorityLevel: "low", Running: 100})
	check.Must(t, err)
	check.Equal(t, "shares for half of 16 CPUs", c.Shares, 3)
	check.Equal(t, "the level of its leases", c.LeaseLevel, "low")
}

func FuzzDumpedRequests(f *testing.F) {
	f.Add(dump([5]string{"Doé, J", "-1", "9", "list", ""}, [5]string{"victim", "0", "1", "get", "a"}))
	f.Fuzz(func(t *testing.T, text string) {
		s := &sampler{seen: map[sighting]held{}}
		if n, _ := s.add(text); n > strings.Count(text, "\n") || len(s.seen) > strings.Count(text, "\n") {
			t.Errorf("%d requests and %d callers, which is more than there are lines", n, len(s.seen))
		}
	})
}

// Whatever a server says of itself, top has a document to save, and no rate in it is below zero.
func FuzzMetricsPages(f *testing.F) {
	const list = `{group="",resource="pods",scope="cluster",verb="LIST",code="200"} `
	f.Add(metricRequests+list+"5\n", metricRequests+list+"9\n"+metricBytes+list+"900\n"+metricObjects+"{resource=\"pods\"} 40\n"+
		metricOpen+"{resource=\"pods\",verb=\"WATCH\"} 2\n"+metricDispatched+"{priority_level=\"low\"} 3\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		before, badFirst := parsePage(strings.NewReader(first), time.Unix(0, 0))
		after, badSecond := parsePage(strings.NewReader(second), time.Unix(10, 0))
		if badFirst != nil || badSecond != nil {
			return
		}
		change, u := after.since(before), newUsage(time.Now(), 10)
		u.Requests, u.PriorityLevels = requestsOf(change.table(), 10, true), change.levels()
		u.Resources = resourcesOf(stockOf(change, resourceNamer(nil)), watchersOf(change.table()), nil, 10)
		u.Findings = diagnose(u)
		_, err := json.Marshal(u)
		check.Must(t, err)
		if slices.ContainsFunc(u.Requests, func(r bench.RequestUsage) bool { return r.PerSecond < 0 }) {
			t.Errorf("the requests are %+v", u.Requests)
		}
	})
}

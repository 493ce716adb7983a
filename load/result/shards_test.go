package result

import (
	"testing"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/profiles"
)

func TestAMergedRunKeepsItsHostsEvents(t *testing.T) {
	host, shard := New(), New()
	host.Events, shard.Events = []Event{{AtSeconds: 1, Kind: "fault"}}, []Event{{AtSeconds: 2, Kind: "new-leader"}}
	events := Merge(new(profiles.Profile), host, []Part{{Run: shard}}).Events
	if len(events) != 2 || events[0].Kind != "fault" {
		t.Errorf("got %v", events)
	}
}

func TestAMergedRunHasItsSeriesInTheProfilesOrder(t *testing.T) {
	profile := &profiles.Profile{Spec: profiles.Spec{Clients: []profiles.Group{{Name: "g", Requests: []profiles.Request{
		{Verb: profiles.Get, Path: "/readyz"}, {Verb: profiles.List, Objects: "o"},
	}}}}}
	shard := New()
	shard.Series = []Series{{Clients: "g", Verb: profiles.List, Objects: "o"}, {Clients: "g", Verb: profiles.Get, Objects: "/readyz"}}
	check.Equal(t, "the first", Merge(profile, nil, []Part{{Run: shard}}).Series[0].Objects, "/readyz")
}

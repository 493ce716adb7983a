//go:build e2e

// Package crowd plants other people's traffic on a server, for top to find.
package crowd

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// Heavy is the user who lists everything.
const Heavy = cluster.Bob

const planted = `apiVersion: cpload/v1
kind: LoadProfile
metadata: {name: crowd}
spec:
  duration: 20m
  objects: [{name: big, resource: configmaps, count: 400, size: 4Ki}]
  clients:
    - {name: heavy, context: bob, qps: -1, concurrency: %d, requests: [{verb: list, objects: big}]}
    - {name: chatty, as: {user: chatty, groups: [testers]}, qps: -1, rate: 50, arrivals: uniform, requests: [{verb: get, objects: big}]}
    - {name: victims, count: 2, as: {user: "victim-{n}", groups: [testers]}, qps: -1, rate: 5, requests: [{verb: patch, objects: big}]}
`

// Plant has Heavy keep that many lists going, beside a chatty light caller and two victims, until the test ends.
func Plant(t *testing.T, c *cluster.Cluster, lists int) *plugin.Process {
	t.Helper()
	return Send(t, c, fmt.Sprintf(planted, lists))
}

// Send runs a profile until the test ends. Its objects stay, unless it is interrupted first.
func Send(t *testing.T, c *cluster.Cluster, profile string) *plugin.Process {
	t.Helper()
	p := plugin.Start(t, plugin.Command{Args: []string{"run", "-", "--yes", "--scrape=false", "--kubeconfig", c.Kubeconfig(t)}, Stdin: profile})
	p.AwaitLoad()
	return p
}

// Usage is what the tests read of top's document.
type Usage struct {
	Seconds  float64
	Callers  []struct{ User string }
	Requests []struct {
		Verb, Resource string
		PerSecond      float64
	}
	Resources []struct {
		Resource          string
		Objects, Watchers float64
		Bytes             float64
		EventsPerSecond   float64
	}
	Warnings []struct{ Code, Message string }
}

// Top runs top.
func Top(t *testing.T, e cluster.Endpoint, flags ...string) (u Usage) {
	t.Helper()
	p := plugin.Start(t, plugin.Command{Args: append([]string{"top", "-o", "json", "--kubeconfig", e.Kubeconfig(t)}, flags...)}).Exits(0)
	if err := json.Unmarshal([]byte(p.Stdout()), &u); err != nil {
		t.Fatal(err)
	}
	return u
}

// Rate is that of one kind of request.
func (u Usage) Rate(verb, resource string) float64 {
	for _, r := range u.Requests {
		if r.Verb == verb && r.Resource == resource {
			return r.PerSecond
		}
	}
	return 0
}

// Blames reports whether Heavy is the costliest caller.
func (u Usage) Blames() bool { return len(u.Callers) > 0 && u.Callers[0].User == Heavy }

// LoggedRate is the rate of the ConfigMaps' requests with a verb that an audit log has between the first and the last read of /metrics.
func LoggedRate(log, verb string) float64 {
	var reads, arrivals []time.Time
	for line := range strings.Lines(log) {
		var e struct {
			Stage, Verb, RequestURI  string
			ObjectRef                struct{ Resource string }
			RequestReceivedTimestamp time.Time
		}
		switch err := json.Unmarshal([]byte(line), &e); {
		case err != nil || e.Stage != "RequestReceived":
		case e.RequestURI == "/metrics":
			reads = append(reads, e.RequestReceivedTimestamp)
		case e.Verb == verb && e.ObjectRef.Resource == "configmaps":
			arrivals = append(arrivals, e.RequestReceivedTimestamp)
		}
	}
	if len(reads) < 2 {
		return 0
	}
	from, to := reads[0], reads[len(reads)-1]
	arrivals = slices.DeleteFunc(arrivals, func(at time.Time) bool { return at.Before(from) || at.After(to) })
	return float64(len(arrivals)) / to.Sub(from).Seconds()
}

//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// twentyWrites is a spec to which groups of watchers can be added.
const twentyWrites = `
  objects: [{name: set, resource: configmaps, count: 5}]
  duration: 2s
  drain: 3s
  clients:
    - {name: writer, rate: 10, STEADY, requests: [{verb: patch, objects: set}]}`

func TestFaultsOfAWatchAreReported(t *testing.T) {
	expiring := &faults.Rule{Group: "expiring", Watches: true, Fault: faults.Script(faults.CloseAtEvent(5), faults.Expired)}
	r := run(t, faults.Proxy(t, newest(t).Endpoint,
		&faults.Rule{Group: "delayed", Watches: true, Fault: faults.DelayEvents(50 * time.Millisecond)},
		&faults.Rule{Group: "lossy", Watches: true, Fault: faults.DropEvent(5)},
		&faults.Rule{Group: "lossy-last", Watches: true, Fault: faults.DropEvent(20)},
		&faults.Rule{Group: "closed", Watches: true, Fault: faults.Script(faults.CloseAtEvent(5))},
		expiring,
	), twentyWrites+`
    - {name: control, watches: [{objects: set}]}
    - {name: delayed, watches: [{objects: set}]}
    - {name: lossy, watches: [{objects: set}]}
    - {name: lossy-last, watches: [{objects: set}]}
    - {name: closed, watches: [{objects: set}]}
    - {name: expiring, watches: [{objects: set}]}`)

	type counts struct{ events, missed, restarts, expired int }
	for group, want := range map[string]counts{
		"control":    {events: 20},
		"delayed":    {events: 20},
		"lossy":      {events: 19, missed: 1},
		"lossy-last": {events: 19, missed: 1},
		"closed":     {events: 20, restarts: 1},
	} {
		w := watchesOf(t, r, group)
		equal(t, group, counts{w.Events, w.Missed, w.Restarts, w.Expired}, want)
	}

	// Both groups saw the same writes, so the difference is the delay alone.
	delayed, control := watchesOf(t, r, "delayed").Lag, watchesOf(t, r, "control").Lag
	between(t, "added lag", delayed.P50Ms-control.P50Ms, 40, 75)

	w := watchesOf(t, r, "expiring")
	equal(t, "restarts and expiries", [2]int{w.Restarts, w.Expired}, [2]int{1, 1})
	equal(t, "streams of the expiring watcher", len(expiring.Arrivals()), 3)
	// The list that follows a 410 skips at least the event that the stream was closed on.
	between(t, "missed across the expiry", w.Missed, 1, 16)
	equal(t, "events and missed together", w.Events+w.Missed, 20)
}

func TestAPodThatLeavesAWatchsSelectionIsNoMissedEvent(t *testing.T) {
	const pending = `
  duration: 2s
  drain: 1s
  objects: [{name: set, resource: pods, count: 5, template: {spec: {containers: [{name: c, image: i}]}}}]
  clients:
    - {name: writer, rate: 10, STEADY, requests: [{verb: patch, objects: set}]}
    - {name: watcher, watches: [{objects: set, fieldSelector: status.phase=Pending}]}`
	// Without nodes the pods stay Pending, and all twenty writes can be expected.
	for settings, expected := range map[string]int{"{nodes: {count: 0}}": 20, "{nodes: {count: 1, startDelay: 1s}}": 0} {
		p := plugin.Start(t, plugin.Command{Args: []string{"run", "-", "-o=json", "--core-config", coreSettings(t, settings)}, Stdin: profile(pending)}).Exits(0)
		w := watchesOf(t, p.Result().Runs[0], "watcher")
		equal(t, settings+": expected", w.Expected, expected)
		equal(t, settings+": missed", w.Missed, 0)
		equal(t, settings+": warned", strings.Contains(p.Stdout(), "missed-uncounted"), expected == 0)
	}
}

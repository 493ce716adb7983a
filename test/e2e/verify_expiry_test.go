//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

func TestVerifyRaisesNoAlarmWhenEventsExpireTogether(t *testing.T) {
	// A lease is shared for a twentieth of the time to live, in whole seconds, so none shorter will do.
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest, Flags: []string{"--event-ttl=20s"}})
	must(t, err)
	defer c.Close()
	const count = 10
	events, version := c.Client.CoreV1().Events("default"), ""
	for i := range count {
		made, err := events.Create(t.Context(), &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprint("e", i)},
			InvolvedObject: corev1.ObjectReference{Namespace: "default"},
		}, metav1.CreateOptions{})
		must(t, err)
		version = made.ResourceVersion
	}
	witness, err := events.Watch(t.Context(), metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: new(int64(60))})
	must(t, err)
	defer witness.Stop()

	r := run(t, c.Endpoint, `
  duration: 24s
  objects: [{name: ev, resource: events, existing: true, namespace: default}]
  clients: [{name: w, watches: [{objects: ev}]}]`, "--verify")
	between(t, "events in order", r.Consistency.Checked["watch-order"], count, 2*count)
	equal(t, "violations", r.Consistency.Violations["watch-order"], 0)

	versions := map[string]bool{}
	for range count {
		if expired, ok := (<-witness.ResultChan()).Object.(*corev1.Event); ok {
			versions[expired.ResourceVersion] = true
		}
	}
	between(t, "versions among the expiries", len(versions), 1, count-1)
}

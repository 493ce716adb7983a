package aggregate

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cpload/kubectl-cpload/core/internal/selfsign"
)

func TestRestartsNeitherDropALiveCoreNorGrowTheBundle(t *testing.T) {
	start := func() (*identity, string) {
		id, err := newIdentity()
		if err != nil {
			t.Fatal(err)
		}
		return id, string(selfsign.PEM(id.client))
	}
	live, ofLive := start()
	_, ofUser := start()
	cm, now := &corev1.ConfigMap{Data: map[string]string{authoritiesKey: ofUser}}, time.Now()
	for range 50 {
		live.announceAt(cm, now)
		now = now.Add(11 * time.Minute)
		restarted, ofRestarted := start()
		if !restarted.announceAt(cm, now) || restarted.announceAt(cm, now) {
			t.Fatal("a new core must write once, and only once")
		}
		bundle := cm.Data[authoritiesKey]
		if !strings.Contains(bundle, ofLive) || !strings.Contains(bundle, ofUser) || !strings.Contains(bundle, ofRestarted) {
			t.Fatal("an authority in use was dropped")
		}
		// Six starts fit in an hour.
		if n := strings.Count(bundle, "BEGIN"); n > 8 || len(cm.Annotations) != n-1 {
			t.Fatalf("%d authorities and %d annotations", n, len(cm.Annotations))
		}
	}
}

package store_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cpload/kubectl-cpload/core/internal/store"
)

func TestOverlappingStallsHoldACallUntilTheLastEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics := prometheus.NewRegistry()
		gate := store.NewGate(store.NewMemory(), metrics)
		time.AfterFunc(3*time.Second, gate.Stall())
		time.AfterFunc(time.Second, gate.Stall())
		for range 2 {
			if _, err := gate.Revision(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		families, err := metrics.Gather()
		if err != nil {
			t.Fatal(err)
		}
		var seconds float64
		for _, series := range families[0].GetMetric() {
			seconds += series.GetHistogram().GetSampleSum()
		}
		if seconds != 3 {
			t.Errorf("two calls took %v s in all, want 3", seconds)
		}
	})
}

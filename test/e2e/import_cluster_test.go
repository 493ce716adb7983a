//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/crowd"
)

func TestACloneIsLikeItsSourceAndOnlyReadsIt(t *testing.T) {
	source, err := cluster.Start(cluster.Options{Version: cluster.Oldest})
	must(t, err)
	t.Cleanup(source.Close)
	source.Define(t, "Gadget", "Namespaced")
	crowd.Send(t, source, crowd.Source(40))
	requests := source.Audit(t)
	text, ratios := crowd.Clone(t, source, newest(t), "8s")
	onlyReads(t, requests())
	for _, want := range []string{"resource: pods, count: 40,", "shape: realistic", "resource: secrets", "Stands in for gadgets"} {
		if !strings.Contains(text, want) {
			t.Errorf("the profile lacks %q", want)
		}
	}
	for _, r := range requests() {
		if name := r.ObjectRef.Name; strings.HasPrefix(name, "cpload-") && strings.Contains(text, name) {
			t.Fatalf("the profile names %s", name)
		}
	}
	// So short a window holds few lists and writes. The benchmark has the targets.
	for _, figure := range []string{"objects", "requests", "list bytes", "watch events"} {
		between(t, figure, ratios[figure], 0.4, 2)
	}
}

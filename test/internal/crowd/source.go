//go:build e2e

package crowd

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// Source is the traffic of three users on realistic pods, Secrets and the custom kind Gadget, which must be defined.
func Source(pods int) string {
	return fmt.Sprintf(`apiVersion: cpload/v1
kind: LoadProfile
metadata: {name: source}
spec:
  duration: 20m
  namespaces: 4
  objects:
    - {name: pods, resource: pods, count: %d, shape: realistic}
    - {name: secrets, resource: secrets, count: %[2]d, size: 2Ki}
    - {name: gadgets, resource: gadgets, count: %[2]d, size: 1Ki}
  clients:
    - {name: dashboard, context: bob, qps: -1, rate: 2, arrivals: uniform, requests: [{verb: list, objects: pods, read: cached}]}
    - name: operator
      as: {user: operator, groups: [testers]}
      qps: -1
      rate: 15
      arrivals: uniform
      requests: [{verb: patch, objects: gadgets, weight: 2}, {verb: patch, objects: pods}]
      watches: [{objects: gadgets, count: 3, scope: cluster}, {objects: pods, count: 4, scope: cluster}]
    - name: deployer
      as: {user: deployer, groups: [testers]}
      qps: -1
      rate: 20
      arrivals: uniform
      requests: [{verb: get, objects: secrets}, {verb: get, objects: pods}]
`, pods, pods/2)
}

// Clone imports a cluster, runs the profile on another, and returns it with the ratios of the run's own check against its source.
func Clone(t *testing.T, from, to *cluster.Cluster, duration string) (profile string, ratios map[string]float64) {
	t.Helper()
	profile = plugin.Start(t, plugin.Command{Args: []string{
		"import", "cluster", "--duration", duration, "--context", cluster.Admin, "--kubeconfig", from.Kubeconfig(t),
	}}).Exits(0).Stdout()
	p := plugin.Start(t, plugin.Command{Args: []string{"run", "-", "--yes", "--duration", duration, "--kubeconfig", to.Kubeconfig(t)}, Stdin: profile})
	if code := p.Wait(); code != 0 && code != 4 { // on a busy machine the generator may fall behind
		t.Fatalf("the clone exits %d:\n%s", code, profile)
	}
	_, section, _ := strings.Cut(p.Stdout(), "Against its source")
	section, _, _ = strings.Cut(section, "\n\n")
	t.Logf("%s\nAgainst its source%s", profile, section)
	ratios = map[string]float64{}
	for _, row := range regexp.MustCompile(`(?m)^  (\S+(?: \S+)?)  .*  ([\d.]+)$`).FindAllStringSubmatch(section, -1) {
		ratios[row[1]], _ = strconv.ParseFloat(row[2], 64) // 0 fails whatever asks for it
	}
	return profile, ratios
}

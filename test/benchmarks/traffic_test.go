//go:build bench && e2e

package benchmarks

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/crowd"
)

var looks = flag.Int("looks", 20, "how many times top looks at each version")

func startCluster(t *testing.T, options cluster.Options) *cluster.Cluster {
	c, err := cluster.Start(options)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestTrafficTop(t *testing.T) {
	for _, version := range []string{cluster.Oldest, cluster.Newest} {
		t.Run(version, func(t *testing.T) {
			c := startCluster(t, cluster.Options{Version: version})
			// Its cost is taken on a quiet server, since that of the planted load varies by more.
			spent := func(during func()) float64 {
				before, began := cpuOf(t, c.Pid()), time.Now()
				during()
				return (cpuOf(t, c.Pid()) - before).Seconds() / time.Since(began).Seconds()
			}
			time.Sleep(5 * time.Second) // for the server to finish starting
			cost := spent(func() { crowd.Top(t, c.Endpoint) }) - spent(func() { time.Sleep(10 * time.Second) })
			row(t, "`top`'s cost to "+version, fmt.Sprintf("%.1f%% of a core", 100*cost), "under 5%", cost < 0.05)

			crowd.Plant(t, c, 2)
			right, worst := 0, 0.0
			for range *looks {
				log := c.AuditLog(t)
				u := crowd.Top(t, c.Endpoint)
				if u.Blames() {
					right++
				}
				logged := log()
				for _, verb := range []string{"get", "list", "patch"} {
					worst = max(worst, math.Abs(u.Rate(verb, "configmaps")/crowd.LoggedRate(logged, verb)-1))
				}
			}
			row(t, "`top` puts the heavy lister first on "+version, fmt.Sprintf("%d of %d", right, *looks), "19 of 20", 20*right >= 19**looks)
			row(t, "Its worst rate against the audit log's", fmt.Sprintf("%.1f%% off", 100*worst), "5%", worst <= 0.05)
		})
	}
}

func TestTrafficClone(t *testing.T) {
	source := startCluster(t, cluster.Options{Version: cluster.Newest, DefaultAdmission: true})
	cluster.RunControllerManager(t, source.Kubeconfig(t))
	source.Define(t, "Gadget", "Namespaced")
	crowd.Send(t, source, crowd.Source(400))
	time.Sleep(time.Minute) // the server's count of Secrets lags
	_, ratios := crowd.Clone(t, source, startCluster(t, cluster.Options{Version: cluster.Newest}), "60s")
	for _, figure := range []struct {
		name      string
		tolerance float64
	}{{"objects", 0.1}, {"requests", 0.1}, {"list bytes", 0.2}, {"watch events", 0.2}, {"server CPUs", 0.25}, {"server memory", 0.25}} {
		ratio := ratios[figure.name]
		row(t, "A clone's "+figure.name+", against its source's", fmt.Sprintf("%.2f", ratio),
			fmt.Sprintf("within %.0f%%", 100*figure.tolerance), math.Abs(ratio-1) <= figure.tolerance)
	}
}

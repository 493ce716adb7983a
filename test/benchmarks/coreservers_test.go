//go:build bench && e2e

package benchmarks

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// controlPlane is a server whose processes' CPU is counted.
type controlPlane struct {
	t          *testing.T
	kubeconfig string
	pids       []int
}

// serveCore starts `serve` with the given spec of a CoreConfig.
func serveCore(t *testing.T, spec string) controlPlane {
	t.Helper()
	dir := t.TempDir()
	settings, kubeconfig := filepath.Join(dir, "core.yaml"), filepath.Join(dir, "kubeconfig")
	must(t, os.WriteFile(settings, []byte("apiVersion: cpload/v1\nkind: CoreConfig\nspec: "+spec), 0o600))
	p := program{path: cpload(t), args: []string{"serve", "--core-config", settings, "--kubeconfig-out", kubeconfig}}.start(t)
	p.await("its kubeconfig", func() bool { _, err := os.Stat(kubeconfig); return err == nil })
	return controlPlane{t, kubeconfig, []int{p.pid()}}
}

// serveKubernetes starts kube-apiserver with no audit log. Its etcd is in this process.
func serveKubernetes(t *testing.T) controlPlane {
	t.Helper()
	c, err := cluster.Start(cluster.Options{Version: cluster.Oldest, Flags: []string{"--audit-policy-file=", "--audit-log-path="}})
	must(t, err)
	t.Cleanup(c.Close)
	commands, err := filepath.Glob("/proc/[0-9]*/cmdline")
	must(t, err)
	for _, path := range commands {
		if command, _ := os.ReadFile(path); strings.Contains(string(command), "\x00--etcd-servers="+c.EtcdURL()+"\x00") {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			must(t, err)
			return controlPlane{t, c.Kubeconfig(t), []int{pid, os.Getpid()}}
		}
	}
	t.Fatal("kube-apiserver is not in /proc")
	return controlPlane{}
}

func (c controlPlane) cpu() (sum time.Duration) {
	for _, pid := range c.pids {
		sum += cpuOf(c.t, pid)
	}
	return sum
}

// fill makes the namespaces stored-0, stored-1 and so on, each with ConfigMaps of 1 KiB.
func (c controlPlane) fill(namespaces, each int) controlPlane {
	c.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	must(c.t, err)
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	must(c.t, err)
	group, ctx := errgroup.WithContext(c.t.Context())
	group.SetLimit(16)
	for n := range namespaces {
		namespace := fmt.Sprint("stored-", n)
		_, err := client.CoreV1().Namespaces().Create(c.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
		must(c.t, err)
		for i := range each {
			group.Go(func() error {
				var payload []byte
				for len(payload) < 1024 {
					payload = append(payload, rand.Text()...)
				}
				_, err := client.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("object-", i)}, Data: map[string]string{"payload": string(payload[:1024])},
				}, metav1.CreateOptions{})
				return err
			})
		}
	}
	must(c.t, group.Wait())
	return c
}

// loaded is one run, and the server's CPU from the end of its set-up to the start of its clean-up.
type loaded struct {
	plugin.Run
	Behaviours []struct {
		Counts map[string]int
	}
	Pools []struct{ Created, Deleted int }
	cpu   time.Duration
}

// load runs the given spec of a LoadProfile. A run in which the generator fell behind is made again, never counted.
func (c controlPlane) load(spec string, flags ...string) loaded {
	c.t.Helper()
	const invalid, attempts = 4, 3
	for attempt := 1; ; attempt++ {
		out := filepath.Join(c.t.TempDir(), "result.json")
		p := program{
			path: cpload(c.t), args: append([]string{"run", "-", "--kubeconfig", c.kubeconfig, "--yes", "--scrape=false", "--out", out}, flags...),
			stdin: "apiVersion: cpload/v1\nkind: LoadProfile\nspec: " + spec,
		}.start(c.t)
		// A run can end between two looks, so its end also ends the wait.
		until := func(done func() bool) time.Duration {
			for !done() {
				select {
				case <-p.Done():
					return c.cpu()
				case <-time.After(10 * time.Millisecond):
				}
			}
			return c.cpu()
		}
		before := until(func() bool { return strings.Contains(p.output("stderr"), "Load started") })
		after := until(func() bool { _, err := os.Stat(out); return err == nil })
		if ended := p.wait(invalid); ended.exit == invalid {
			if attempt == attempts {
				c.t.Fatalf("%d invalid runs in a row; is the machine busy?\n%s%s", attempts, ended.stdout, ended.stderr)
			}
			continue
		}
		data, err := os.ReadFile(out)
		must(c.t, err)
		var result struct{ Runs []loaded }
		must(c.t, json.Unmarshal(data, &result))
		result.Runs[0].cpu = after - before
		return result.Runs[0]
	}
}

// flawless stops the test unless the run did all that it was asked, and nothing else.
func (c controlPlane) flawless(spec string) loaded {
	c.t.Helper()
	run := c.load(spec)
	if totals := run.Totals; totals.Succeeded == 0 || totals.Succeeded != totals.Offered {
		c.t.Fatalf("%d of %d requests succeeded: %v %v", totals.Succeeded, totals.Offered, totals.Rejections, totals.UnsentBy)
	}
	for _, w := range run.Watches {
		if w.Events == 0 || w.Missed+w.Restarts+w.Expired > 0 {
			c.t.Fatalf("%d events, %d missed, %d restarts, %d expired", w.Events, w.Missed, w.Restarts, w.Expired)
		}
	}
	for _, pool := range run.Pools {
		if pool.Created+pool.Deleted > 0 {
			c.t.Fatalf("the pool needed unmeasured writes: %+v", pool)
		}
	}
	return run
}

// workload is the spec of a LoadProfile, in which TOTAL stands for the number of requests and POOL for room to create them.
type workload struct {
	spec  string
	total int
}

// marginal measures the microseconds of CPU for each further request, between a run of a tenth and a whole one.
func (c controlPlane) marginal(w workload) func() float64 {
	run := func(total int) loaded {
		return c.flawless(strings.NewReplacer("TOTAL", strconv.Itoa(total), "POOL", strconv.Itoa(3*total)).Replace(w.spec))
	}
	return func() float64 {
		short, long := run(w.total/10), run(w.total)
		return microsEach(long.cpu-short.cpu, long.Totals.Succeeded-short.Totals.Succeeded)
	}
}

// heyGets measures the microseconds of CPU for a get of one stored object, with hey keeping 64 in flight.
func (c controlPlane) heyGets(total int) func() float64 {
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	must(c.t, err)
	run := func(n int) time.Duration {
		before := c.cpu()
		mustSay(c.t, program{path: tool(c.t, "hey"), args: []string{
			"-h2", "-n", strconv.Itoa(n), "-c", "64", "-H", "Authorization: Bearer " + config.BearerToken, "-H", "Accept: application/json",
			config.Host + "/api/v1/namespaces/stored-0/configmaps/object-0",
		}}.run(c.t), fmt.Sprintf("[200]\t%d responses", n))
		return c.cpu() - before
	}
	// The difference leaves out the cost of the connections.
	return func() float64 { return microsEach(run(total)-run(total/10), total-total/10) }
}

// byRound is one contender's figure in each round.
type byRound []float64

// inRounds interleaves the contenders, and keeps all that they return.
func inRounds[T any](contenders ...func() T) [][]T {
	results, turns := make([][]T, len(contenders)), make([]func() float64, len(contenders))
	for i, run := range contenders {
		turns[i] = func() float64 { results[i] = append(results[i], run()); return 0 }
	}
	for len(results[0]) < *rounds {
		interleave(turns...)
	}
	return results
}

// over divides round by round, so that a drift of the machine cancels.
func (figures byRound) over(others byRound) (ratios byRound) {
	for i, figure := range figures {
		ratios = append(ratios, figure/others[i])
	}
	return ratios
}

// text gives the median and the range.
func (figures byRound) text(decimals int) string {
	return fmt.Sprintf("%.[1]*[2]f (%.[1]*[3]f to %.[1]*[4]f)", decimals, median(figures), slices.Min(figures), slices.Max(figures))
}

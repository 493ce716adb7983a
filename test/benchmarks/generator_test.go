//go:build bench && e2e

package benchmarks

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

const (
	inFlight  = 64
	pacedRate = 2000
	listed    = 1000
	// fanOut watches share one connection, and see every write.
	fanOut = 80

	// The namespace holds the listed objects, the first of which is read by every GET.
	benchNamespace = "bench"
	benchObject    = "o-0"
	benchGet       = "/api/v1/namespaces/" + benchNamespace + "/configmaps/" + benchObject + "?resourceVersion=0"

	// exitFellBehind says that the machine was busy. The counts and the CPU time still hold.
	exitFellBehind = 4
)

// arena is the kube-apiserver that every generator is pointed at, as the same user.
type arena struct {
	*cluster.Cluster
	kubeconfig, token string
}

// trial runs a generator for about n operations, checks that all succeeded, and returns how many there were.
type trial func(n int) (done int, cpu time.Duration)

// marginal gives the microseconds for each operation that a long trial adds to a short one.
func marginal(run trial, short, long int) func() float64 {
	return func() float64 {
		few, base := run(short)
		many, cpu := run(long)
		return microsEach(cpu-base, many-few)
	}
}

func ratioRow(t *testing.T, what string, ours, theirs, limit float64) {
	t.Helper()
	if ours <= 0 || theirs <= 0 {
		t.Fatalf("%s: %.1f and %.1f µs: a long run cost no more than a short one, so the machine is too busy", what, ours, theirs)
	}
	var target string
	if limit > 0 {
		target = fmt.Sprintf("at most %.2f", limit)
	}
	row(t, what, fmt.Sprintf("%.2f (%.0f µs against %.0f)", ours/theirs, ours, theirs), target, ours/theirs <= limit)
}

func TestSpeedOfGenerator(t *testing.T) {
	a := newArena(t)
	t.Run("Gets", a.gets)
	t.Run("Paced", a.paced)
	for _, encoding := range []string{"json", "protobuf"} {
		t.Run("Events/"+encoding, func(t *testing.T) { a.events(t, encoding) })
		t.Run("Lists/"+encoding, func(t *testing.T) { a.lists(t, encoding) })
	}
}

func newArena(t *testing.T) arena {
	// Without a path, the server keeps no audit log.
	c, err := cluster.Start(cluster.Options{Version: "1.32.3", Flags: []string{"--audit-log-path="}})
	must(t, err)
	t.Cleanup(c.Close)
	_, err = c.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: benchNamespace}}, metav1.CreateOptions{})
	must(t, err)
	var creates errgroup.Group
	creates.SetLimit(8)
	for i := range listed {
		creates.Go(func() error {
			_, err := c.Client.CoreV1().ConfigMaps(benchNamespace).Create(t.Context(), kibConfigMap(fmt.Sprint("o-", i)), metav1.CreateOptions{})
			return err
		})
	}
	must(t, creates.Wait())
	// Priority and Fairness exempts this user, so a busy server refuses nothing.
	kubeconfig := c.Kubeconfig(t)
	file, err := clientcmd.LoadFromFile(kubeconfig)
	must(t, err)
	file.CurrentContext = cluster.Admin
	must(t, clientcmd.WriteToFile(*file, kubeconfig))
	return arena{Cluster: c, kubeconfig: kubeconfig, token: c.Config(cluster.Admin).BearerToken}
}

func kibConfigMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"data": strings.Repeat("x", 1024)}}
}

// generate runs a profile with the given spec, and stops the test unless every request succeeded at once.
func generate(t *testing.T, kubeconfig, spec string, args ...any) (plugin.Run, usage) {
	t.Helper()
	u := program{
		path: cpload(t), args: []string{"run", "-", "--kubeconfig", kubeconfig, "--yes", "-o", "json"},
		stdin: "apiVersion: cpload/v1\nkind: LoadProfile\nspec: {" + strings.Join(strings.Fields(fmt.Sprintf(spec, args...)), " ") + "}\n",
	}.run(t, exitFellBehind)
	var result plugin.Result
	if err := json.Unmarshal([]byte(u.stdout), &result); err != nil || len(result.Runs) != 1 {
		t.Fatalf("no result: %v\n%s", err, u.stderr)
	}
	run := result.Runs[0]
	if s := run.Totals; s.Offered == 0 || s.Succeeded != s.Offered || s.Attempts != s.Offered {
		t.Fatalf("%d offered, %d attempts, %d succeeded: %v\n%s", s.Offered, s.Attempts, s.Succeeded, s.Rejections, u.stderr)
	}
	return run, u
}

const oneObject = `objects: [{name: o, resource: configmaps, existing: true, namespace: ` + benchNamespace + `, names: [` + benchObject + `]}]`

func (a arena) gets(t *testing.T) {
	const short, long = 40 * inFlight, 200 * inFlight
	ours := func(n int) (int, time.Duration) {
		run, u := generate(t, a.kubeconfig, oneObject+`, duration: 4m,
			clients: [{name: g, qps: -1, concurrency: %d, total: %d, requests: [{verb: get, objects: o, read: cached}]}]`, inFlight, n)
		return run.Totals.Succeeded, u.cpu
	}
	// vegeta takes no count, only a time.
	vegeta := func(n int) (int, time.Duration) {
		return a.vegeta(t, time.Duration(n)*time.Second/4000, "-rate=0", fmt.Sprint("-workers=", inFlight), fmt.Sprint("-max-workers=", inFlight))
	}
	us := interleave(marginal(ours, short, long), marginal(a.hey(t), short, long), marginal(vegeta, short, long),
		marginal(a.h2load(t), short, long), marginal(a.peer(t, "bare", "json"), short, long))
	const what = "Generator CPU for a GET, 64 in flight, to "
	ratioRow(t, what+"hey's", us[0], us[1], 1)
	ratioRow(t, what+"vegeta's", us[0], us[2], 0.85)
	ratioRow(t, what+"h2load's", us[0], us[3], 0)
	ratioRow(t, "The share of it that is client-go's transport", us[4], us[0], 0)
}

func (a arena) paced(t *testing.T) {
	const short, long = pacedRate, 4 * pacedRate
	var rateErrors, lateness []float64
	ours := func(n int) (int, time.Duration) {
		run, u := generate(t, a.kubeconfig, oneObject+`, duration: %ds,
			clients: [{name: g, qps: -1, rate: %d, arrivals: uniform, requests: [{verb: get, objects: o, read: cached}]}]`, n/pacedRate, pacedRate)
		if n == long {
			rateErrors = append(rateErrors, math.Abs(timelyRate(t, u.stdout)/pacedRate-1)*100)
			lateness = append(lateness, run.Totals.Latency.Schedule.P99Ms)
		}
		return run.Totals.Succeeded, u.cpu
	}
	// Without a bound, vegeta answers a stall with connection after connection, which would flatter cpload.
	vegeta := func(n int) (int, time.Duration) {
		return a.vegeta(t, time.Duration(n/pacedRate)*time.Second, fmt.Sprint("-rate=", pacedRate), fmt.Sprint("-max-workers=", inFlight))
	}
	us := interleave(marginal(ours, short, long), marginal(vegeta, short, long))
	const what = "Generator CPU for a GET at 2,000/s, to vegeta's"
	if median(rateErrors) > 5 {
		row(t, what, "none: this machine did not keep the rate", "at most 0.85", false)
	} else {
		ratioRow(t, what, us[0], us[1], 0.85)
	}
	row(t, "Error in that rate", fmt.Sprintf("%.2f%%", median(rateErrors)), "at most 0.5%", median(rateErrors) <= 0.5)
	row(t, "`schedule` p99 at that rate", fmt.Sprintf("%.2f ms", median(lateness)), "under 2 ms", median(lateness) < 2)
}

// timelyRate counts only what was answered within the run: the number offered is right by construction.
func timelyRate(t *testing.T, document string) float64 {
	var result struct {
		Runs []struct {
			MeasuredSeconds float64
			Totals          struct{ Succeeded, SucceededLate float64 }
		}
	}
	must(t, json.Unmarshal([]byte(document), &result))
	run := result.Runs[0]
	return (run.Totals.Succeeded - run.Totals.SucceededLate) / run.MeasuredSeconds
}

func (a arena) events(t *testing.T, encoding string) {
	const short, long = 50 * fanOut, 350 * fanOut
	// The set is the run's own, so each event is also timed and checked against its write.
	ours := func(n int) (int, time.Duration) {
		run, u := generate(t, a.kubeconfig, `objects: [{name: o, resource: configmaps, size: 1Ki}], duration: 4m,
			clients: [{name: g, qps: -1, contentType: %s, concurrency: 1, total: %d,
				requests: [{verb: patch, objects: o}], watches: [{objects: o, count: %d}]}]`, encoding, n/fanOut, fanOut)
		if w := run.Watches[0]; w.Events != n || w.Missed != 0 {
			t.Fatalf("%d events and %d missed, want %d and none", w.Events, w.Missed, n)
		}
		return n, u.cpu
	}
	us := interleave(marginal(ours, short, long), marginal(a.peer(t, "watch", encoding), short, long))
	ratioRow(t, "Generator CPU for a watch event in "+encoding+", to a typed client's", us[0], us[1], 1.0/3)
}

func (a arena) lists(t *testing.T, encoding string) {
	const short, long = 10, 90
	// No gzip: a typed client would have to inflate what cpload only counts.
	ours := func(n int) (int, time.Duration) {
		run, u := generate(t, a.kubeconfig, oneObject+`, duration: 4m,
			clients: [{name: g, qps: -1, contentType: %s, gzip: false, concurrency: 1, total: %d,
				requests: [{verb: list, objects: o, read: cached}]}]`, encoding, n)
		if run.Totals.Bytes < n*listed*1024 {
			t.Fatalf("%d bytes are too few for %d lists", run.Totals.Bytes, n)
		}
		return run.Totals.Succeeded, u.cpu
	}
	us := interleave(marginal(ours, short, long), marginal(a.peer(t, "list", encoding), short, long))
	ratioRow(t, "Generator CPU for a list of 1,000 in "+encoding+", to a typed client's", us[0], us[1], 1.0/3)
}

// The core is the server here: it answers more requests, and holds more connections, than the time allows a real one.
func TestSpeedOfGeneratorMemory(t *testing.T) {
	const mib = 1 << 20
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	program{path: cpload(t), args: []string{"serve", "--core-config", "none", "--kubeconfig-out", kubeconfig}}.start(t).
		await("its kubeconfig", func() bool { _, err := os.Stat(kubeconfig); return err == nil })

	// A peak does not depend on how fast the machine is, so each is taken once.
	peak := func(requests int) float64 {
		_, u := generate(t, kubeconfig, `objects: [{name: o, resource: configmaps, count: 100, size: 1Ki}], duration: 4m,
			clients: [{name: g, qps: -1, concurrency: %d, total: %d, requests: [{verb: get, objects: o}]}]`, inFlight, requests)
		return float64(u.peakRSS) / mib
	}
	few, many := peak(10_000), peak(100_000)
	row(t, "Generator peak memory for 100,000 requests, to that for 10,000",
		fmt.Sprintf("%.2f (%.0f MiB against %.0f)", many/few, many, few), "at most 1.20", many/few <= 1.2)

	const clients, writes = 5000, 10
	run, u := generate(t, kubeconfig, `objects: [{name: o, resource: configmaps, count: 100, size: 1Ki}], duration: 5s, clients: [
		{name: g, count: %d, rate: 1000, arrivals: uniform, requests: [{verb: get, objects: o}], watches: [{objects: o}]},
		{name: w, rate: 2, arrivals: uniform, total: %d, requests: [{verb: patch, objects: o}]}]`, clients, writes)
	if w := run.Watches[0]; w.Opened != clients || w.Events != clients*writes {
		t.Fatalf("%d watches saw %d events, want %d and %d", w.Opened, w.Events, clients, clients*writes)
	}
	row(t, "Generator peak memory for 5,000 clients with a watch each", fmt.Sprintf("%d MiB", u.peakRSS/mib), "at most 1,024 MiB", u.peakRSS <= 1024*mib)
}

//go:build bench && e2e

package benchmarks

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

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
	benchPath      = "/api/v1/namespaces/" + benchNamespace + "/configmaps/" + benchObject
	benchGet       = benchPath + "?resourceVersion=0"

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

// ratioRow divides microseconds of CPU round by round. A limit of zero is none.
func ratioRow(t *testing.T, what string, ours, theirs byRound, limit float64) {
	t.Helper()
	if slices.Min(ours) <= 0 || slices.Min(theirs) <= 0 {
		t.Fatalf("%s: %.1f and %.1f µs: a long run cost no more than a short one, so the machine is too busy", what, ours, theirs)
	}
	var target string
	if limit > 0 {
		target = fmt.Sprintf("at most %.2f", limit)
	}
	ratios := ours.over(theirs)
	row(t, what, fmt.Sprintf("%s: %.0f µs against %.0f", ratios.text(2), median(ours), median(theirs)), target, median(ratios) <= limit)
}

// limitRow is for a figure that is not a ratio.
func limitRow(t *testing.T, what string, figures byRound, decimals int, limit float64) {
	t.Helper()
	row(t, what, figures.text(decimals), fmt.Sprint("at most ", limit), median(figures) <= limit)
}

func TestSpeedOfGenerator(t *testing.T) {
	a := newArena(t)
	t.Run("Gets", a.gets)
	t.Run("Patches", a.patches)
	t.Run("Paced", a.paced)
	t.Run("Latency", a.latency)
	for _, encoding := range []string{"json", "protobuf"} {
		t.Run("Events/"+encoding, func(t *testing.T) { a.events(t, encoding) })
		t.Run("Lists/"+encoding, func(t *testing.T) { a.lists(t, encoding) })
	}
	t.Run("Verify", a.verify)
}

func newArena(t *testing.T) arena {
	return arenaOf(t, cluster.Oldest, listed, func() string { return strings.Repeat("x", 1024) })
}

func arenaOf(t *testing.T, version string, objects int, payload func() string) arena {
	// Without a path, the server keeps no audit log.
	c, err := cluster.Start(cluster.Options{Version: version, Flags: []string{"--audit-log-path="}})
	must(t, err)
	t.Cleanup(c.Close)
	_, err = c.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: benchNamespace}}, metav1.CreateOptions{})
	must(t, err)
	var creates errgroup.Group
	creates.SetLimit(8)
	for i := range objects {
		creates.Go(func() error {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("o-", i)}, Data: map[string]string{"data": payload()}}
			_, err := c.Client.CoreV1().ConfigMaps(benchNamespace).Create(t.Context(), object, metav1.CreateOptions{})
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
func generate(t *testing.T, kubeconfig, spec string, flags ...string) (plugin.Run, usage) {
	t.Helper()
	u := program{
		path: cpload(t), args: append([]string{"run", "-", "--kubeconfig", kubeconfig, "--yes", "--scrape=false", "-o", "json"}, flags...),
		stdin: "apiVersion: cpload/v1\nkind: LoadProfile\nspec: {" + strings.Join(strings.Fields(spec), " ") + "}\n",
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

// closed keeps inFlight of the given requests open on the set o.
func closed(t *testing.T, kubeconfig, objects, requests string, flags ...string) trial {
	return func(n int) (int, time.Duration) {
		run, u := generate(t, kubeconfig, fmt.Sprintf(`%s, duration: 4m, clients: [{name: g, qps: -1, concurrency: %d, total: %d, %s}]`, objects, inFlight, n, requests), flags...)
		return run.Totals.Succeeded, u.cpu
	}
}

const cachedGets = "requests: [{verb: get, objects: o, read: cached}]"

func (a arena) gets(t *testing.T) {
	const short, long = 20 * inFlight, 300 * inFlight
	us := inRounds(
		marginal(closed(t, a.kubeconfig, oneObject, cachedGets), short, long),
		marginal(a.hey(t, benchGet), short, long),
		marginal(a.h2load(t, benchGet), short, long),
		marginal(closed(t, a.pluginKubeconfig(t), oneObject, cachedGets), short, long),
		marginal(closed(t, a.kubeconfig, oneObject, cachedGets, "--transport=client-go"), short, long))
	ratioRow(t, "CPU for a cached GET, 64 in flight, to hey's", us[0], us[1], 0.5)
	ratioRow(t, "The same, to h2load's", us[0], us[2], 1.15)
	ratioRow(t, "The same with a credential plugin, to hey's", us[3], us[1], 0.5)
	ratioRow(t, "The same with `--transport client-go`, to hey's", us[4], us[1], 0)
}

// pluginKubeconfig has the same user get its token from a program, as on most hosted clusters.
func (a arena) pluginKubeconfig(t *testing.T) string {
	const version = "client.authentication.k8s.io/v1"
	file, err := clientcmd.LoadFromFile(a.kubeconfig)
	must(t, err)
	file.AuthInfos[cluster.Admin] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: version, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		Command: "/bin/echo", Args: []string{fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q}}`, version, a.token)},
	}}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(*file, path))
	return path
}

// The patches are dry runs. The other tools repeat one body, so only ours would otherwise
// reach storage, and a slower server costs its client more wake-ups.
func (a arena) patches(t *testing.T) {
	const short, long, path, media = 5 * inFlight, 100 * inFlight, benchPath + "?dryRun=All", "application/merge-patch+json"
	body := func(key string) string { return fmt.Sprintf(`{"data":{%q:%q}}`, key, strings.Repeat("y", 1024)) }
	file := filepath.Join(t.TempDir(), "patch")
	must(t, os.WriteFile(file, []byte(body("data")), 0o600))
	us := inRounds(
		marginal(closed(t, a.kubeconfig, "objects: [{name: o, resource: configmaps, size: 1Ki}]",
			"requests: [{verb: patch, objects: o, dryRun: true, body: "+body("payload")+"}]"), short, long),
		marginal(a.hey(t, path, "-m", "PATCH", "-T", media, "-D", file), short, long),
		marginal(a.h2load(t, path, "-H", ":method: PATCH", "-H", "Content-Type: "+media, "-d", file), short, long))
	ratioRow(t, "CPU for a patch of 1 KiB, 64 in flight, to hey's", us[0], us[1], 0.6)
	ratioRow(t, "The same, to h2load's", us[0], us[2], 0)
}

func (a arena) evenGets(t *testing.T, rate, seconds int) (plugin.Run, usage) {
	return generate(t, a.kubeconfig, fmt.Sprintf(`%s, duration: %ds, clients: [{name: g, qps: -1, rate: %d, arrivals: uniform, %s}]`, oneObject, seconds, rate, cachedGets))
}

func (a arena) paced(t *testing.T) {
	const short, long = pacedRate, 4 * pacedRate
	var rateErrors, lateness byRound
	ours := func(n int) (int, time.Duration) {
		run, u := a.evenGets(t, pacedRate, n/pacedRate)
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
	us := inRounds(marginal(ours, short, long), marginal(vegeta, short, long))
	const what = "CPU for a GET at 2,000/s, to vegeta's"
	if median(rateErrors) > 5 {
		row(t, what, "none: this machine did not keep the rate", "at most 0.60", false)
	} else {
		ratioRow(t, what, us[0], us[1], 0.6)
	}
	limitRow(t, "Error in that rate, in percent", rateErrors, 2, 0.5)
	limitRow(t, "`schedule` p99 at that rate, in ms", lateness, 2, 2)
}

// latency compares what the two tools report of one server. Ours runs from the due time, and h2load's from the send.
func (a arena) latency(t *testing.T) {
	const rate, seconds = 200, 5
	var lateness byRound
	ms := inRounds(func() float64 {
		run, _ := a.evenGets(t, rate, seconds)
		lateness = append(lateness, run.Totals.Latency.Schedule.P50Ms)
		return run.Totals.Latency.Total.P50Ms
	}, func() float64 { return a.h2loadP50Ms(t, rate, seconds) })
	limitRow(t, "`schedule` p50 at 200/s, in ms", lateness, 3, 0.15)
	ratios := byRound(ms[0]).over(ms[1])
	row(t, "The p50 that is reported at 200/s, to h2load's", fmt.Sprintf("%s: %.2f ms against %.2f", ratios.text(2), median(ms[0]), median(ms[1])),
		"0.85 to 1.15", math.Abs(median(ratios)-1) <= 0.15)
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
	const short, long = 50 * fanOut, 650 * fanOut
	// The set is the run's own, so each event is also timed and checked against its write.
	ours := func(n int) (int, time.Duration) {
		run, u := generate(t, a.kubeconfig, fmt.Sprintf(`objects: [{name: o, resource: configmaps, size: 1Ki}], duration: 4m,
			clients: [{name: g, qps: -1, contentType: %s, concurrency: 1, total: %d,
				requests: [{verb: patch, objects: o}], watches: [{objects: o, count: %d}]}]`, encoding, n/fanOut, fanOut))
		if w := run.Watches[0]; w.Events != n || w.Missed != 0 {
			t.Fatalf("%d events and %d missed, want %d and none", w.Events, w.Missed, n)
		}
		return n, u.cpu
	}
	us := inRounds(marginal(ours, short, long), marginal(a.peer(t, "watch", encoding), short, long))
	ratioRow(t, "CPU for a watch event in "+encoding+", to a typed client's", us[0], us[1], 0.33)
}

func (a arena) lists(t *testing.T, encoding string) {
	const short, long = 5, 65
	// No gzip: a typed client would have to inflate what cpload only counts.
	ours := func(n int) (int, time.Duration) {
		run, u := generate(t, a.kubeconfig, fmt.Sprintf(oneObject+`, duration: 4m,
			clients: [{name: g, qps: -1, contentType: %s, gzip: false, concurrency: 1, total: %d,
				requests: [{verb: list, objects: o, read: cached}]}]`, encoding, n))
		if run.Totals.Bytes < n*listed*1024 {
			t.Fatalf("%d bytes are too few for %d lists", run.Totals.Bytes, n)
		}
		return run.Totals.Succeeded, u.cpu
	}
	us := inRounds(marginal(ours, short, long), marginal(a.peer(t, "list", encoding), short, long))
	ratioRow(t, "CPU for a list of 1,000 in "+encoding+", to a typed client's", us[0], us[1], 0.33)
}

// A list has a row of its own: without --verify its body is only counted, and with it the body is inflated and scanned.
func (a arena) verify(t *testing.T) {
	const objects = "objects: [{name: o, resource: configmaps, count: 200, size: 1Ki}]"
	for _, c := range []struct {
		what, requests string
		long           int
	}{
		{"gets and patches, with a watch", "watches: [{objects: o}], requests: [{verb: get, objects: o, weight: 2}, {verb: patch, objects: o}]", 100 * inFlight},
		{"a consistent list of 200", "requests: [{verb: list, objects: o}]", 5 * inFlight},
	} {
		us := inRounds(marginal(closed(t, a.kubeconfig, objects, c.requests, "--verify"), c.long/10, c.long), marginal(closed(t, a.kubeconfig, objects, c.requests), c.long/10, c.long))
		ratioRow(t, "CPU with `--verify` to that without, for "+c.what, us[0], us[1], 1.3)
	}
}

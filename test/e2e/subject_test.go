//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/child"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

const doodads = `
  duration: 4s
  params: {fault: none}
  objects:
    - name: doodads
      count: 0
      template: {apiVersion: e2e.cpload.test/v1, kind: Doodad, spec: {size: 1}}
      await: [{name: ready, for: condition=Ready, timeout: 30s}]
  clients: [{name: users, STEADY, rate: 5, requests: [{verb: create, objects: doodads}]}]`

const doodadManifest = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: doodads.e2e.cpload.test},
  spec: {group: e2e.cpload.test, scope: Namespaced, names: {kind: Doodad, plural: doodads}, versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

type subjectRun struct {
	ID, Status string
	Findings   []struct{ Code, Evidence string }
	Subject    struct {
		Calls []struct {
			Phase, Verb, Resource string
			Count                 int
		}
		CallsPerObject, IdleCallsPerSecond, CPUSeconds, PeakMemoryBytes float64
	}
}

func subjectRunOf(t *testing.T, p *plugin.Process) subjectRun {
	t.Helper()
	var result struct{ Runs []subjectRun }
	must(t, json.Unmarshal([]byte(p.Stdout()), &result))
	return result.Runs[0]
}

// findings leaves out those that a busy machine brings, and says whether there were any.
func (r subjectRun) findings() (codes []string, busy bool) {
	for _, f := range r.Findings {
		if slices.Contains([]string{"generator-saturated", "slow-storage", "apf-queueing"}, f.Code) {
			busy = true
		} else {
			codes = append(codes, f.Code)
		}
	}
	return codes, busy
}

func buildOperator(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "operator")
	if out, err := exec.Command("go", "build", "-tags", "e2e", "-ldflags", "-s -w", "-o", path, "../internal/operator").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// withSubject starts a run on the cluster or, without one, on a core that serves Doodads.
func withSubject(t *testing.T, c *cluster.Cluster, spec string, rest ...string) *plugin.Process {
	t.Helper()
	args := []string{"run", "-", "-o", "json"}
	if c != nil {
		c.DefineWithStatus(t, "Doodad")
		args = append(args, "--yes", "--kubeconfig", c.Kubeconfig(t))
	} else {
		settings, definition := filepath.Join(t.TempDir(), "core.yaml"), filepath.Join(t.TempDir(), "doodads.yaml")
		must(t, os.WriteFile(definition, []byte(doodadManifest), 0o600))
		must(t, os.WriteFile(settings, fmt.Appendf(nil, "{apiVersion: cpload/v1, kind: CoreConfig, spec: {manifests: [%q]}}", definition), 0o600))
		args = append(args, "--core-config", settings)
	}
	return plugin.Start(t, plugin.Command{Args: append(args, rest...), Stdin: profile(spec), Env: []string{"PATH=" + os.Getenv("PATH")}})
}

func TestSubjectFaultsGetTheirFindingAndNoOther(t *testing.T) {
	operator := buildOperator(t)
	faults := []string{"", "hot-loop", "uncached-reads", "unchanged-writes", "conflict-loop", "unscoped-watch", "falling-behind"}
	for _, target := range []string{"core", "kube-apiserver"} {
		t.Run(target, func(t *testing.T) {
			var runs []*plugin.Process
			var c *cluster.Cluster
			if target != "core" {
				c = newest(t)
			}
			for _, fault := range faults {
				args := []string{"--set", "fault=" + fault, "--", operator, "--fault=$(params.fault)", "--qps=150"}
				if fault == "falling-behind" {
					args = []string{"--duration", "10s", "--", operator, "--qps=6", "--workers=1"}
				}
				if c != nil { // a namespace each keeps the operators apart
					namespace := c.TenantNamespace(t)
					args = append(append([]string{"-n", namespace}, args...), "--namespace="+namespace)
				}
				runs = append(runs, withSubject(t, c, doodads, args...))
			}
			for i, p := range runs {
				if code := p.Wait(); code != 0 && code != 4 { // so many at once may make a generator late
					t.Fatalf("%s: exit %d", faults[i], code)
				}
				r := subjectRunOf(t, p)
				t.Logf("%-16s %.1f calls for each object, %.1f/s at rest, %+v", faults[i], r.Subject.CallsPerObject, r.Subject.IdleCallsPerSecond, r.Findings)
				codes, busy := r.findings()
				if busy && faults[i] != "falling-behind" { // behind a slow server, any operator does
					codes = slices.DeleteFunc(codes, func(code string) bool { return code == "falling-behind" })
				}
				equal(t, "the findings of "+faults[i], strings.Join(codes, " "), faults[i])
				if faults[i] == "falling-behind" && !busy && !strings.Contains(fmt.Sprint(r.Findings), "a flat 6 calls a second") {
					t.Error("its rate of calls is not given")
				}
			}
		})
	}
}

func TestSubjectCountsEqualTheAuditLogs(t *testing.T) {
	c := newest(t)
	audit := c.Audit(t)
	p := withSubject(t, c, doodads, "--threshold", "callsPerObject=2,idleCalls=0", "--",
		"sh", "-c", `echo said-$1; exec "$0" --finalizer --leader-elect`, buildOperator(t), "hunter2").Exits(3).Says("callsPerObject <= 2", "with your rights")
	r := subjectRunOf(t, p)
	logged, recorded := map[string]int{}, map[string]int{}
	for _, request := range audit() {
		if o := request.ObjectRef; strings.HasPrefix(request.UserAgent, "operator/") {
			logged[request.Verb+" "+strings.TrimRight(strings.TrimRight(o.Resource+"."+o.APIGroup, ".")+"/"+o.Subresource, "/")]++
		}
	}
	for _, call := range r.Subject.Calls {
		if strings.HasPrefix(call.Resource, "/") {
			call.Resource = ""
		}
		recorded[call.Verb+" "+call.Resource] += call.Count
	}
	equalCounts(t, "calls", recorded, logged)
	between(t, "calls for each object", r.Subject.CallsPerObject, 4, 7)
	equal(t, "idle calls", r.Subject.IdleCallsPerSecond, 0)
	between(t, "memory", r.Subject.PeakMemoryBytes, 10<<20, 200<<20)
	between(t, "CPU", r.Subject.CPUSeconds, 0.01, 30)
	equal(t, "an argument is shown", strings.Contains(p.Stdout()+p.Stderr(), "hunter2"), false)
	leavesNoDoodad(t, c, r.ID)
}

func TestSubjectLeavesNothingHoweverItEnds(t *testing.T) {
	c, operator := newest(t), buildOperator(t)
	long := strings.Replace(doodads, "duration: 4s", "duration: 1m", 1)
	for name, end := range map[string]struct {
		script string
		signal syscall.Signal
		exit   int
		says   string
	}{
		"Ctrl-C":           {`exec "$0" --finalizer`, syscall.SIGINT, 130, "Stopping"},
		"ignoring SIGTERM": {`trap '' TERM; "$0"; sleep 600`, syscall.SIGINT, 130, "was killed"},
		"cpload killed":    {`exec "$0"`, syscall.SIGKILL, -1, ""},
		"a crash":          {`"$0" & until [ -e "$1.crash" ]; do sleep 0.1; done; echo out of luck; exit 7`, 0, 1, "out of luck"},
		"never connecting": {`echo no such flag; exit 2`, 0, 1, "no such flag"},
	} {
		t.Run(name, func(t *testing.T) {
			note, target := filepath.Join(t.TempDir(), "note"), c
			if end.signal == syscall.SIGKILL {
				target = nil
			}
			p := withSubject(t, target, long, "--", "sh", "-c", `sleep 600 & echo $$ $! "$KUBECONFIG" > "$1"; `+end.script, operator, note)
			if name != "never connecting" {
				p.AwaitLoad()
				time.Sleep(time.Second)
				must(t, os.WriteFile(note+".crash", nil, 0o600))
			}
			if end.signal != 0 {
				p.Signal(end.signal)
			}
			p.Exits(end.exit).Says(end.says)
			equal(t, "the output is in the result", strings.Contains(p.Stdout(), "out of luck"), false)
			noted, err := os.ReadFile(note)
			must(t, err)
			words := strings.Fields(string(noted))
			left := func() bool {
				_, err := os.Stat(words[2])
				return err == nil || isRunning(words[0]) || isRunning(words[1])
			}
			for deadline := time.Now().Add(10 * time.Second); left(); time.Sleep(20 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("one of %q is left", words)
				}
			}
			leavesNoDoodad(t, c, p.RunID())
		})
	}
}

// leavesNoDoodad allows for the operator's own objects, since the tests' cluster collects no garbage.
func leavesNoDoodad(t *testing.T, c *cluster.Cluster, runID string) {
	t.Helper()
	list, err := c.Client.Discovery().RESTClient().Get().AbsPath("/apis", cluster.CustomGroup, "v1/doodads").DoRaw(t.Context())
	must(t, err)
	equal(t, "a Doodad is left", strings.Contains(string(list), runID), false)
}

// isRunning takes a zombie for ended, since a container may have nobody to reap it.
func isRunning(pid string) bool {
	id, _ := strconv.Atoi(pid)
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return syscall.Kill(id, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func TestSubjectsAreComparedAndTheSlowerIsExplained(t *testing.T) {
	binaries, err := cluster.Binaries(cluster.Newest)
	must(t, err)
	settings := filepath.Join(t.TempDir(), "core.yaml")
	must(t, os.WriteFile(settings, []byte("{apiVersion: cpload/v1, kind: CoreConfig, spec: {nodes: {count: 3}}}"), 0o600))
	p := plugin.Start(t, plugin.Command{Stdin: profile(`
  duration: 5s
  params: {qps: 20}
  objects:
    - name: apps
      count: 0
      template:
        apiVersion: apps/v1
        kind: Deployment
        spec:
          selector: {matchLabels: {app: "$(object.name)"}}
          template: {metadata: {labels: {app: "$(object.name)"}}, spec: {containers: [{name: app, image: example.com/app}]}}
      await: [{name: available, for: condition=Available, timeout: 1m}]
  clients: [{name: users, STEADY, rate: 3, requests: [{verb: create, objects: apps}]}]`), Args: []string{
		"ab", "-", "--core-config", settings, "--repeat", "1", "--base", "params.qps=5", "--candidate", "params.qps=200", "--",
		filepath.Join(binaries, "kube-controller-manager"), "--kubeconfig=$(KUBECONFIG)", "--secure-port=0", "--leader-elect=false",
		"--controllers=deployment,replicaset", "--kube-api-qps=$(params.qps)", "--kube-api-burst=$(params.qps)",
	}}).Exits(0)
	t.Log(p.Stdout())
	said := strings.Join(strings.Fields(p.Stdout()), " ")
	for text, want := range map[string]bool{
		"a flat 5 calls a second": true, "Diagnosis of the candidate": false,
		"[hot-loop]": false, "[uncached-reads]": false, "[unchanged-writes]": false, "[conflict-loop]": false, "[unscoped-watch]": false,
	} {
		equal(t, text, strings.Contains(said, text), want)
	}
}

func TestTheRequestsOfAnOperatorThatAlreadyRunsAreShownAsEveryones(t *testing.T) {
	c := newest(t)
	c.DefineWithStatus(t, "Doodad")
	operator, err := child.Start(exec.Command(buildOperator(t), "--kubeconfig", c.Kubeconfig(t)))
	must(t, err)
	defer operator.Kill()
	_, shown, _ := strings.Cut(cpload(t, c.Endpoint, doodads, "run", "-", "--yes").Exits(0).Stdout(), "Other requests")
	shown, _, _ = strings.Cut(shown, "\n\n")
	t.Log(shown)
	for text, want := range map[string]bool{"everyone's": true, "create secrets 2": true, "update doodads": true, "create doodads": false} {
		equal(t, text, strings.Contains(strings.Join(strings.Fields(shown), " "), text), want)
	}
}

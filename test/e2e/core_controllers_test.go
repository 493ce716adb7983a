//go:build e2e

package e2e

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

// workload is the least manifest of a kind. In spec, POD stands for a template that asks for the real scheduler.
func workload(apiVersion, kind, name, spec string) string {
	return strings.NewReplacer(
		"SELECTOR", "selector: {matchLabels: {app: "+name+"}}",
		"POD", "metadata: {labels: {app: "+name+"}}, spec: {schedulerName: "+cluster.SchedulerName+", containers: [{name: c, image: 'i:1'}]",
	).Replace(fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n", apiVersion, kind, name, spec))
}

func deploymentOf(name string, replicas int) string {
	return workload("apps/v1", "Deployment", name, fmt.Sprintf("replicas: %d, SELECTOR, template: {POD}}", replicas))
}

// settles waits until the sorted words that a command prints are want, and then stay so for a few looks.
func (k kubectl) settles(t *testing.T, args, want string) {
	t.Helper()
	var got string
	for deadline, looks := time.Now().Add(2*time.Minute), 0; looks < 3; time.Sleep(100 * time.Millisecond) {
		out, err := k.command(t, args).CombinedOutput()
		if got, looks = strings.Join(slices.Sorted(slices.Values(strings.Fields(string(out)))), " "), looks+1; got != want || err != nil {
			looks = 0
		}
		if time.Now().After(deadline) {
			t.Fatalf("kubectl %s:\n got %s\nwant %s", args, got, want)
		}
	}
}

func TestTheRealControllersRunOnTheCore(t *testing.T) {
	s := serve(t, "--core-config", coreSettings(t, "{nodes: {count: 3}}"))
	cluster.RunControllerManager(t, s.kubeconfig)
	cluster.RunScheduler(t, s.kubeconfig, cluster.SchedulerName)
	k := newKubectl(t, cluster.Newest, s.kubeconfig)
	k.says(t, "create -f -", deploymentOf("web", 4)+
		workload("apps/v1", "StatefulSet", "db", "replicas: 2, SELECTOR, template: {POD}}")+
		workload("apps/v1", "DaemonSet", "agent", "SELECTOR, template: {POD}}")+
		workload("batch/v1", "Job", "once", "parallelism: 2, template: {POD, restartPolicy: Never}}")+
		workload("batch/v1", "CronJob", "yearly", "schedule: '@yearly', jobTemplate: {spec: {template: {POD, restartPolicy: Never}}}}")+
		workload("v1", "Service", "web", "selector: {app: web}, ports: [{port: 80}]"), `(\S+ created\n){6}`)
	// The controller starts one Job for the runs that have been missed.
	k.says(t, `patch cronjob yearly --subresource=status --type=merge -p {"status":{"lastScheduleTime":"2020-06-01T00:00:00Z"}}`, "", `\S+ patched`)

	// A pod runs only once it is bound, and only the real scheduler binds these.
	const running = "get pods -o jsonpath={range.items[*]}{.metadata.labels.app}/{.status.phase}{'\\n'}{end}"
	k.settles(t, running, strings.Repeat("agent/Running ", 3)+strings.Repeat("db/Running ", 2)+strings.Repeat("once/Running ", 2)+
		strings.Repeat("web/Running ", 4)+"yearly/Running")
	k.settles(t, "get pods -l app=agent -o jsonpath={.items[*].spec.nodeName}", "stand-in-0 stand-in-1 stand-in-2")
	k.settles(t, "get endpointslices -l kubernetes.io/service-name=web -o jsonpath={.items[*].endpoints[*].conditions.ready}", "true true true true")
	k.settles(t, "get events --field-selector=reason=Scheduled,involvedObject.name=db-0 -o jsonpath={.items[*].reportingComponent}", cluster.SchedulerName)

	t.Run("a rolling update and its undo", func(t *testing.T) {
		for object, pods := range map[string]int{"deployment/web": 4, "statefulset/db": 2, "daemonset/agent": 3} {
			for _, step := range [][2]string{{"set image " + object + " c=i:2", "i:2 "}, {"rollout undo " + object, "i:1 "}} {
				k.says(t, step[0], "", `\S+ (image updated|rolled back)`)
				k.says(t, "rollout status --timeout=2m "+object, "", `.*(successfully rolled out|complete[^\n]*)`)
				k.settles(t, "get pods -l app="+path.Base(object)+" -o jsonpath={.items[*].spec.containers[0].image}", strings.TrimSpace(strings.Repeat(step[1], pods)))
			}
		}
	})
	t.Run("a Job completes", func(t *testing.T) {
		pods, err := k.command(t, "get pods -l app=once -o name").Output()
		must(t, err)
		k.says(t, `patch --subresource=status --type=merge -p {"status":{"phase":"Succeeded"}} `+string(pods), "", `(\S+ patched\n){2}`)
		k.says(t, "wait --for=condition=Complete --timeout=2m job/once", "", `\S+ condition met`)
	})
	t.Run("a drain keeps to a budget", func(t *testing.T) {
		k.says(t, "create poddisruptionbudget db --selector=app=db --min-available=2", "", `\S+ created`)
		k.settles(t, "get poddisruptionbudget db -o jsonpath={.status.currentHealthy}", "2")
		k.says(t, "drain -l cpload/stand-in --pod-selector=app=db --timeout=1s", "", `failed: .*would violate the pod's disruption budget.*`)
		k.says(t, `patch poddisruptionbudget db -p {"spec":{"minAvailable":0}}`, "", `\S+ patched`)
		k.settles(t, "get poddisruptionbudget db -o jsonpath={.status.disruptionsAllowed}", "2")
		k.says(t, "drain -l cpload/stand-in --pod-selector=app=db --timeout=2m", "", `.*db-. evicted.*db-. evicted.*`)
		k.says(t, "uncordon -l cpload/stand-in", "", `(\S+ uncordoned\n){3}`)
	})
	t.Run("cascading deletes", func(t *testing.T) { cascadingDeletes(t, k) })
}

// The same steps, with the same outcomes, show that those are what a cluster does.
func TestCascadingDeletesOnARealServer(t *testing.T) {
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest})
	must(t, err)
	t.Cleanup(c.Close)
	kubeconfig := c.Kubeconfig(t)
	cluster.RunControllerManager(t, kubeconfig)
	cascadingDeletes(t, newKubectl(t, cluster.Newest, kubeconfig))
}

// cascadingDeletes holds one Deployment's pods with a finalizer, to see who waits for them.
func cascadingDeletes(t *testing.T, k kubectl) {
	for policy, want := range map[string]struct{ held, released string }{
		"background": {"Pod:ReplicaSet:deleted Pod:ReplicaSet:deleted", ""},
		"foreground": {"Deployment::deleted Pod:ReplicaSet:deleted Pod:ReplicaSet:deleted ReplicaSet:Deployment:deleted", ""},
		"orphan":     {"Pod:ReplicaSet: Pod:ReplicaSet: ReplicaSet::", "Pod:ReplicaSet: Pod:ReplicaSet: ReplicaSet::"},
	} {
		// Each object is shown as its kind, its owner's kind, and whether it is being deleted.
		show := "get deployments,replicasets,pods -l app=" + policy + ` -o go-template={{range(.items)}}{{.kind}}:` +
			`{{range(.metadata.ownerReferences)}}{{.kind}}{{end}}:{{if(.metadata.deletionTimestamp)}}deleted{{end}}{{"\n"}}{{end}}`
		manifest := strings.NewReplacer(
			"metadata: {name: ", "metadata: {labels: {app: "+policy+"}, name: ", "metadata: {labels:", "metadata: {finalizers: [example.com/f], labels:",
		).Replace(deploymentOf(policy, 2))
		k.says(t, "create -f -", manifest, `\S+ created`)
		k.settles(t, show, "Deployment:: Pod:ReplicaSet: Pod:ReplicaSet: ReplicaSet:Deployment:")
		k.says(t, "delete deployment "+policy+" --wait=false --cascade="+policy, "", `.* deleted.*`)
		k.settles(t, show, want.held)
		pods, err := k.command(t, "get pods -o name -l app="+policy).Output()
		must(t, err)
		k.says(t, `patch --type=merge -p {"metadata":{"finalizers":null}} `+string(pods), "", `(\S+ patched\n){2}`)
		k.settles(t, show, want.released)
	}
}

//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

func (c jobCluster) pullSecret(t *testing.T) {
	home, login := c.TenantNamespace(t), `{"auths":{"example.invalid":{"password":"made-up"}}}`
	for name, kind := range map[string]corev1.SecretType{"registry": corev1.SecretTypeDockerConfigJson, "other": corev1.SecretTypeOpaque} {
		_, err := c.Client.CoreV1().Secrets(home).Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Type: kind, StringData: map[string]string{corev1.DockerConfigJsonKey: login},
		}, metav1.CreateOptions{})
		must(t, err)
	}
	spec := sharedGets("pulled", "1s")
	plan := func(flags ...string) *plugin.Process {
		return dryRun(t, c.Endpoint, spec, append(flags, threeWorkers...)...)
	}
	prints(t, plan("--image-pull-secret", "registry", "-n", home).Exits(0), "imagePullSecrets:\n      - name: registry")
	plan("--image-pull-secret", "registry").Exits(0).Says("pass NAMESPACE/registry")
	plan("--image-pull-secret", home+"/other").Exits(1).Says("not for a registry")
	plan("--image-pull-secret", "a/b/c").Exits(2).Says("--image-pull-secret")
	equal(t, "a dry run shows the login", strings.Contains(plan("--image-pull-secret", home+"/registry").Exits(0).Stdout(), ".dockerconfigjson"), false)

	p := c.launch(t, spec, "--image-pull-secret", home+"/registry")
	p.AwaitLoad()
	name := "cpload-" + p.RunID() + "-workers"
	job, err := c.Client.BatchV1().Jobs(name).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	copied, err := c.Client.CoreV1().Secrets(name).Get(t.Context(), job.Spec.Template.Spec.ImagePullSecrets[0].Name, metav1.GetOptions{})
	must(t, err)
	equal(t, "the copy", string(copied.Data[corev1.DockerConfigJsonKey]), login)
	c.drains(t, p.Exits(0).RunID())
}

func (c jobCluster) awaitVerifyAndReuse(t *testing.T) {
	operate(t, c.Cluster, "Shard", func(int64) bool { return false })
	spec := awaited("Shard", 6, `{for: condition=Ready, timeout: 20s}`, `
  duration: 2s
  clients:
    - {name: users, count: 3, STEADY, rate: 15, requests: [{verb: create, objects: dbs}], watches: [{objects: dbs}]}
    - {name: others, count: 3, STEADY, rate: 30, requests: [{verb: get, objects: dbs}, {verb: patch, objects: dbs}, {verb: get, path: /metrics/slis}]}`)
	id := c.launch(t, strings.Replace(spec, "2s", "200ms", 1), "--keep").Exits(0).Says("--reuse").RunID()
	r := c.launch(t, spec, "--reuse", id, "--verify").Exits(0).Result().Runs[0]
	flawless(t, r)
	l := timing(t, r, "ready", "create")
	equal(t, "objects that were timed", [2]int{l.Expected, l.Reached}, [2]int{30, 30})
	between(t, "their p50", l.Latency.P50Ms, 300, 2000)
	between(t, "events checked, of each worker's watch", r.Consistency.Checked["watch-order"], 3*30, 1000)
	cpload(t, c.Endpoint, "", "cleanup", "--yes", "--run-id", id).Exits(0)
	t.Parallel() // the namespace controller takes five seconds to start
	withinAMinute(func() bool { return len(c.Objects(t, id))+len(c.Objects(t, r.ID)) == 0 })
	leavesNothing(t, c.Cluster, id)
	leavesNothing(t, c.Cluster, r.ID)
}

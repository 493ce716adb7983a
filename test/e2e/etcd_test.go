//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

func command(t *testing.T, stdin string, args ...string) *plugin.Process {
	t.Helper()
	return plugin.Start(t, plugin.Command{Args: args, Stdin: stdin})
}

func configMap(name string, size int) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"k": strings.Repeat("x", size)}}
}

func TestAcknowledgedWritesSurviveKill9(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "data")
	s := serve(t, "--etcd-data-dir", dir)
	command(t, "", "serve", "--kubeconfig-out", "k", "--etcd-data-dir", dir).Exits(1).Says(dir, "in use")
	k := newKubectl(t, cluster.Newest, s.kubeconfig)
	k.says(t, "create -f -", "apiVersion: v1\nkind: List\nitems: ["+gadgetDefinition+"]", `\S+ created`)
	k.says(t, "wait --for=condition=Established crd/gadgets.example.com", "", `\S+ condition met`)
	k.says(t, "create -f -", fmt.Sprintf(gadget, "kept", ""), `\S+ created`)

	var mu sync.Mutex
	var writers sync.WaitGroup
	acknowledged, maps := map[string]string{}, s.client(t).CoreV1().ConfigMaps("default")
	for w := range 8 {
		writers.Go(func() {
			for i := range 5000 {
				made, err := maps.Create(ctx, configMap(fmt.Sprintf("m-%d-%d", w, i), 100), metav1.CreateOptions{})
				if err != nil {
					return
				}
				mu.Lock()
				acknowledged[made.Name] = made.ResourceVersion
				mu.Unlock()
			}
		})
	}
	s.Await("300 writes", func() bool { mu.Lock(); defer mu.Unlock(); return len(acknowledged) >= 300 })
	s.Signal(syscall.SIGKILL)
	s.Wait()
	writers.Wait()

	s = serve(t, "--etcd-data-dir", dir)
	maps = s.client(t).CoreV1().ConfigMaps("default")
	found, err := maps.List(ctx, metav1.ListOptions{})
	must(t, err)
	next, err := maps.Create(ctx, configMap("next", 1), metav1.CreateOptions{})
	must(t, err)
	revision := func(m *corev1.ConfigMap) int { n, _ := strconv.Atoi(m.ResourceVersion); return n }
	t.Logf("%d writes acknowledged, %d found", len(acknowledged), len(found.Items))
	for _, m := range found.Items {
		between(t, m.Name+"'s revision", revision(&m), 1, revision(next)-1)
		if acknowledged[m.Name] == m.ResourceVersion {
			delete(acknowledged, m.Name)
		}
	}
	equal(t, "acknowledged writes lost", len(acknowledged), 0)
	newKubectl(t, cluster.Newest, s.kubeconfig).says(t, "get gadgets -o name", "", `\S+/kept`)
}

func TestASpentQuotaAndTheWayBack(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "data")
	flags := []string{"--etcd-data-dir", dir, "--etcd-quota", "4Mi"}
	p := command(t, profile(`
  duration: 3s
  objects: [{name: o, resource: configmaps, count: 4, size: 100Ki}]
  clients: [{name: g, qps: -1, concurrency: 2, requests: [{verb: update, objects: o}, {verb: get, objects: o}]}]`),
		"run", "-", "-o", "json", "--etcd-quota", "4Mi")
	p.Wait()
	for _, series := range p.Result().Runs[0].Series {
		equal(t, series.Verb+" fails", series.Failed > 0, series.Verb == "update")
		equal(t, series.Verb+"s that met storage-full", series.Rejections["storage-full"], series.Failed)
	}

	s := serve(t, flags...)
	maps := s.client(t).CoreV1().ConfigMaps("default")
	_, err := maps.Create(ctx, configMap("doomed", 1), metav1.CreateOptions{})
	must(t, err)
	_, err = maps.Create(ctx, configMap("big", 1), metav1.CreateOptions{})
	for i := 0; err == nil && i < 2000; i++ {
		_, err = maps.Update(ctx, configMap("big", 100_000+i), metav1.UpdateOptions{})
	}
	equal(t, "the refusal", fmt.Sprint(err), "etcdserver: mvcc: database space exceeded")
	// A core must start on a full store, or nothing could be done about it.
	s.Signal(syscall.SIGTERM)
	s.Exits(0)
	maps = serve(t, flags...).client(t).CoreV1().ConfigMaps("default")
	must(t, maps.Delete(ctx, "doomed", metav1.DeleteOptions{}))

	files, _ := filepath.Glob(filepath.Join(dir, "*", "member", "snap", "db"))
	equal(t, "database files", len(files), 1)
	for _, step := range []struct {
		task          string
		large, writes bool
	}{{"status", true, false}, {"compact", true, false}, {"defragment", false, false}, {"disarm", false, true}} {
		shown := command(t, "", "etcd", step.task, "--etcd-data-dir", dir).Exits(0).Stdout()
		equal(t, "an alarm is shown after "+step.task, strings.Contains(shown, "NOSPACE"), !step.writes)
		file, err := os.Stat(files[0])
		must(t, err)
		equal(t, "the file is large after "+step.task, file.Size() > 3<<20, step.large)
		_, err = maps.Create(ctx, configMap("after", 1), metav1.CreateOptions{})
		equal(t, "a write succeeds after "+step.task, err == nil, step.writes)
	}
}

const steadyPatches = `
  duration: 2s
  objects: [{name: o, resource: configmaps, count: 20}]
  clients: [{name: g, STEADY, rate: 40, requests: [{verb: patch, objects: o}], watches: [{objects: o}]}]`

func TestAnExternalEtcdIsConfirmedAndLeftAsItWas(t *testing.T) {
	url := cluster.OutsideEtcd(t)
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, DialTimeout: time.Minute})
	must(t, err)
	defer etcd.Close()
	mine, err := etcd.Put(t.Context(), "/cpload/default/mine", "kept")
	must(t, err)
	look := func(options ...clientv3.OpOption) (keys, revision int64) {
		all, err := etcd.Get(t.Context(), "", append(options, clientv3.WithPrefix())...)
		must(t, err)
		return all.Count, all.Header.Revision
	}
	for _, args := range []string{"run -", "serve --kubeconfig-out k", "etcd compact", "etcd defragment", "etcd disarm"} {
		args := append(strings.Fields(args), "--etcd-servers")
		command(t, profile(steadyPatches), append(args, url)...).Exits(1).Says(url, "not confirmed")
		command(t, profile(steadyPatches), append(args, newest(t).EtcdURL(), "--yes")...).Exits(1).Says("/registry/")
	}
	_, revision := look()
	equal(t, "the revision before any confirmation", revision, mine.Header.Revision)

	flawless(t, command(t, profile(steadyPatches), "run", "-", "-o", "json", "--yes", "--etcd-servers", url).Exits(0).Result().Runs[0])
	keys, revision := look()
	equal(t, "keys left", keys, 1)
	equal(t, "the run's 80 patches reached etcd", revision > mine.Header.Revision+80, true)
	look(clientv3.WithRev(mine.Header.Revision)) // fails if it was compacted
}

func TestFaultsAreMarkedAndLoseNoEvent(t *testing.T) {
	settings := coreSettings(t, `{storage: {backend: etcd, members: 3, timeout: 2s}, faults: [
  {at: 500ms, action: stop-member, member: leader, for: 2s}, {at: 4s, action: close-watches}, {at: 1h, action: expire-history}]}`)
	saved := filepath.Join(t.TempDir(), "result.json")
	command(t, profile(steadyPatches), "run", "-", "--duration", "8s", "--core-config", settings, "--out", saved).Exits(0)
	r := plugin.ReadResult(t, saved).Runs[0]
	between(t, "patches that succeeded", r.Totals.Succeeded, 160, 320)
	equal(t, "failures other than storage-error", r.Totals.Failed-r.Totals.Rejections["storage-error"], 0)
	equal(t, "missed events", watchesOf(t, r, "g").Missed, 0)
	equal(t, "restarts of the watch", watchesOf(t, r, "g").Restarts, 1)
	for _, format := range []string{"table", "html"} {
		shown := command(t, "", "report", saved, "-o", format).Exits(0).Stdout()
		for _, text := range []string{"(the leader) stopped", "restarted", "watches closed", "the run ended before the fault expire-history"} {
			equal(t, format+" says "+text, strings.Contains(shown, text), true)
		}
	}
}

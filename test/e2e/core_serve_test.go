//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

func TestAServeThatFailsKeepsTheRunningCoresKubeconfig(t *testing.T) {
	s := serve(t)
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	must(t, err)
	before, err := os.ReadFile(s.kubeconfig)
	must(t, err)
	taken := strings.TrimPrefix(config.Host, "https://")
	for _, flags := range [][]string{{"--listen", taken}, {"--core-config", coreSettings(t, "{manifests: [absent.yaml]}")}} {
		second := command(t, "", append([]string{"serve", "--kubeconfig-out", s.kubeconfig}, flags...)...)
		equal(t, "the second serve fails", second.Wait() != 0, true)
		after, _ := os.ReadFile(s.kubeconfig)
		equal(t, "the kubeconfig is as it was", string(after) == string(before), true)
	}

	// The file of a core that has died must not pass for that of a ready one.
	s.Signal(syscall.SIGKILL)
	s.Wait()
	command(t, "", "serve", "--kubeconfig-out", s.kubeconfig, "--core-config", coreSettings(t, "{manifests: [absent.yaml]}")).Wait()
	_, err = os.Stat(s.kubeconfig)
	equal(t, "a dead core's kubeconfig is gone", errors.Is(err, fs.ErrNotExist), true)
}

func TestAClustersEtcdIsRefusedWhateverItsPrefix(t *testing.T) {
	events := cluster.OutsideEtcd(t)
	c, err := cluster.Start(cluster.Options{Version: cluster.Newest, Flags: []string{"--etcd-prefix=/kubernetes.io", "--etcd-servers-overrides=/events#" + events}})
	must(t, err)
	t.Cleanup(c.Close)
	_, err = c.Client.CoreV1().Events("default").Create(t.Context(),
		&corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "e"}, InvolvedObject: corev1.ObjectReference{Namespace: "default"}}, metav1.CreateOptions{})
	must(t, err)
	for _, url := range []string{c.EtcdURL(), events} {
		for _, args := range []string{"etcd compact", "etcd defragment", "etcd disarm", "serve --kubeconfig-out k"} {
			command(t, "", append(strings.Fields(args), "--yes", "--etcd-servers", url)...).Exits(1).Says("/kubernetes.io/", "a real cluster's")
		}
	}
}

func dialEtcd(t *testing.T, url string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, DialTimeout: time.Minute})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func TestAForeignKeyMakesTheCoreUnreadyAndIsSaid(t *testing.T) {
	url := cluster.OutsideEtcd(t)
	s := serve(t, "--yes", "--etcd-servers", url)
	client := s.client(t).CoreV1()
	watcher, err := client.Pods("").Watch(t.Context(), metav1.ListOptions{})
	must(t, err)
	_, err = dialEtcd(t, url).Put(t.Context(), "/cpload/default/notes/todo", "hunter2")
	must(t, err)
	s.Await("the error", func() bool { return strings.Contains(s.Stderr(), "no longer ready") })
	for _, path := range []string{"/readyz", "/api/v1/pods", "/api/v1/pods?resourceVersion=0"} {
		body, err := client.RESTClient().Get().RequestURI(path).DoRaw(t.Context())
		equal(t, path+" fails, and names the key", err != nil && strings.Contains(string(body), "notes/todo"), true)
	}
	s.Await("the end of the watch", func() bool {
		select {
		case <-watcher.ResultChan():
			return true
		default:
			return false
		}
	})
	s.Signal(syscall.SIGTERM)
	s.Exits(1).Says("notes/todo", "remove it")
	equal(t, "the value is printed", strings.Contains(s.Stderr(), "hunter2"), false)
	command(t, "", "serve", "--kubeconfig-out", "k", "--yes", "--etcd-servers", url).Exits(1).Says("notes/todo")
}

func TestConsistentReadsThroughEtcdsProxy(t *testing.T) {
	// The embedded etcd is a release whose reports of progress the core trusts. The proxy does not pass them on.
	host := serve(t, "--etcd-members", "1")
	host.Await("its messages", func() bool { return strings.Contains(host.Stderr(), "is ready") })
	url := regexp.MustCompile(`http://[\d.:]+`).FindString(host.Stderr())
	s := serve(t, "--yes", "--core-config", coreSettings(t, "{storage: {name: behind}}"), "--etcd-servers", cluster.EtcdProxy(t, url))
	etcd, maps := dialEtcd(t, url), s.client(t).CoreV1().ConfigMaps("default")
	for i := range 5 {
		_, err := maps.Create(t.Context(), configMap(fmt.Sprint("m", i), 1), metav1.CreateOptions{})
		must(t, err)
		_, err = etcd.Put(t.Context(), "/elsewhere", "v")
		must(t, err)
		list, err := maps.List(t.Context(), metav1.ListOptions{TimeoutSeconds: new(int64(20))})
		must(t, err)
		equal(t, "objects listed", len(list.Items), i+1)
	}
}

func TestOldVersionsOfALargeObjectAreBounded(t *testing.T) {
	const versions = 200
	client := serve(t, "--core-config", coreSettings(t, "{watchCache: {maxBytes: 8Mi}}")).client(t)
	maps := client.CoreV1().ConfigMaps("default")
	for _, name := range []string{"large", "small"} {
		_, err := maps.Create(t.Context(), configMap(name, 1), metav1.CreateOptions{})
		must(t, err)
	}
	for i := range versions {
		_, err := maps.Update(t.Context(), configMap("large", 1_000_000+i), metav1.UpdateOptions{})
		must(t, err)
		// Its first page asks the core to keep this version for the second.
		_, err = maps.List(t.Context(), metav1.ListOptions{Limit: 1})
		must(t, err)
	}
	// The collector's goal is twice what was live, so all the versions would make it over 400 MB.
	between(t, "the heap's goal in MB", sumOf(t, client, "go_memstats_next_gc_bytes", "")/1e6, 1, versions)
}

func TestAReadyCoreServesEveryKindOfItsManifests(t *testing.T) {
	var fields strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&fields, "f%d: {type: string}, ", i)
	}
	var definitions string
	for _, d := range [][2]string{{"Gadget", fields.String()}, {"Widget", ""}} {
		definitions += fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.example.test}, spec: {
  group: example.test, scope: Namespaced, names: {plural: %[1]ss, kind: %[2]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {%[3]s}}}}]}}
`, strings.ToLower(d[0]), d[0], d[1])
	}
	manifests := filepath.Join(t.TempDir(), "definitions.yaml")
	must(t, os.WriteFile(manifests, []byte(definitions), 0o600))
	s := serve(t, "--core-config", coreSettings(t, fmt.Sprintf("{manifests: [%q]}", manifests)))
	served, err := s.client(t).Discovery().ServerResourcesForGroupVersion("example.test/v1")
	must(t, err)
	equal(t, "kinds served at the start", len(served.APIResources), 2)
}

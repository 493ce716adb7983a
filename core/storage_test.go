package core_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/core"
)

const defaultMaps = "/api/v1/namespaces/default/configmaps"

func onEtcd() core.Config {
	cfg := core.DefaultConfig()
	cfg.Storage.Backend = core.BackendEtcd
	return cfg
}

func named(name string) string { return `{"metadata":{"name":"` + name + `"}}` }

func versionIn(answer string) string {
	return regexp.MustCompile(`"resourceVersion":"(\d+)"`).FindStringSubmatch(answer)[1]
}

func TestReplicasSeeEachOthersWritesAtOnce(t *testing.T) {
	ctx, first, cfg := t.Context(), startCore(t, onEtcd()), onEtcd()
	cfg.Storage.Endpoints = first.EtcdEndpoints()
	replicas := []*core.Server{first, startCore(t, cfg)}
	cfg.Storage.Name = "stranger"
	stranger := startCore(t, cfg).RESTConfig()
	for i := range 30 {
		name := fmt.Sprint("m", i)
		written := send(ctx, replicas[i%2].RESTConfig(), "POST "+defaultMaps, named(name))
		if got := send(ctx, replicas[1-i%2].RESTConfig(), "GET "+defaultMaps+"/"+name, ""); got[:3] != "200" || versionIn(got) != versionIn(written) {
			t.Fatalf("wrote %s\nread %s", written, got)
		}
		if got := send(ctx, stranger, "GET "+defaultMaps+"/"+name, ""); got[:3] != "404" {
			t.Fatalf("a core with another name read %s", got)
		}
	}
}

func TestAReplicaFinishesTheDeletionsThatAnotherBegan(t *testing.T) {
	const held = `"finalizers":["example.com/hold"]`
	staying, cfg := startCore(t, onEtcd()), onEtcd()
	cfg.Storage.Endpoints = staying.EtcdEndpoints()
	leaving := startCore(t, cfg)
	h := household{t, leaving.RESTConfig(), map[string]string{}}
	h.add("owner")
	h.add("dependent", "owner")
	h.patch("dependent", held)
	h.delete("owner", "Foreground")
	converse(t, h.config,
		exchange{"POST /api/v1/namespaces", named("brief"), "201"},
		exchange{"POST /api/v1/namespaces/brief/configmaps", `{"metadata":{"name":"held",` + held + `}}`, "201"},
		exchange{"DELETE /api/v1/namespaces/brief", "", "200"},
	)
	if err := leaving.Close(); err != nil {
		t.Fatal(err)
	}

	h.config = staying.RESTConfig()
	h.patch("dependent", `"finalizers":null`)
	converse(t, h.config, exchange{"PATCH /api/v1/namespaces/brief/configmaps/held" + asMerge, `{"metadata":{"finalizers":null}}`, "200"})
	t.Run("namespace", func(t *testing.T) { awaitAnswer(t, h.config, "/api/v1/namespaces/brief", "404") })
	t.Run("foreground", func(t *testing.T) { awaitAnswer(t, h.config, defaultMaps+"/owner", "404") })
}

func TestPeriodicCompactionLeavesWatchesAlone(t *testing.T) {
	cfg := onEtcd()
	cfg.Storage.CompactionInterval = 100 * time.Millisecond
	ctx, server := t.Context(), startCore(t, cfg)
	config := server.RESTConfig()
	since := versionIn(send(ctx, config, "POST "+defaultMaps, named("big")))
	for i := range 20 {
		send(ctx, config, "PUT "+defaultMaps+"/big", fmt.Sprintf(`{"metadata":{"name":"big"},"data":{"k":"%0200000d"}}`, i))
	}
	cfg.Storage = onEtcd().Storage
	cfg.Storage.Endpoints = server.EtcdEndpoints()
	etcd := must(core.OpenEtcd(ctx, cfg.Storage))
	defer etcd.Close()
	written := 0
	eventually(t, "the 4 MB of old revisions are dropped", func() bool {
		written++ // etcd counts the freed pages at its next commit
		send(ctx, config, "POST /api/v1/namespaces", named(fmt.Sprint("n", written)))
		member := etcd.Members(ctx)[0]
		return member.Err == nil && member.BytesInUse < 2<<20
	})
	if got := send(ctx, config, "GET "+defaultMaps+"?watch=1&timeoutSeconds=1&resourceVersion="+since, ""); strings.Count(got, `"MODIFIED"`) != 20 {
		t.Errorf("the watch gave %.300s", got)
	}
}

func TestFaultsHappenInOrderAndAreUndone(t *testing.T) {
	cfg := core.DefaultConfig()
	cfg.Faults = []core.Fault{
		{At: 2 * time.Millisecond, Action: core.StallStore, For: 300 * time.Millisecond},
		{At: time.Millisecond, Action: core.ExpireHistory}, {At: time.Millisecond, Action: core.CloseWatches},
	}
	ctx, server := t.Context(), startCore(t, cfg)
	config, watched := server.RESTConfig(), make(chan string)
	old := versionIn(send(ctx, config, "POST "+defaultMaps, named("a")))
	now := versionIn(send(ctx, config, "POST "+defaultMaps, named("b")))
	go func() { watched <- send(ctx, config, "GET "+defaultMaps+"?watch=1&resourceVersion="+now, "") }()
	eventually(t, "the watch is open", func() bool {
		return strings.Contains(send(ctx, config, "GET /metrics", ""), `resource="configmaps",scope="namespace",subresource="",verb="WATCH",version="v1"} 1`)
	})
	var told []string
	server.RunFaults(ctx, func(event core.FaultEvent) {
		if told = append(told, event.Text); event.Text != "store stalled" {
			return
		}
		for query, want := range map[string]string{"?resourceVersion=0": "200", "?timeout=50ms": "504"} {
			if got := send(ctx, config, "GET "+defaultMaps+query, ""); got[:3] != want {
				t.Errorf("%s in a stall: %s", query, got)
			}
		}
	})
	if want := []string{"history expired", "watches closed", "store stalled", "store resumed"}; !slices.Equal(told, want) {
		t.Errorf("told %q, want %q", told, want)
	}
	if got := <-watched; got != "200 " {
		t.Errorf("the closed watch gave %q", got)
	}
	if got := send(ctx, config, "GET "+defaultMaps+"?watch=1&resourceVersion="+old, ""); !strings.Contains(got, `"code":410`) {
		t.Errorf("resuming from expired history gave %s", got)
	}
	if got := send(ctx, config, "POST "+defaultMaps, named("c")); got[:3] != "201" {
		t.Errorf("a write after the stall: %s", got)
	}
}

func TestStorageAndFaultSettings(t *testing.T) {
	if _, err := core.ParseConfig("", must(os.ReadFile("testdata/config-v1-whole.yaml"))); err != nil {
		t.Error(err)
	}
	for spec, want := range map[string]string{
		"storage: {dataDir: d}":                                                  "storage.dataDir: the memory backend has none",
		"storage: {backend: etcd, members: 2}":                                   "storage.members: 2 is not 1, 3 or 5",
		"storage: {backend: etcd, endpoints: ['h:1'], quota: 1Gi}":               "storage.quota: is for the embedded etcd",
		"storage: {backend: etcd, endpoints: ['https://u:hunter2@h:1']}":         "storage.endpoints[0]: must be like",
		"storage: {backend: etcd, endpoints: ['http://h:1'], caFile: ca}":        "is plain http",
		"storage: {name: ../registry}":                                           "storage.name",
		"faults: [{at: 1s, action: stop-member}]":                                "faults[0].action: only members of the embedded etcd",
		"faults: [{at: 1s, action: Stall_Store}]":                                "faults[0].for: a stall needs a length",
		"faults: [{action: stop-member, member: 1}], storage: {backend: 'ETCD'}": "faults[0].member",
	} {
		_, err := core.ParseConfig("core.yaml", []byte("apiVersion: cpload/v1\nkind: CoreConfig\nspec: {"+spec+"}"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

// onSample unpacks a data folder that a release wrote.
func onSample(t *testing.T, name string) core.Config {
	cfg := onEtcd()
	cfg.Storage.DataDir = t.TempDir()
	sample := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/" + name))))))
	for entry, err := sample.Next(); err == nil; entry, err = sample.Next() {
		if path := filepath.Join(cfg.Storage.DataDir, entry.Name); entry.FileInfo().IsDir() {
			err = os.MkdirAll(path, 0o700)
		} else {
			err = os.WriteFile(path, must(io.ReadAll(sample)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return cfg
}

func TestADataFolderOfFormat1Opens(t *testing.T) {
	converse(t, startCore(t, onSample(t, "data-v1.tar.gz")).RESTConfig(),
		exchange{"GET /api/v1/namespaces/kept/configmaps/settings", "", `200.*"colour":"green"`},
		exchange{"GET /apis/apps/v1/namespaces/kept/deployments/web", "", `200.*"replicas":3`},
		exchange{"GET /apis/example.com/v1/namespaces/kept/widgets/w", "", `200.*"resourceVersion":"41".*"size":7`},
		exchange{"POST " + defaultMaps, named("new"), "201"},
	)
}

// The sample's objects have few defaults, and one is of a kind that was custom then and is built in now.
func TestObjectsStoredWithoutDefaultsAreReadWithThem(t *testing.T) {
	const in, job = "/namespaces/default/", "/apis/batch/v1/namespaces/default/jobs/j"
	converse(t, startCore(t, onSample(t, "data-v1-workloads.tar.gz")).RESTConfig(),
		exchange{"GET /api/v1" + in + "pods", "", `200.*"imagePullPolicy":"Always".*"schedulerName":"default-scheduler"`},
		exchange{"PATCH /api/v1" + in + "pods/p" + asMerge, `{"metadata":{"labels":{"l":"v"}}}`, `200.*"generation":1`},
		exchange{"GET /apis/apps/v1" + in + "statefulsets/s", "", `200.*"podManagementPolicy":"OrderedReady".*"revisionHistoryLimit":10`},
		exchange{"GET " + job, "", `200.*"backoffLimit":6,"selector":{"matchLabels":{"batch.kubernetes.io/controller-uid":"[0-9a-f-]{36}"}}`},
		exchange{"PATCH " + job + asMerge, `{"spec":{"parallelism":2}}`, `200.*"generation":2.*"selector"`},
		exchange{"GET /api/v1" + in + "services/web", "", `200.*"clusterIP":"10\.`},
		exchange{"GET /apis/storage.k8s.io/v1/csidrivers", "", `200.*"name":"d".*"attachRequired":true,"podInfoOnMount":true`},
		exchange{"DELETE /apis/storage.k8s.io/v1/csidrivers/d", "", "200"},
	)
}

func TestHistorySettings(t *testing.T) {
	for size, want := range map[string]string{"1Mi": "", "0": "", "1Ti": "", "256": "watchCache.maxBytes: 256 bytes is not from 1Mi to 1Ti", "2Ti": "watchCache.maxBytes"} {
		_, err := core.ParseConfig("core.yaml", []byte("apiVersion: cpload/v1\nkind: CoreConfig\nspec: {watchCache: {maxBytes: "+size+"}}"))
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", size, err, want)
		}
	}
}

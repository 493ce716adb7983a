package etcd

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestDataFolder(t *testing.T) {
	o := ClusterOptions{Dir: filepath.Join(t.TempDir(), "data"), Members: 1}
	first := start(t, o)
	storeOptions := options(first.Endpoints()...)
	written := put(t, dial(t, storeOptions), "k", "v", 0)
	if _, err := StartCluster(t.Context(), o); !errors.Is(err, ErrInUse) {
		t.Fatalf("a second start: %v", err)
	}
	if got, err := EndpointsIn(o.Dir); err != nil || !slices.Equal(got, first.Endpoints()) {
		t.Fatalf("EndpointsIn = %v, %v", got, err)
	}
	if info, err := os.Stat(o.Dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("the folder: %v, %v", info, err)
	}
	check(t, first.Close())
	if _, err := EndpointsIn(o.Dir); !errors.Is(err, ErrNotRunning) {
		t.Fatalf("EndpointsIn after Close: %v", err)
	}

	listen(t, first.layout.Addresses[0].Client)
	listen(t, first.layout.Addresses[0].Peer)
	storeOptions.Endpoints = start(t, o).Endpoints()
	s := dial(t, storeOptions)
	if got, err := s.Get(t.Context(), "k"); err != nil || string(got.Value) != "v" || got.Revision != written {
		t.Fatalf("after reopening: %+v, %v", got, err)
	}
	if next := put(t, s, "k", "w", written); next <= written {
		t.Fatalf("revision %d after %d", next, written)
	}
}

func TestRefusedFolders(t *testing.T) {
	for _, tc := range []struct{ file, content, want string }{
		{"notes.txt", "mine", "not a core's data folder"},
		{"cluster.json", `{"format":2,"members":{}}`, "use a newer release"},
		{"cluster.json", `{"name":"mine"}`, "damaged"},
		{"cluster.json", `{"format":1,"members":3,"addresses":[{},{},{}]}`, "member count is 3, not 1"},
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, tc.file), []byte(tc.content), 0o600))
		if _, err := StartCluster(t.Context(), ClusterOptions{Dir: dir, Members: 1}); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %s", err, tc.want)
		}
		if got, err := os.ReadFile(filepath.Join(dir, tc.file)); err != nil || string(got) != tc.content {
			t.Errorf("%s became %q, %v", tc.file, got, err)
		}
	}
}

func TestStoredValueFormat(t *testing.T) {
	if got := unstamp([]byte("cpl\x01123456789012value")); string(got) != "value" {
		t.Errorf("a value of format 1 reads as %q", got)
	}
}

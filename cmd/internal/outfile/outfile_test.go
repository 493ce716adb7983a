package outfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/internal/check"
)

func TestWriteReplacesThroughALinkAndLeavesNoDraft(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := os.WriteFile(file, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(file, link); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()

	err = Check(link)
	if got, _ := os.ReadFile(file); err != nil || string(got) != "old" {
		t.Errorf("after Check: %q, %v", got, err)
	}
	err = Write(link, []byte("new"), 0o666)
	if got, _ := os.ReadFile(file); err != nil || string(got) != "new" {
		t.Errorf("after Write: %q, %v", got, err)
	}
	seen := make([]byte, 3)
	if _, err := reader.Read(seen); err != nil || string(seen) != "old" {
		t.Errorf("an open reader saw %q, %v: the file was overwritten in place", seen, err)
	}
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
		t.Errorf("the permissions became %v", info.Mode())
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestCheckNamesThePathAndTheCause(t *testing.T) {
	dir := t.TempDir()
	for path, cause := range map[string]string{dir: "folder", filepath.Join(dir, "missing", "file"): "no such file"} {
		if err := Check(path); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestADeviceIsNotReplaced(t *testing.T) {
	if _, info, err := resolve(os.DevNull); err != nil || info.Mode().IsRegular() {
		t.Fatalf("got %v, %v", info, err)
	}
	if err := Write(os.DevNull, []byte("x"), 0o666); err != nil {
		t.Error(err)
	}
}

func TestADanglingLinkIsWrittenThrough(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "link")
	check.Must(t, os.Symlink("new", link))
	check.Must(t, Check(link))
	check.Must(t, Write(link, []byte("x"), 0o666))
	target, err := os.Readlink(link)
	check.Must(t, err)
	got, err := os.ReadFile(filepath.Join(dir, target))
	check.Must(t, err)
	check.Equal(t, "the content", string(got), "x")
}

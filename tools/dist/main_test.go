package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// testRelease has the real template, and a line of text for each binary.
func testRelease(version string, platforms ...string) release {
	return release{
		version: version, platforms: platforms,
		template: string(must(os.ReadFile("../../.krew.yaml"))), licence: []byte("terms"),
		compile: func(p platform) ([]byte, error) { return []byte("for " + p.String()), nil },
	}
}

func unpack(name string, data []byte) (members []string) {
	add := func(info fs.FileInfo, content io.Reader) {
		members = append(members, fmt.Sprintf("%s %v %s", info.Name(), info.Mode(), must(io.ReadAll(content))))
	}
	if strings.HasSuffix(name, ".zip") {
		for _, file := range must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File {
			add(file.FileInfo(), must(file.Open()))
		}
		return members
	}
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(data))))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return members
		}
		add(must(header, err).FileInfo(), archive)
	}
}

func TestEveryPlatformHasItsBinaryLicenceAndChecksum(t *testing.T) {
	files := must(testRelease("v1.2.3").build())
	if len(files) != 7 {
		t.Errorf("got the files %q", slices.Sorted(maps.Keys(files)))
	}
	for suffix, binary := range map[string]string{
		"linux_amd64.tar.gz":  "kubectl-cpload -rwxr-xr-x for linux/amd64",
		"linux_arm64.tar.gz":  "kubectl-cpload -rwxr-xr-x for linux/arm64",
		"darwin_amd64.tar.gz": "kubectl-cpload -rwxr-xr-x for darwin/amd64",
		"darwin_arm64.tar.gz": "kubectl-cpload -rwxr-xr-x for darwin/arm64",
		"windows_amd64.zip":   "kubectl-cpload.exe -rwxr-xr-x for windows/amd64",
	} {
		name := "kubectl-cpload_v1.2.3_" + suffix
		if got, want := unpack(name, files[name]), []string{"LICENSE -rw-r--r-- terms", binary}; !slices.Equal(got, want) {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
		sum := sha256.Sum256(files[name])
		for file, want := range map[string]string{
			checksumsName: fmt.Sprintf("%x  %s\n", sum, name),
			manifestName:  fmt.Sprintf("/download/v1.2.3/%s\n      sha256: %x\n", name, sum),
		} {
			if !strings.Contains(string(files[file]), want) {
				t.Errorf("%s lacks %q:\n%s", file, want, files[file])
			}
		}
	}
}

func TestALaterBuildGivesTheSameBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := must(testRelease("v1.2.3").build())
		time.Sleep(48 * time.Hour)
		if !maps.EqualFunc(first, must(testRelease("v1.2.3").build()), bytes.Equal) {
			t.Error("the two builds differ")
		}
	})
}

func TestANarrowReleaseReplacesOnlyTheOneBefore(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "notes.md"), nil, 0o666),
		testRelease("v1.2.3").write(dir),
		testRelease("v0.0.0-g0123456-dirty", "darwin/arm64").write(dir),
	); err != nil {
		t.Fatal(err)
	}
	broken := testRelease("v2.0.0")
	broken.compile = func(platform) ([]byte, error) { return nil, errors.New("no compiler") }
	if broken.write(dir) == nil {
		t.Error("a failed build was not reported")
	}
	want := []string{checksumsName, manifestName, "kubectl-cpload_v0.0.0-g0123456-dirty_darwin_arm64.tar.gz", "notes.md"}
	if got := must(fs.Glob(os.DirFS(dir), "*")); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	manifest := string(must(os.ReadFile(filepath.Join(dir, manifestName))))
	if strings.Count(manifest, "selector:") != 1 || !strings.Contains(manifest, want[2]) {
		t.Errorf("the manifest is not for darwin/arm64 alone:\n%s", manifest)
	}
}

func TestBadInputIsRefusedBeforeAnyBuild(t *testing.T) {
	for _, c := range []struct{ version, platform, want string }{
		{"1.2.3", "linux/amd64", "such as v1.2.3"},
		{"v1.2", "linux/amd64", "such as v1.2.3"},
		{"6b409f1", "linux/amd64", "such as v1.2.3"},
		{"v1.2.3", "linux/x86", "from linux/amd64, linux/arm64"},
	} {
		r := testRelease(c.version, "linux/arm64", c.platform)
		r.compile = nil
		if _, err := r.build(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s for %s: got %v, want %q", c.version, c.platform, err, c.want)
		}
	}
}

// Command dist builds a release from the repository's root: an archive for each
// platform in .krew.yaml, their checksums, and the krew manifest. The same source,
// version and Go toolchain give the same bytes.
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

const (
	manifestName  = "cpload.yaml"
	checksumsName = "checksums.txt"
	archiveGlob   = "kubectl-cpload_v*"
)

type release struct {
	version  string
	template string
	licence  []byte
	// platforms are OS/ARCH pairs; none means all that the template has.
	platforms []string
	compile   func(platform) ([]byte, error)
}

func main() {
	goCommand := flag.String("go", "go", "the go command")
	tag := flag.String("version", "", "the version to stamp, such as v1.2.3")
	platforms := flag.String("platforms", "", "OS/ARCH pairs, between commas or spaces (default: all)")
	out := flag.String("out", "dist", "the folder to write to")
	flag.Parse()
	if err := run(*goCommand, *tag, *platforms, *out); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(goCommand, tag, platforms, out string) error {
	template, err := os.ReadFile(".krew.yaml")
	if err != nil {
		return err
	}
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	return release{
		version: tag, template: string(template), licence: licence,
		platforms: strings.Fields(strings.ReplaceAll(platforms, ",", " ")),
		compile:   func(p platform) ([]byte, error) { return compile(goCommand, tag, p) },
	}.write(out)
}

// write replaces the release in dir, once every platform has been built.
func (r release) write(dir string) error {
	files, err := r.build()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if stale, _ := filepath.Match(archiveGlob, entry.Name()); stale && !entry.IsDir() {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// build returns the release's files by name.
func (r release) build() (map[string][]byte, error) {
	if _, err := version.ParseSemantic(r.version); err != nil || !strings.HasPrefix(r.version, "v") || strings.TrimSpace(r.version) != r.version {
		return nil, fmt.Errorf("krew would refuse the version %q; set VERSION to a semantic one with a v, such as v1.2.3", r.version)
	}
	// The template names the archives, so it is read once before they have checksums.
	_, platforms, err := r.manifest(nil)
	if err != nil {
		return nil, err
	}
	files, sums := map[string][]byte{}, map[string]string{}
	for _, p := range platforms {
		binary, err := r.compile(p)
		if err != nil {
			return nil, fmt.Errorf("building for %s: %w", p, err)
		}
		name := p.archive()
		if files[name], err = pack(name, member{"LICENSE", 0o644, r.licence}, member{p.Bin, 0o755, binary}); err != nil {
			return nil, fmt.Errorf("packing %s: %w", name, err)
		}
		sums[name] = fmt.Sprintf("%x", sha256.Sum256(files[name]))
	}
	var checksums bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		fmt.Fprintf(&checksums, "%s  %s\n", sums[name], name)
	}
	files[checksumsName] = checksums.Bytes()
	files[manifestName], _, err = r.manifest(sums)
	return files, err
}

func compile(goCommand, tag string, p platform) ([]byte, error) {
	fmt.Fprintf(os.Stderr, "Building %s\n", p.archive())
	dir, err := os.MkdirTemp("", "cpload-dist")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := filepath.Join(dir, p.Bin)
	// Without the VCS stamp, a source tarball builds to the same bytes as a checkout.
	cmd := exec.Command(goCommand, "build", "-buildvcs=false", "-ldflags", "-s -w -X main.version="+tag, "-o", binary, "./cmd/kubectl-cpload")
	// The builder's own settings must not reach a release: GOAMD64=v3 would not start on an older CPU.
	cmd.Env = append(os.Environ(), "GOOS="+p.Selector.MatchLabels.OS, "GOARCH="+p.Selector.MatchLabels.Arch,
		"CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off")
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

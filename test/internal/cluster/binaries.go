//go:build e2e

package cluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The Kubernetes versions that the tests cover.
const (
	Oldest = "1.32.3"
	Newest = "1.34.3"
)

// Binaries returns the folder that holds kube-apiserver and kubectl of a version:
// the folder in KUBEBUILDER_ASSETS (a list, like PATH) that has it, or else one
// in the user's cache, which micromamba fills from conda-forge.
func Binaries(version string) (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("KUBEBUILDER_ASSETS")) {
		if holds(dir, version) == nil {
			return filepath.Abs(dir)
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "kubectl-cpload", "kubernetes-"+version)
	dir := filepath.Join(prefix, "bin")
	if holds(dir, version) == nil {
		return dir, nil
	}
	// An interrupted install leaves a folder that micromamba refuses.
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	out, err := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+version, "kubernetes-client="+version).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("no kube-apiserver %s: add a folder that holds it and kubectl to KUBEBUILDER_ASSETS, "+
			"or install micromamba to fetch them from conda-forge: %w\n%s", version, err, out)
	}
	return dir, holds(dir, version)
}

// Kubectl returns the path of a real kubectl, of the newest version that the tests cover.
func Kubectl() (string, error) {
	dir, err := Binaries(Newest)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "kubectl"), nil
}

func holds(dir, version string) error {
	if dir == "" {
		return errors.New("no folder")
	}
	out, err := exec.Command(filepath.Join(dir, "kube-apiserver"), "--version").Output()
	if err != nil {
		return fmt.Errorf("running kube-apiserver in %s: %w", dir, err)
	}
	// A packager may add a suffix, as in v1.32.3-dirty.
	got, _, _ := strings.Cut(strings.NewReplacer("Kubernetes v", "", "+", "-", "\n", "").Replace(string(out)), "-")
	if got != version {
		return fmt.Errorf("kube-apiserver in %s is %q, not %s", dir, out, version)
	}
	_, err = os.Stat(filepath.Join(dir, "kubectl"))
	return err
}

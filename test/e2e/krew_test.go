//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/child"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// krewUser has kubectl and krew, an empty home, and no other settings.
type krewUser struct{ home, tools, krewRoot string }

func newKrewUser(t *testing.T, krewDir string) krewUser {
	u := krewUser{home: t.TempDir(), tools: t.TempDir(), krewRoot: t.TempDir()}
	kubectl, err := cluster.Kubectl()
	must(t, err)
	must(t, os.Symlink(kubectl, filepath.Join(u.tools, "kubectl")))
	must(t, os.Symlink(filepath.Join(krewDir, "krew"), filepath.Join(u.tools, "kubectl-krew")))
	must(t, os.Symlink(filepath.Join(krewDir, "validate-krew-manifest"), filepath.Join(u.tools, "validate-krew-manifest")))
	return u
}

// run runs one of the user's tools in an empty folder, and returns its stdout.
func (u krewUser) run(t *testing.T, code int, stdin, tool string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(u.tools, tool), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{
		"HOME=" + u.home, "TMPDIR=" + t.TempDir(), "KREW_ROOT=" + u.krewRoot, "KREW_NO_UPGRADE_CHECK=1",
		"PATH=" + u.tools + ":" + filepath.Join(u.krewRoot, "bin"),
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	process, err := child.Start(cmd)
	must(t, err)
	if got := process.ExitCode(); got != code {
		t.Fatalf("%s %q: exit %d, want %d\n%s%s", tool, args, got, code, &stdout, &stderr)
	}
	return stdout.String()
}

// textIn returns what the pattern's group matches in a file, which it must do once.
func textIn(t *testing.T, path, pattern string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	matches := regexp.MustCompile(pattern).FindAllSubmatch(data, -1)
	if len(matches) != 1 {
		t.Fatalf("%s matches %s %d times, want once", path, pattern, len(matches))
	}
	return string(matches[0][1])
}

func TestKrew(t *testing.T) {
	dist, krewDir := os.Getenv("CPLOAD_DIST"), os.Getenv("CPLOAD_KREW")
	if dist == "" || krewDir == "" {
		t.Fatal("CPLOAD_DIST or CPLOAD_KREW is not set: use make e2e E2E_FLAGS='-run Krew'")
	}
	manifest := filepath.Join(dist, "cpload.yaml")
	version, uri := textIn(t, manifest, `version: (\S+)`), textIn(t, manifest, `uri: (\S+)`)
	u := newKrewUser(t, krewDir)

	t.Run("validates", func(t *testing.T) {
		// The validator downloads and installs the archive, so its copy of the manifest points at loopback.
		downloads := httptest.NewServer(http.FileServer(http.Dir(dist)))
		defer downloads.Close()
		text, err := os.ReadFile(manifest)
		must(t, err)
		local := filepath.Join(t.TempDir(), "cpload.yaml")
		must(t, os.WriteFile(local, bytes.Replace(text, []byte(uri), []byte(downloads.URL+"/"+filepath.Base(uri)), 1), 0o600))
		u.run(t, 0, "", "validate-krew-manifest", "-manifest", manifest, "-skip-install")
		u.run(t, 0, "", "validate-krew-manifest", "-manifest", local)
	})

	u.run(t, 1, "", "kubectl", "cpload", "version")
	u.run(t, 0, "", "kubectl", "krew", "install", "--manifest", manifest, "--archive", filepath.Join(dist, filepath.Base(uri)))

	t.Run("is stamped and static", func(t *testing.T) {
		if got := u.run(t, 0, "", "kubectl", "cpload", "version"); !strings.HasPrefix(got, "kubectl-cpload "+version+" ") {
			t.Errorf("the manifest is for %s, but the plugin says %q", version, got)
		}
		info, err := buildinfo.ReadFile(filepath.Join(u.krewRoot, "bin", "kubectl-cpload"))
		must(t, err)
		for _, want := range []debug.BuildSetting{{Key: "CGO_ENABLED", Value: "0"}, {Key: "-trimpath", Value: "true"}} {
			equal(t, "built with "+want.Key+"="+want.Value, slices.Contains(info.Settings, want), true)
		}
	})

	t.Run("runs", func(t *testing.T) {
		var result plugin.Result
		out := u.run(t, 0, "", "kubectl", "cpload", "run", "read-heavy", "--target", "core", "--duration", "2s", "--scale", "0.2", "-o", "json")
		must(t, json.Unmarshal([]byte(out), &result))
		equal(t, "target", result.Target.Kind, "core")
		flawless(t, result.Runs[0])
		u.run(t, 2, "not a profile", "kubectl", "cpload", "run", "-", "--target", "core")
	})

	t.Run("completes", func(t *testing.T) {
		recipe := exec.Command("sh", "-ec", textIn(t, "../../docs/guide.md", "```sh\n(cat > kubectl_complete-cpload[^`]*)```"))
		recipe.Dir = u.tools
		must(t, recipe.Run())
		kubeconfig := filepath.Join(t.TempDir(), "config")
		must(t, os.WriteFile(kubeconfig, []byte("contexts: [{name: staging, context: {}}]"), 0o600))
		for _, c := range []struct {
			args []string
			want string
		}{
			{[]string{"sw"}, "sweep :4"},
			{[]string{"run", "read"}, "read-heavy :0"},
			{[]string{"run", "--target", ""}, "cluster core :4"},
			{[]string{"run", "-o", "js"}, "json :4"},
			{[]string{"run", "--kubeconfig", kubeconfig, "--context", ""}, "staging :4"},
			{[]string{"report", ""}, "json yaml yml :8"},
		} {
			out := u.run(t, 0, "", "kubectl", append([]string{"__complete", "cpload"}, c.args...)...)
			words := strings.Fields(regexp.MustCompile(`\t.*`).ReplaceAllString(out, ""))
			equal(t, strings.Join(c.args, " "), strings.Join(words, " "), c.want)
		}
	})
}

//go:build e2e

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

// bare starts a run with no kubeconfig but what env and flags give.
func bare(t *testing.T, env []string, flags ...string) *plugin.Process {
	t.Helper()
	return plugin.Start(t, plugin.Command{Args: append([]string{"run", "-", "-o", "json"}, flags...), Env: env, Stdin: profile(brief)})
}

func TestWithNoKubeconfigTheTargetIsTheCore(t *testing.T) {
	result := bare(t, nil).Exits(0).Says("core").Result()
	equal(t, "target", result.Target.Kind, "core")
	flawless(t, result.Runs[0])
}

func TestAnAmbientKubeconfigIsTheTarget(t *testing.T) {
	c := newest(t)
	target := bare(t, []string{"KUBECONFIG=" + c.Kubeconfig(t)}, "--yes").Exits(0).Result().Target
	equal(t, "target", [4]string{target.Kind, target.Context, target.Server, target.User}, [4]string{"cluster", cluster.Alice, c.URL, cluster.Alice})
	if !strings.HasPrefix(target.Version, "v"+cluster.Newest) {
		t.Errorf("version %q, want v%s", target.Version, cluster.Newest)
	}
}

func TestAClusterThatWasMeantIsNeverReplacedByTheCore(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	must(t, os.WriteFile(empty, nil, 0o600))
	for name, c := range map[string]struct{ env, flags []string }{
		"--yes":                 {flags: []string{"--yes"}},
		"--target cluster":      {flags: []string{"--target", "cluster"}},
		"--context":             {flags: []string{"--context", "production"}},
		"an empty --kubeconfig": {flags: []string{"--kubeconfig", empty}},
		"a lost --kubeconfig":   {flags: []string{"--kubeconfig", empty + "-not"}},
		"an empty KUBECONFIG":   {env: []string{"KUBECONFIG=" + empty}},
		"a lost KUBECONFIG":     {env: []string{"KUBECONFIG=" + empty + "-not"}},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "stdout", bare(t, c.env, c.flags...).Exits(1).Stdout(), "")
		})
	}
}

func TestAnUnreachableServerCannotRun(t *testing.T) {
	// The port stays ours, so that no other program can be on it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			connection.Close()
		}
	}()
	address := listener.Addr().String()
	p := start(t, cluster.Endpoint{URL: "https://" + address}, brief).Exits(1).Says(address)
	equal(t, "stdout", p.Stdout(), "")
}

func TestTheCoreIgnoresAnAmbientKubeconfig(t *testing.T) {
	for _, flag := range []string{"--target=core", "--max-requests-inflight=100"} {
		t.Run(flag, func(t *testing.T) {
			c := newest(t)
			audit := c.Audit(t)
			result := bare(t, []string{"KUBECONFIG=" + c.Kubeconfig(t)}, flag, "--yes").Exits(0).Result()
			equal(t, "target", result.Target.Kind, "core")
			equal(t, "requests to the cluster", len(audit()), 0)
		})
	}
}

func TestBadUsageAndInputExitTwo(t *testing.T) {
	c := harmless(t)
	for name, flags := range map[string][]string{
		"the core and --context":             {"--target=core", "--context", cluster.Alice},
		"the core and --kubeconfig":          {"--target=core", "--kubeconfig", c.Kubeconfig(t)},
		"the core and --server":              {"--target=core", "--server", c.URL},
		"a core's flag and --target cluster": {"--max-requests-inflight=10", "--target=cluster"},
		"an unknown target":                  {"--target=moon"},
		"an unknown format":                  {"-o=poem"},
		"an unknown flag":                    {"--faster"},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "stdout", bare(t, nil, flags...).Exits(2).Stdout(), "")
		})
	}
	t.Run("a misspelt field", func(t *testing.T) {
		start(t, c.Endpoint, strings.Replace(brief, "duration", "duraton", 1)).Exits(2).Says("duraton", "duration")
	})
}

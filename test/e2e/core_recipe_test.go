//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/child"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

func TestTheRecipeForAControllerInCIRunsAsWritten(t *testing.T) {
	binaries, err := cluster.Binaries(cluster.Newest)
	must(t, err)
	recipe := textIn(t, "../../docs/core.md", "(?s)## Benchmark a controller in CI.*?```sh\n(.*?)```")
	for name, c := range map[string]struct {
		script string
		exit   int
	}{
		"as written":                     {recipe, 0},
		"with a controller that is idle": {strings.NewReplacer("deployment,replicaset", "replicaset", "timeout: 30s", "timeout: 1s", "duration: 10s", "duration: 4s").Replace(recipe), 3},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			must(t, os.Symlink(os.Getenv("CPLOAD_BINARY"), filepath.Join(home, "kubectl-cpload")))
			var output bytes.Buffer
			cmd := exec.Command("sh", "-ec", c.script)
			cmd.Dir, cmd.Stdout, cmd.Stderr = home, &output, &output
			cmd.Env = []string{"HOME=" + home, "PATH=" + strings.Join([]string{home, binaries, os.Getenv("PATH")}, string(os.PathListSeparator))}
			script, err := child.Start(cmd)
			must(t, err)
			if equal(t, "the exit code", script.ExitCode(), c.exit); t.Failed() {
				t.Fatal(output.String())
			}
			var result struct {
				Runs []struct {
					Lifecycle []struct{ Expected, Reached int }
				}
			}
			data, err := os.ReadFile(filepath.Join(home, "result.json"))
			must(t, err)
			must(t, json.Unmarshal(data, &result))
			timed := result.Runs[0].Lifecycle[0]
			equal(t, "every Deployment became Available", timed.Expected > 0 && timed.Reached == timed.Expected, c.exit == 0)
		})
	}
}

//go:build e2e

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
		says   string
	}{
		"as written":              {recipe, 0, `All are Available after \d+ s and \d{3,4} writes`},
		"with an idle controller": {strings.NewReplacer("deployment,replicaset", "replicaset", "-lt 60", "-lt 1").Replace(recipe), 1, "Only 0 of 100"},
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
			equal(t, "the exit code", script.ExitCode(), c.exit)
			equal(t, "it says "+c.says, regexp.MustCompile(c.says).Match(output.Bytes()), true)
			t.Log(output.String())
		})
	}
}

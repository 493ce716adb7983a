//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/faults"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

func fileWith(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestOutNeverReplacesAnInput(t *testing.T) {
	result := command(t, profile(brief), "run", "-", "--target=core", "-o=json").Exits(0).Stdout()
	a, b := fileWith(t, "a.json", result), fileWith(t, "b.json", command(t, profile(brief), "run", "-", "--target=core", "-o=json").Exits(0).Stdout())
	template := fileWith(t, "template.yaml", "{apiVersion: v1, kind: ConfigMap}")
	mine, kubeconfig := fileWith(t, "mine.yaml", profile(briefly("templateFile: "+template))), harmless(t).Kubeconfig(t)
	settings, link := fileWith(t, "core.yaml", "{apiVersion: cpload/v1, kind: CoreConfig, spec: {}}"), filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(mine, link))
	watched := newest(t).Kubeconfig(t)
	for out, args := range map[string][]string{
		mine:       {"run", mine, "--target=core"},
		link:       {"search", mine, "--target=core"},
		template:   {"run", mine, "--target=core"},
		settings:   {"ab", mine, "--base", "target=core", "--candidate", "core-config=" + settings},
		kubeconfig: {"get", "configmaps", "--yes", "--kubeconfig", kubeconfig},
		watched:    {"top", "--duration=1s", "--kubeconfig", watched},
		a:          {"compare", a, b},
		b:          {"trend", a, filepath.Dir(b)},
	} {
		before := contentOf(t, out)
		command(t, "", append(args, "--out", out)...).Exits(2).Says("is one of this command's inputs")
		equal(t, "after "+args[0], contentOf(t, out), before)
	}
}

func TestOutToStdoutIsWrittenThroughOnce(t *testing.T) {
	for name, mode := range map[string]int{"appended": os.O_APPEND, "from where the shell stands": 0} {
		t.Run(name, func(t *testing.T) {
			log, err := os.OpenFile(fileWith(t, "ci.log", ""), os.O_WRONLY|mode, 0)
			must(t, err)
			defer log.Close()
			fmt.Fprintln(log, "earlier")
			plugin.Start(t, plugin.Command{Args: []string{"run", "-", "--target=core", "--repeat=2", "--out", "/dev/stdout"}, Stdin: profile(brief), Stdout: log}).Exits(0)
			text, kept := strings.CutPrefix(contentOf(t, log.Name()), "earlier\n")
			equal(t, "the log is kept", kept, true)
			var result plugin.Result
			decoder := json.NewDecoder(strings.NewReader(text))
			must(t, decoder.Decode(&result))
			equal(t, "runs", len(result.Runs), 2)
			equal(t, "the table follows", strings.HasPrefix(strings.TrimSpace(text[decoder.InputOffset():]), "DONE"), true)
		})
	}
}

func TestCleanUpDoesNotWaitForAPipesReader(t *testing.T) {
	c, pipe := newest(t), filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	p := start(t, c.Endpoint, brief, "--out", pipe)
	p.AwaitLoad()
	p.Await("clean-up", func() bool { return len(c.Objects(t, p.RunID())) == 0 })
	flawless(t, plugin.ReadResult(t, pipe).Runs[0])
	p.Exits(0)
}

func TestAnInterruptedSetUpLeavesOutAlone(t *testing.T) {
	c, out := newest(t), fileWith(t, "result.json", "earlier")
	slow := &faults.Rule{Group: "setup", Method: http.MethodPost, Fault: func(n int, w http.ResponseWriter, r *http.Request, next http.Handler) {
		faults.When(func(int) bool { return strings.HasSuffix(r.URL.Path, "/configmaps") && !r.URL.Query().Has("dryRun") }, faults.Hang)(n, w, r, next)
	}}
	p := start(t, faults.Proxy(t, c.Endpoint, slow), brief, "--out", out)
	id := p.RunID()
	p.Signal(syscall.SIGINT)
	p.Exits(130)
	equal(t, "the earlier result", contentOf(t, out), "earlier")
	leavesNothing(t, c, id)
}

func TestAResultThatStdoutRefusesIsSaved(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("there is no /dev/full")
	}
	defer full.Close()
	p := plugin.Start(t, plugin.Command{Args: []string{"run", "-", "--target=core", "-o=json"}, Stdin: profile(brief), Stdout: full}).Exits(1)
	spare := regexp.MustCompile(`no space left on device; the result is in (\S+) instead`).FindStringSubmatch(p.Stderr())
	if spare == nil {
		t.Fatal("no spare file is named")
	}
	flawless(t, plugin.ReadResult(t, spare[1]).Runs[0])
}

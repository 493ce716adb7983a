//go:build e2e

// Package plugin runs the built kubectl-cpload as a user would, but cut off from
// the machine's own kubeconfig, home folder and in-cluster variables. A run that
// prints a token, or falls back to a default server, fails its test.
package plugin

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/child"
	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

// patience is far beyond any run of the tests. It turns a hang into a failure with output.
const patience = 3 * time.Minute

// Command is one invocation. It has no terminal.
type Command struct {
	Args []string
	// Env is added to an environment that has only an empty HOME.
	Env   []string
	Stdin string
	// Stdout, if set, takes the output in place of the Process.
	Stdout *os.File
	// Ulimit is one limit for the shell's ulimit, such as "-n 64".
	Ulimit string
}

// Process is a running invocation. It is killed when the test ends.
type Process struct {
	t              testing.TB
	args           []string
	child          *child.Process
	stdout, stderr output
}

// Start starts c in an empty folder. CPLOAD_BINARY names the program.
func Start(t testing.TB, c Command) *Process {
	t.Helper()
	binary := os.Getenv("CPLOAD_BINARY")
	if binary == "" {
		t.Fatal("CPLOAD_BINARY is not set: use make e2e, or set it to the full path of a built kubectl-cpload")
	}
	// client-go takes KUBERNETES_MASTER in place of localhost:8080, so a fall-back lands here and nowhere else.
	trap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the plugin fell back to the default server: %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(trap.Close)

	p, home := &Process{t: t, args: c.Args}, t.TempDir()
	cmd := exec.Command(binary, c.Args...)
	if c.Ulimit != "" {
		cmd = exec.Command("sh", append([]string{"-c", "ulimit " + c.Ulimit + ` && exec "$0" "$@"`, binary}, c.Args...)...)
	}
	cmd.Dir = home
	cmd.Env = append([]string{"HOME=" + home, "TMPDIR=" + t.TempDir(), "KUBERNETES_MASTER=" + trap.URL}, c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &p.stdout, &p.stderr
	if c.Stdout != nil {
		cmd.Stdout = c.Stdout
	}
	var err error
	if p.child, err = child.Start(cmd); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.child.Kill()
		if strings.Contains(p.Stdout()+p.Stderr(), cluster.Secret) {
			t.Error("a token was printed")
		}
		if t.Failed() {
			t.Logf("stderr of %q:\n%s", p.args, p.Stderr())
		}
	})
	return p
}

// Stdout returns the output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the messages so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Signal sends s.
func (p *Process) Signal(s syscall.Signal) {
	p.t.Helper()
	if err := p.child.Signal(s); err != nil {
		p.t.Fatalf("sending %v: %v", s, err)
	}
}

// Await waits until done reports true, which it must before the process ends.
func (p *Process) Await(what string, done func() bool) {
	p.t.Helper()
	deadline := time.After(patience)
	for !done() {
		select {
		case <-p.child.Done():
			if !done() {
				p.t.Fatalf("exit %d before %s", p.child.ExitCode(), what)
			}
		case <-deadline:
			p.t.Fatalf("still waiting for %s after %v", what, patience)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// AwaitLoad waits until timing has begun.
func (p *Process) AwaitLoad() {
	p.t.Helper()
	p.Await("the start of the load", func() bool { return strings.Contains(p.Stderr(), "Load started") })
}

var runIDLine = regexp.MustCompile(`Run ID: ([a-z0-9-]+)\s`)

// RunID waits for the ID of the first run.
func (p *Process) RunID() string {
	p.t.Helper()
	p.Await("a run ID", func() bool { return runIDLine.MatchString(p.Stderr()) })
	return runIDLine.FindStringSubmatch(p.Stderr())[1]
}

// Wait returns the exit code, or -1 if a signal ended the process.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.child.Done():
	case <-time.After(patience):
		_ = p.child.Signal(syscall.SIGQUIT) // for its stacks
		time.Sleep(time.Second)
		p.t.Fatalf("still running after %v", patience)
	}
	return p.child.ExitCode()
}

// Exits waits for the end, and stops the test unless the code is want.
func (p *Process) Exits(want int) *Process {
	p.t.Helper()
	if got := p.Wait(); got != want {
		p.t.Fatalf("exit %d, want %d", got, want)
	}
	return p
}

// Says checks that stderr holds each of texts.
func (p *Process) Says(texts ...string) *Process {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Stderr(), text) {
			p.t.Errorf("stderr does not say %q", text)
		}
	}
	return p
}

type output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

//go:build bench && e2e

package benchmarks

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/child"
)

var rounds = flag.Int("rounds", 5, "how many times each figure is measured; the median is reported")

// patience is far beyond any one measurement.
const patience = 5 * time.Minute

var table []string

func TestMain(m *testing.M) {
	code := m.Run()
	if len(table) > 0 {
		fmt.Printf("\n| What | Measured | Target | Met |\n|---|---|---|---|\n%s\n\n", strings.Join(table, "\n"))
	}
	os.Exit(code)
}

// row adds a line to the table printed at the end. A missed target does not fail the
// test: only a broken measurement does. Without a target, met is ignored.
func row(t *testing.T, what, figure, target string, met bool) {
	t.Helper()
	verdict := "**no**"
	switch {
	case target == "":
		verdict = ""
	case met:
		verdict = "yes"
	}
	line := fmt.Sprintf("| %s | %s | %s | %s |", what, figure, target, verdict)
	t.Log(line)
	table = append(table, line)
}

// interleave returns the median of each contender's figures. Every round runs them all and
// starts with another one, so that a drift of the machine favours none.
func interleave(contenders ...func() float64) []float64 {
	figures := make([][]float64, len(contenders))
	for round := range *rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			figures[i] = append(figures[i], contenders[i]())
		}
	}
	medians := make([]float64, len(contenders))
	for i := range medians {
		medians[i] = median(figures[i])
	}
	return medians
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// cpload returns the path of the binary under test.
func cpload(t *testing.T) string {
	t.Helper()
	binary := os.Getenv("CPLOAD_BINARY")
	if binary == "" {
		t.Fatal("CPLOAD_BINARY is not set: use make bench, or set it to the full path of a built kubectl-cpload")
	}
	return binary
}

// program is one invocation, in an empty folder that is also its HOME.
type program struct {
	path  string
	args  []string
	env   []string // there is nothing else but HOME and TMPDIR
	stdin string
}

// process is a started program. It is killed when the test ends.
type process struct {
	*child.Process
	t   *testing.T
	cmd *exec.Cmd
	dir string
}

// usage is what a program cost, from start to end.
type usage struct {
	cpu     time.Duration // user and system
	peakRSS int64         // bytes
	exit    int
	stdout  string
	stderr  string
}

func (p program) start(t *testing.T) *process {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.Command(p.path, p.args...)
	cmd.Dir, cmd.Env = dir, append([]string{"HOME=" + dir, "TMPDIR=" + dir}, p.env...)
	// Files, so that a program never waits for its reader.
	stdout, err := os.Create(filepath.Join(dir, "stdout"))
	must(t, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(dir, "stderr"))
	must(t, err)
	defer stderr.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(p.stdin), stdout, stderr
	started, err := child.Start(cmd)
	must(t, err)
	t.Cleanup(started.Kill)
	return &process{Process: started, t: t, cmd: cmd, dir: dir}
}

// run stops the test unless the program exits with 0 or one of alsoFine.
func (p program) run(t *testing.T, alsoFine ...int) usage {
	t.Helper()
	return p.start(t).wait(alsoFine...)
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// output returns what has been written so far to "stdout" or "stderr".
func (p *process) output(stream string) string {
	data, err := os.ReadFile(filepath.Join(p.dir, stream))
	must(p.t, err)
	return string(data)
}

// await waits until done reports true, which it must while the process runs.
func (p *process) await(what string, done func() bool) {
	p.t.Helper()
	deadline := time.After(patience)
	for !done() {
		select {
		case <-p.Done():
			p.t.Fatalf("%s ended before %s:\n%s", p.cmd.Path, what, p.output("stderr"))
		case <-deadline:
			p.t.Fatalf("still waiting for %s after %v", what, patience)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// wait stops the test unless the process exits with 0 or one of alsoFine.
func (p *process) wait(alsoFine ...int) usage {
	p.t.Helper()
	var u usage
	deadline := time.After(patience)
	for running := true; running; {
		// The peak that wait4 reports starts from the parent's size, so /proc is sampled instead.
		u.peakRSS = max(u.peakRSS, peakRSSOf(p.pid()))
		select {
		case <-p.Done():
			running = false
		case <-deadline:
			p.t.Fatalf("%s still runs after %v", p.cmd.Path, patience)
		case <-time.After(20 * time.Millisecond):
		}
	}
	state := p.cmd.ProcessState
	u.cpu, u.exit = state.UserTime()+state.SystemTime(), state.ExitCode()
	u.stdout, u.stderr = p.output("stdout"), p.output("stderr")
	if u.exit != 0 && !slices.Contains(alsoFine, u.exit) {
		p.t.Fatalf("%s exited with %d:\n%s", p.cmd.Path, u.exit, u.stderr)
	}
	return u
}

// cpuOf returns the user and system time of a running process so far, in steps of 10 ms.
func cpuOf(t *testing.T, pid int) time.Duration {
	t.Helper()
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	must(t, err)
	// The name, which may hold spaces, ends the second field. utime and stime are the 14th and 15th.
	stat := string(data)
	var ticks int64
	for _, field := range strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])[11:13] {
		n, err := strconv.ParseInt(field, 10, 64)
		must(t, err)
		ticks += n
	}
	return time.Duration(ticks) * 10 * time.Millisecond
}

// peakRSSOf returns the most bytes that a process has had resident, or 0 once it has ended.
func peakRSSOf(pid int) int64 {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(data), "VmHWM:")
	var kib int64
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}

// microsEach spreads cpu over count operations.
func microsEach(cpu time.Duration, count int) float64 {
	return cpu.Seconds() * 1e6 / float64(count)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

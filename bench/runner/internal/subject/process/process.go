// Package process runs a program so that neither it nor its children outlive this process, however that ends.
package process

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Grace is how long a program has to end by itself.
	Grace = 5 * time.Second
	// lastWords is how long the output may stay open once all the processes have been killed.
	lastWords = 2 * time.Second

	keptBytes, keptLines = 8 << 10, 20
)

// Process is a running program with its children.
type Process struct {
	cmd   *exec.Cmd
	group *group
	// exited is closed when the program has ended, and gone when its children have too.
	exited, gone chan struct{}
	stopping     atomic.Bool
	// escaped may be read once gone is closed.
	escaped bool
	output  tail
}

// Usage is what the processes have used. A figure that the system does not give is zero.
type Usage struct {
	CPU        time.Duration
	PeakMemory int64
}

// Ending says how a program was stopped.
type Ending struct {
	Usage
	// Killed says that it did not end within the Grace, and Escaped that a child has left its group and may still run.
	Killed, Escaped bool
}

// Start runs a command. The folder is removed when that ends.
func Start(command, env []string, folder string) (*Process, error) {
	from, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer to.Close()
	p := &Process{cmd: exec.Command(command[0], command[1:]...), exited: make(chan struct{}), gone: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = env, to, to
	if p.group, err = startGroup(p.cmd, folder); err != nil {
		from.Close()
		return nil, err
	}
	silent := make(chan struct{})
	go func() {
		defer close(silent)
		_, _ = io.Copy(&p.output, from) // it ends when the last holder of the pipe does
	}()
	go func() {
		defer close(p.gone)
		defer from.Close()
		_ = p.cmd.Wait() // Status has the outcome
		close(p.exited)
		if p.stopping.Load() { // a wrapper, such as a shell, may end before the program that it started
			closedWithin(silent, Grace)
		}
		p.group.release()
		p.escaped = !closedWithin(silent, lastWords)
	}()
	return p, nil
}

func closedWithin(done <-chan struct{}, limit time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// Exited is closed when the program has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Status waits for the end, and reads like "exit status 1".
func (p *Process) Status() string {
	<-p.gone
	return p.cmd.ProcessState.String()
}

// Output returns the last lines that the processes wrote.
func (p *Process) Output() string { return p.output.String() }

// Stop asks the processes to end, kills those that do not, and waits for them.
func (p *Process) Stop() (end Ending) {
	select {
	case <-p.exited:
		<-p.gone
	default:
		p.stopping.Store(true)
		end.Usage = p.measureAround(func() {
			p.group.terminate()
			if end.Killed = !closedWithin(p.exited, Grace); end.Killed {
				p.group.kill()
			}
			<-p.gone
		})
	}
	end.Escaped = p.escaped
	return end
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, data...)
	if over := len(t.data) - keptBytes; over > 0 {
		t.data, t.cut = t.data[over:], true
	}
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.data)
	if t.cut { // the end of a secret would not be known for one
		text = strings.TrimLeftFunc(text, func(r rune) bool { return r != ' ' && r != '\n' })
	}
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-keptLines, 0):], "\n")
}

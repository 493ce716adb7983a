//go:build e2e

// Package child starts processes that cannot outlive the tests, even when
// those are killed or time out.
package child

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
)

// Process is a running program.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Start starts cmd, beside a shell that kills it when a pipe from this process closes.
// With Setpgid, that and Kill end its whole group.
func Start(cmd *exec.Cmd) (*Process, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	guard := exec.Command("sh", "-c", `trap '' INT; read _; kill -9 "$0"`, strconv.Itoa(target(cmd)))
	_, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("starting the guard of %s: %w", cmd.Path, err)
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode has the outcome
		// The guard goes first, so that it never signals a process ID that was reused.
		_ = guard.Process.Kill()
		_ = guard.Wait()
		close(p.done)
	}()
	return p, nil
}

func target(cmd *exec.Cmd) int {
	if cmd.SysProcAttr != nil && cmd.SysProcAttr.Setpgid {
		return -cmd.Process.Pid
	}
	return cmd.Process.Pid
}

// Done is closed once the process has ended and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Pid is its ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// ExitCode waits for the end. It is -1 if a signal caused that.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends s.
func (p *Process) Signal(s syscall.Signal) error { return p.cmd.Process.Signal(s) }

// Kill ends the process, if it still runs, and waits for it.
func (p *Process) Kill() {
	// This fails only when it has ended. Until then, the group's ID cannot be another's.
	if p.cmd.Process.Signal(syscall.Signal(0)) == nil {
		_ = syscall.Kill(target(p.cmd), syscall.SIGKILL)
	}
	<-p.done
}

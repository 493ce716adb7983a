//go:build unix

package process

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// guardScript reads a group's ID, and acts when its input closes, which the kernel sees to even if this process is killed.
const guardScript = `read group; read _; [ -z "$group" ] || kill -9 "-$group"; rm -rf "$0"`

// group is a process group of its own, which a terminal's Ctrl-C does not reach.
type group struct {
	id    int
	guard *exec.Cmd
	leash io.WriteCloser
}

func startGroup(cmd *exec.Cmd, folder string) (_ *group, err error) {
	g := &group{guard: exec.Command("/bin/sh", "-c", guardScript, folder)}
	g.guard.Env = []string{"PATH=/usr/bin:/bin"}
	g.guard.SysProcAttr, cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}, &syscall.SysProcAttr{Setpgid: true}
	if g.leash, err = g.guard.StdinPipe(); err != nil {
		return nil, err
	}
	if err := g.guard.Start(); err != nil {
		return nil, fmt.Errorf("starting the shell that guards it: %w", err)
	}
	if err := cmd.Start(); err != nil {
		g.release()
		return nil, err
	}
	g.id = cmd.Process.Pid
	fmt.Fprintln(g.leash, g.id)
	return g, nil
}

// A signal fails only if the group has ended.
func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g *group) kill()      { _ = syscall.Kill(-g.id, syscall.SIGKILL) }

// release kills what is left, and removes the folder.
func (g *group) release() {
	g.leash.Close()
	_ = g.guard.Wait() // a child that is left still holds the output, and is reported for that
}

//go:build unix && !linux

package process

import (
	"runtime"
	"syscall"
)

// measureAround has the figures of the program, and of the children that it waited for.
func (p *Process) measureAround(stop func()) Usage {
	stop()
	state := p.cmd.ProcessState
	used := Usage{CPU: state.UserTime() + state.SystemTime()}
	if usage, ok := state.SysUsage().(*syscall.Rusage); ok && runtime.GOOS == "darwin" { // where it is in bytes
		used.PeakMemory = int64(usage.Maxrss)
	}
	return used
}

package process

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Where /proc/PID/stat has each figure, counting from the field after the name, and the unit of its times.
const (
	fieldGroup, firstTime, lastTime = 2, 11, 14
	tick                            = 10 * time.Millisecond
)

// measureAround adds up the group's processes while they live: the peak that wait(2) gives would include our own memory at the fork.
func (p *Process) measureAround(stop func()) (used Usage) {
	defer stop()
	stats, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is well formed
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // empty if the process has just ended
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= lastTime || fields[fieldGroup] != strconv.Itoa(p.group.id) {
			continue
		}
		for _, field := range fields[firstTime : lastTime+1] {
			ticks, _ := strconv.Atoi(field)
			used.CPU += time.Duration(ticks) * tick
		}
		status, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "status"))
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int64
		if _, err := fmt.Sscan(peak, &kibibytes); err == nil {
			used.PeakMemory += kibibytes << 10
		}
	}
	return used
}

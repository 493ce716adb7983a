//go:build unix

// Package cputime reads the CPU time that this process has used.
package cputime

import (
	"syscall"
	"time"
)

// Used returns user and system time together, and false if the system does not say.
func Used() (time.Duration, bool) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0, false
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), true
}

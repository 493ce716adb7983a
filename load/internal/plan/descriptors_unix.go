//go:build unix

package plan

import (
	"math"
	"syscall"
)

// descriptorLimit is the soft limit, which Go's runtime has already raised as far as it may.
func descriptorLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) //nolint:unconvert // it is signed on FreeBSD
}

//go:build !race

package h2

import "testing"

// The race detector makes sync.Pool drop what it is given.
func TestARequestAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(1000, patcher(t)); n != 0 {
		t.Errorf("%v allocations for a request", n)
	}
}

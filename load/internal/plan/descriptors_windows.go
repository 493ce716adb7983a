package plan

import "math"

// descriptorLimit is boundless: only memory limits a process's sockets.
func descriptorLimit() uint64 { return math.MaxUint64 }

package plan

import (
	"testing"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/profiles"
)

func TestLeastConnections(t *testing.T) {
	whole, watches := shard.Whole, func(n int) []profiles.Watch { return []profiles.Watch{{Count: n}} }
	for name, test := range map[string]struct {
		group profiles.Group
		own   shard.Part
		want  int
	}{
		"one for each client":       {profiles.Group{Count: 7, HTTP2: true, Rate: 1000}, whole, 7},
		"a full connection":         {profiles.Group{Count: 2, HTTP2: true, Watches: watches(100)}, whole, 2},
		"and a request":             {profiles.Group{Count: 2, HTTP2: true, Rate: 1, Watches: watches(100)}, whole, 4},
		"a closed loop at its peak": {profiles.Group{Count: 1, HTTP2: true, Concurrency: 250}, whole, 5},
		"HTTP/1.1":                  {profiles.Group{Count: 2, Concurrency: 10, Watches: watches(3)}, whole, 26},
		"the first of three shards": {profiles.Group{Count: 10, Rate: 1, Watches: watches(1)}, shard.Part{Index: 0, Count: 3}, 8},
		"the last":                  {profiles.Group{Count: 10, Rate: 1, Watches: watches(1)}, shard.Part{Index: 2, Count: 3}, 6},
		"a shard with no client":    {profiles.Group{Count: 1, Concurrency: 10}, shard.Part{Index: 2, Count: 3}, 0},
		"the workers' host":         {profiles.Group{Count: 9, Concurrency: 10}, shard.Host(3), 0},
	} {
		check.Equal(t, name, leastConnections(test.group, test.own.OfGroup(test.group), 2), test.want)
	}
}

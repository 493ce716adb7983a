package bench

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/result"
)

// Merge makes one ordinary result of the shards of a run, given in any order, and
// judges its thresholds. It refuses a shard that is missing, repeated or from another run.
func Merge(shards ...Side) (*Result, error) {
	if len(shards) == 0 {
		return nil, errors.New("there is no shard to merge")
	}
	first := shards[0]
	var labels []string
	var parts []result.Part
	for _, side := range shards {
		if len(side.Result.Runs) != 1 || side.Result.Runs[0].Shard == nil {
			return nil, fmt.Errorf("%s is a whole result, not a shard; `run --shard I/N` makes one", side.Label)
		}
		run := &side.Result.Runs[0]
		if parts == nil {
			labels, parts = make([]string, run.Shard.Count), make([]result.Part, run.Shard.Count)
		}
		if id := first.Result.Runs[0].ID; run.ID != id || run.Shard.Count != len(parts) {
			return nil, fmt.Errorf("%s is from the run %s, but %s is from %s; shards need the same profile, flags, number and --start-at",
				side.Label, run.ID, first.Label, id)
		}
		if a, b := first.Result.Tool.Version, side.Result.Tool.Version; a != b {
			return nil, fmt.Errorf("%s was made by cpload %s and %s by %s, which may divide a load differently; use one version", first.Label, a, side.Label, b)
		}
		i := run.Shard.Index
		if parts[i].Run != nil {
			return nil, fmt.Errorf("%s and %s are both shard %d/%d; give each once", labels[i], side.Label, i, len(parts))
		}
		labels[i], parts[i].Run = side.Label, run
	}
	if i := slices.IndexFunc(parts, func(p result.Part) bool { return p.Run == nil }); i >= 0 {
		return nil, fmt.Errorf("shard %d/%d is missing, and without it the load would look smaller than it was; give all %d files", i, len(parts), len(parts))
	}
	whole := *shards[slices.IndexFunc(shards, func(s Side) bool { return s.Result.Runs[0].Shard.Index == 0 })].Result
	whole.Runs, whole.Target = nil, mergeTargets(whole.Target, shards)
	run := result.Merge(&whole.Profile, nil, parts)
	if whole.Target.Server != first.Result.Target.Server {
		run.Warn("servers-differ", "the shards were sent to different servers (%s); the server's own figures are those of shard 0's", whole.Target.Server)
	}
	whole.Add(*run)
	return &whole, nil
}

// mergeTargets names every value on which the parts differ.
func mergeTargets(target Target, parts []Side) Target {
	target.Context = distinct(parts, func(r *Result) string { return r.Target.Context })
	target.Server = distinct(parts, func(r *Result) string { return r.Target.Server })
	target.Version = distinct(parts, func(r *Result) string { return r.Target.Version })
	target.User = distinct(parts, func(r *Result) string { return r.Target.User })
	target.Namespace = distinct(parts, func(r *Result) string { return r.Target.Namespace })
	return target
}

// distinct lists each value that a field has among the parts.
func distinct(parts []Side, field func(*Result) string) string {
	values := fold.Map(parts, func(part Side) string { return field(part.Result) })
	slices.Sort(values)
	return strings.Join(slices.Compact(values), ", ")
}

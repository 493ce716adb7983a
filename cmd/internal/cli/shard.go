package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/load/result"
)

// longestWait keeps a time in the wrong unit or zone from parking objects on a cluster.
const longestWait = time.Hour

// shardFlags make a run one part of a load that other processes share.
type shardFlags struct{ shard, startAt string }

func (f *shardFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.shard, "shard", "", "send only part `I/N` of the load, and join the parts with merge; part 0/N makes and removes the objects")
	flags.StringVar(&f.startAt, "start-at", "", "`time` at which all shards start, in RFC 3339 or Unix seconds")
}

// parse returns nil for a whole run.
func (f *shardFlags) parse(run *runFlags) (*result.Shard, error) {
	if !run.set.Changed("shard") && !run.set.Changed("start-at") {
		return nil, nil
	}
	if f.shard == "" || f.startAt == "" {
		return nil, usagef("--shard and --start-at need each other, as in --shard 0/3 --start-at 2030-01-01T12:00:00Z")
	}
	if run.repeat > 1 {
		return nil, usagef("--shard makes one run, so it excludes --repeat; run the shards again, and give compare the merged results")
	}
	first, second, _ := strings.Cut(f.shard, "/")
	index, badIndex := strconv.Atoi(strings.TrimSpace(first))
	count, badCount := strconv.Atoi(strings.TrimSpace(second))
	if badIndex != nil || badCount != nil || index < 0 || index >= count || count > result.MaxShards {
		return nil, usagef("--shard %q is not I/N, with I from 0 to N-1 and N at most %d; three shards are 0/3, 1/3 and 2/3", f.shard, result.MaxShards)
	}
	start, err := time.Parse(time.RFC3339, strings.Replace(f.startAt, " ", "T", 1))
	if seconds, notUnix := strconv.ParseInt(f.startAt, 10, 64); notUnix == nil {
		start, err = time.Unix(seconds, 0), nil
	}
	switch wait := time.Until(start).Round(time.Second); {
	case err != nil:
		return nil, usagef("--start-at %q is not a time with its zone, like 2030-01-01T12:00:00Z, or Unix seconds", f.startAt)
	case wait <= 0:
		return nil, usagef("--start-at was %s ago; choose a time that leaves room for set-up", -wait)
	case wait > longestWait:
		return nil, usagef("--start-at is over an hour away; check its zone and unit")
	}
	return &result.Shard{Index: index, Count: count, StartAt: start}, nil
}

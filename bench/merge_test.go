package bench

import (
	"testing"

	"github.com/cpload/kubectl-cpload/load/result"
)

func twoShards(t *testing.T) (a, b Side) {
	var shards [2]Side
	for i := range shards {
		doc, err := Read("shard", sample(t, "shard.json"))
		if err != nil {
			t.Fatal(err)
		}
		shards[i] = Side{Result: doc.(*Result)}
		shards[i].Result.Runs[0].Shard = &result.Shard{Index: i, Count: 2}
	}
	return shards[0], shards[1]
}

func TestMergeNamesEveryServer(t *testing.T) {
	a, b := twoShards(t)
	if whole, err := Merge(a, b); err != nil || whole.Target.Server != a.Result.Target.Server || whole.Runs[0].HasWarning("servers-differ") {
		t.Errorf("one server: %+v, %v", whole.Target, err)
	}
	a.Result.Target.Server, b.Result.Target.Server = "https://a", "https://b"
	if whole, err := Merge(b, a); err != nil || whole.Target.Server != "https://a, https://b" || !whole.Runs[0].HasWarning("servers-differ") {
		t.Errorf("two servers: %+v, %v", whole.Target, err)
	}
}

func TestMergeGivesTheReasonOfAShardThatLostItsCredentials(t *testing.T) {
	a, b := twoShards(t)
	b.Result.Runs[0].Status = result.Invalid
	b.Result.Runs[0].Warn(result.WarnUnauthorized, "the credentials stopped working")
	whole, err := Merge(a, b)
	if err != nil || !whole.Outcome().Invalid() || Why(whole) != "worker 1: the credentials stopped working" {
		t.Errorf("got %s: %s, %v", whole.Outcome(), Why(whole), err)
	}
}

package verify

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// A list of version 7 holds the object at version 5, and a write overlaps it.
func TestAListThatLacksAWriteIsFoundWhicheverIsAnsweredFirst(t *testing.T) {
	for written, want := range map[string]int64{"6": 1, "7": 1, "8": 0} {
		for _, first := range []int{0, 1} {
			set := objects.NewSet(&objects.Spec{ObjectSet: profiles.ObjectSet{Name: "o", Count: 1}}, "run", []string{"ns"}, shard.Whole)
			c, now := New(set), time.Now()
			w := objects.Write{Verb: profiles.Patch, Stamp: objects.Stamp{ID: 1}}
			reply := &client.Reply{Code: http.StatusOK, Sent: now, Answered: now.Add(time.Second)}
			reply.Meta = wire.Meta{Version: written, UID: "u", Stamp: w.Stamp.String()}
			items := slices.Values([]wire.Meta{{Name: set.NameOf(w.Object), UID: "u", Version: "5"}})
			answers := []func(){
				func() { c.Answered(w, reply) },
				func() { c.List(kube.Place{}, profiles.Request{}).Page(wire.ListMeta{Version: "7"}, items, reply) },
			}
			answers[first]()
			answers[1-first]()
			if got := c.violations[result.ListSnapshot]; got != want {
				t.Errorf("a write of version %s, with answer %d first: got %v, want %d", written, first, c.violations, want)
			}
		}
	}
}

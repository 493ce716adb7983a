package verify

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// play tells a checker of two objects, a and b, and of a watch from version 5. A step is an event, such as
// "DELETED a 7", or "resume", or "list 7" for an empty list.
func play(steps string) map[result.Guarantee]int64 {
	set := objects.NewSet(&objects.Spec{ObjectSet: profiles.ObjectSet{Name: "o", Count: 2}}, "run", []string{"ns"}, shard.Whole)
	set.Version = "5"
	names := map[string]string{"a": set.NameOf(objects.Object{N: 0}), "b": set.NameOf(objects.Object{N: 1})}
	reply := func() *client.Reply {
		time.Sleep(time.Second)
		return &client.Reply{Code: http.StatusOK, Sent: time.Now(), Answered: time.Now(), Meta: wire.Meta{Version: "5"}}
	}
	c := New(set)
	watcher := c.Listen(profiles.Selection{})(kube.Place{})
	watcher.Opened(reply())
	for n := range set.Count {
		c.Got(objects.Object{N: n}, false, reply())
	}
	for step := range strings.SplitSeq(steps, ", ") {
		switch words := strings.Fields(step); words[0] {
		case "resume":
			watcher.Opened(reply())
		case "list":
			c.List(kube.Place{}, profiles.Request{}).Page(wire.ListMeta{Version: words[1]}, func(func(wire.Meta) bool) {}, reply())
		default:
			watcher.Event(wire.Event{Type: words[0], Meta: wire.Meta{Name: names[words[1]], UID: words[1], Version: words[2]}})
		}
	}
	c.settleAbsences()
	return c.violations
}

func TestOneTransactionMayChangeSeveralObjects(t *testing.T) {
	for steps, want := range map[string]result.Guarantee{
		"DELETED a 7, DELETED b 7":                  "",
		"DELETED x 7, DELETED y 7":                  "", // one name in two namespaces
		"MODIFIED a 7, MODIFIED b 7, MODIFIED a 8":  "",
		"DELETED a 7, BOOKMARK - 7, DELETED b 7":    "",
		"list 7, DELETED a 7":                       "", // the run ends between the two events
		"list 7, DELETED a 7, resume, BOOKMARK - 9": "", // the second is never sent
		"list 7, DELETED a 7, BOOKMARK - 9":         result.ListSnapshot,
		"DELETED a 7, DELETED b 7, DELETED a 7":     result.WatchOrder,
		"MODIFIED a 7, resume, MODIFIED a 7":        result.WatchOrder,
		"MODIFIED a 7, BOOKMARK - 7, MODIFIED a 7":  result.WatchOrder,
		"MODIFIED a 7, MODIFIED b 6":                result.WatchOrder,
		"MODIFIED a 5":                              result.WatchOrder,
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := play(steps); want == "" && len(got) > 0 || want != "" && (len(got) != 1 || got[want] != 1) {
				t.Errorf("%s: got %v, want %q", steps, got, want)
			}
		})
	}
}

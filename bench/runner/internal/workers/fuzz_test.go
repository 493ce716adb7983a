package workers

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Whatever the host accepts from a worker, it can merge into a run that adds up and can be saved.
func FuzzWorkerResults(f *testing.F) {
	run := result.New()
	run.ID, run.Shard = told.RunID, &result.Shard{Index: 1, Count: told.Count}
	run.Totals.Offered, run.Totals.Succeeded, run.Totals.Latency.Total = 1, 1, result.NewHistogram(time.Millisecond)
	run.Series = []result.Series{{Stage: "s", Clients: "g", Verb: profiles.Get, Stats: run.Totals}}
	whole, err := json.Marshal(run)
	check.Must(f, err)
	f.Add(whole)
	f.Add(fmt.Appendf(nil, `{"id":%q,"status":"invalid","shard":{"index":1,"count":2},"generator":{"cpus":1},"consistency":{"examples":[{}]},`+
		`"lifecycle":[{"stragglers":[{}],"backlog":[{}]}],"behaviours":[{"peaks":{"a":1},"unfinished":{"a":1}}],"causes":[{"codes":{"429":1}}]}`, told.RunID))
	f.Fuzz(func(t *testing.T, data []byte) {
		chunks := pack(data)
		run, err := told.decodeRun(1, report{SHA256: checksum(chunks)}, chunks)
		if err != nil {
			return
		}
		merged := result.Merge(new(profiles.Profile), result.New(), []result.Part{{Problem: "it was killed"}, {Run: run}})
		check.Must(t, merged.Check())
		check.Equal(t, "offered", merged.Totals.Offered, run.Totals.Offered)
		check.Equal(t, "status", merged.Status, result.Invalid)
		_, err = json.Marshal(merged)
		check.Must(t, err)
	})
}

func FuzzJobIndexes(f *testing.F) {
	f.Add("", uint8(3), uint8(2), uint8(9), uint8(5))
	f.Add("1-,x,-4", uint8(0), uint8(0), uint8(0), uint8(1))
	f.Fuzz(func(t *testing.T, before string, from, more, single, index uint8) {
		i, last := int(index), int(from)+int(more)
		list, want := fmt.Sprintf("%d-%d,%d", from, last, single), from <= index && i <= last || index == single
		check.Equal(t, list, hasIndex(list, i), want)
		check.Equal(t, before+","+list, hasIndex(before+","+list, i), want || hasIndex(before, i))
	})
}

func FuzzPullSecrets(f *testing.F) {
	for _, seed := range []string{"key", "ci/key", "/key", "ci/", "a/b/c", "../key"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParsePullSecret(text)
		if err != nil {
			return
		}
		check.Equal(t, "written again", strings.TrimPrefix(s.namespace+"/"+s.name, "/"), text)
		if s.name == "" || len(content.IsPathSegmentName(s.name))+len(content.IsPathSegmentName(s.namespace)) > 0 {
			t.Errorf("%q does not name one Secret", text)
		}
	})
}

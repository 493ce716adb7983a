package objects

import (
	"bytes"
	"testing"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Names come from the server, and their numbers index the set's tables.
func FuzzNames(f *testing.F) {
	f.Add("cpload-rabcdefghi-1-4", uint32(7), true)
	f.Add("cpload-rabcdefghi-1-p12.example.com", uint32(0), false)
	f.Add("cpload-rabcdefghi-1-04", uint32(9), false)
	set := NewSet(&Spec{ObjectSet: profiles.ObjectSet{Count: 5}, Index: 1}, "rabcdefghi", nil, shard.Whole)
	f.Fuzz(func(t *testing.T, name string, n uint32, pooled bool) {
		made := Object{N: int(n / 2), Pooled: pooled}
		read, ours := set.Parse(set.NameOf(made))
		check.Equal(t, "read back", read, made)
		check.Equal(t, "ours", ours, pooled || made.N < set.Count)
		if o, ours := set.Parse(name); ours && (o.N < 0 || !o.Pooled && o.N >= set.Count || set.NameOf(o) != kube.Stem(name)) {
			t.Errorf("%q was taken for %+v", name, o)
		}
	})
}

// The server ignores a key in the wrong case, and so does the check of hazards.
func TestProtobufCarriesNoFieldThatJSONWouldNot(t *testing.T) {
	spec := designed(t, "secrets", "Secret", `{"Type":"kubernetes.io/service-account-token"}`, nil)
	check.Equal(t, "hazard", kube.Hazard(spec.Type, spec.Sample()), "")
	writer := NewSet(spec, "rabcdefghi", []string{"n"}, shard.Whole).Writer(profiles.Request{Verb: profiles.Create}, true)
	body, err := writer.Body(&Write{Verb: profiles.Create})
	check.Must(t, err)
	check.Equal(t, "it is a credential", bytes.Contains(body, []byte("service-account-token")), false)
}

package verify

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// operation is a get, or a write that gives the object a version. Its times are in milliseconds.
type operation struct {
	write          bool
	version        uint64
	sent, answered int64
}

// register is one object, each of whose writes must raise its version.
var register = porcupine.Model{
	Init: func() any { return uint64(1) },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(operation)
		if op.write {
			return op.version > state.(uint64), op.version
		}
		return op.version == state, state
	},
}

// randomHistory is a correct one, until a fault gives one read another written version, or swaps those of two writes.
func randomHistory(random *rand.Rand) []operation {
	var ops []operation
	var writes []int
	version := uint64(1)
	for i := range 12 {
		// No two times are equal: each is i more than a multiple of 100, and an answer 50 more.
		moment := int64(i+5) * 200
		op := operation{write: random.IntN(2) == 0, sent: moment - 100*random.Int64N(5) + int64(i) - 100, answered: moment + 100*random.Int64N(5) + int64(i) + 50}
		if op.write {
			version, writes = version+1, append(writes, i)
		}
		op.version = version
		ops = append(ops, op)
	}
	if len(writes) == 0 {
		return ops
	}
	victim, other := &ops[random.IntN(len(ops))], &ops[writes[random.IntN(len(writes))]]
	switch {
	case random.IntN(3) == 0:
	case victim.write:
		victim.version, other.version = other.version, victim.version
	default:
		victim.version = other.version
	}
	return ops
}

func violations(ops []operation) int64 {
	set := objects.NewSet(&objects.Spec{ObjectSet: profiles.ObjectSet{Name: "o", Count: 1}}, "run", nil, shard.Whole)
	c, start := New(set), time.Now()
	for _, op := range slices.SortedFunc(slices.Values(ops), func(a, b operation) int { return cmp.Compare(a.answered, b.answered) }) {
		w := objects.Write{Verb: profiles.Patch, Stamp: objects.Stamp{ID: uint64(op.sent)}}
		reply := &client.Reply{
			Code: http.StatusOK, Sent: start.Add(time.Duration(op.sent) * time.Millisecond), Answered: start.Add(time.Duration(op.answered) * time.Millisecond),
			Meta: wire.Meta{Version: strconv.FormatUint(op.version, 10), UID: "u", Stamp: w.Stamp.String()},
		}
		if op.write {
			c.Answered(w, reply)
		} else {
			c.Got(objects.Object{}, false, reply)
		}
	}
	run := result.New()
	Fill(run, start, []*Checker{c})
	var sum int64
	for _, n := range run.Consistency.Violations {
		sum += n
	}
	return sum
}

func TestTheVerdictOnGetsAndWritesIsPorcupines(t *testing.T) {
	const histories = 5000
	linearizable := 0
	for seed := range uint64(histories) {
		ops := randomHistory(rand.New(rand.NewPCG(seed, 0)))
		want := porcupine.CheckOperations(register, fold.Map(ops, func(op operation) porcupine.Operation {
			return porcupine.Operation{Input: op, Call: op.sent, Return: op.answered}
		}))
		if got := violations(ops); (got == 0) != want {
			t.Fatalf("seed %d: %d violations, but linearizable is %t: %+v", seed, got, want, ops)
		}
		if want {
			linearizable++
		}
	}
	if linearizable < histories/4 || linearizable > 3*histories/4 {
		t.Errorf("%d of %d histories were linearizable, so one verdict was hardly tried", linearizable, histories)
	}
}

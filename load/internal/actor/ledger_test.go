package actor

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

// ledgerStory has one follower, which has loaded version 10. Each write takes a second.
type ledgerStory struct{ *follower }

func (s ledgerStory) send(object int) objects.Write {
	w := objects.Write{Object: objects.Object{N: object}, Stamp: s.env.Clock.Stamp(true)}
	s.Sending(w)
	time.Sleep(time.Second)
	return w
}

func (s ledgerStory) answer(w objects.Write, version string) objects.Write {
	s.Answered(w, &client.Reply{Meta: wire.Meta{Version: version}})
	return w
}

func (s ledgerStory) event(w objects.Write, version uint64) { s.saw(w.Object, w.Stamp.ID, version) }

func TestEveryAcknowledgedChangeIsTimedOrUnfinished(t *testing.T) {
	for name, c := range map[string]struct {
		story func(ledgerStory)
		want  string
	}{
		"an event after the answer, and its echo": {func(s ledgerStory) {
			w := s.answer(s.send(0), "11")
			s.event(w, 11)
			s.event(w, 12)
		}, "[1s] 0 0"},
		"an event before the answer": {func(s ledgerStory) {
			w := s.send(0)
			s.event(w, 11)
			s.answer(w, "11")
		}, "[1s] 0 0"},
		"a lost event, and one for another object": {func(s ledgerStory) {
			s.answer(s.send(0), "11")
			s.event(s.answer(s.send(1), "12"), 12)
		}, "[1s] 1 0"},
		"a relist folds changes, and lacks the last": {func(s ledgerStory) {
			for _, version := range []string{"11", "12", "13"} {
				s.answer(s.send(0), version)
			}
			s.loaded(12)
		}, "[2s 3s] 1 0"},
		"a change is folded before its answer": {func(s ledgerStory) {
			first := s.send(0)
			s.event(s.answer(s.send(0), "12"), 12)
			s.answer(first, "11")
		}, "[1s 2s] 0 0"},
		"a change lands after one that was sent later": {func(s ledgerStory) {
			first := s.send(0)
			s.event(s.answer(s.send(0), "11"), 11)
			s.answer(first, "12")
		}, "[1s] 1 0"},
		"a refusal": {func(s ledgerStory) { s.Answered(s.send(0), &client.Reply{Failure: new(client.Failure)}) }, "[] 0 0"},
		"a second follower has it in its first list, and a third starts after it": {func(s ledgerStory) {
			second := s.follow(1, "")
			w := s.answer(s.send(0), "11")
			s.follow(2, "")
			second.loaded(11)
			s.event(w, 11)
		}, "[1s] 0 0"},
		"a follower of another namespace": {func(s ledgerStory) {
			s.follow(1, "other")
			s.answer(s.send(0), "11")
		}, "[] 1 0"},
		"a restart ends the wait": {func(s ledgerStory) {
			s.answer(s.send(0), "11")
			s.restart()
		}, "[1s] 0 0"},
		"a selector that may leave it out": {func(s ledgerStory) {
			s.doubt = "it varies"
			s.answer(s.send(0), "11")
			s.event(s.answer(s.send(1), "12"), 12)
		}, "[1s] 0 1"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				figures, set := new(keptFigures), &objects.Set{Spec: new(objects.Spec), Namespaces: []string{"only"}}
				env := &Env{Figures: figures, Clock: &objects.Clock{Origin: time.Now(), Part: shard.Whole}, Sets: map[string]*Set{"o": {Source: set}}}
				s := ledgerStory{newLedger(env, "o", "staleness", 1, func(objects.Object) bool { return true }).follow(0, "")}
				s.loaded(10)
				c.story(s)
				s.close()
				check.Equal(t, "samples, unfinished and uncounted", fmt.Sprint(figures.took, figures.unfinished, figures.uncounted), c.want)
			})
		})
	}
}

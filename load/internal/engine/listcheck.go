package engine

import (
	"fmt"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// This file checks that a list brings the objects that it should. Counting them means inflating and reading
// all of it, so that is done to a sample. The rest must only be long enough to hold them.

const (
	// restFactor is how many times as long as a count took the next one waits, which bounds the CPU that they take.
	restFactor = 100
	// probation is how many lists in a row are counted after a bad one.
	probation = 20
	// smallestItem is less than a name, a UID and the run's labels take.
	smallestItem = 100
)

// sampler picks the lists of one operation that are counted.
type sampler struct {
	mu       sync.Mutex
	counting bool
	next     time.Time
	suspect  int
}

func (s *sampler) take() (taken bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken = s.suspect > 0 || !s.counting && !time.Now().Before(s.next)
	s.counting, s.suspect = s.counting || taken, max(s.suspect-1, 0)
	return taken
}

func (s *sampler) done(l *listCheck) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.sampled {
		s.counting, s.next = false, time.Now().Add(restFactor*l.cost)
	}
	if l.bad {
		s.suspect = probation
	}
}

// listCheck follows one list through its pages.
type listCheck struct {
	// least is how many objects it must bring, and most how many its pages so far can have held.
	least, most  int64
	sampled, bad bool
	cost         time.Duration
}

// page may turn the reply into a failure.
func (l *listCheck) page(reply *client.Reply, last bool) {
	l.cost += reply.Checking
	if reply.Failure == nil {
		held := reply.PlainBytes / smallestItem
		if reply.Counted {
			held = int64(reply.Items)
		}
		if l.most += held; last {
			reply.Failure = shortList(reply.Code, l.most, l.least)
		}
	}
	l.bad = l.bad || reply.Failure != nil && reply.Failure.Cause == result.CauseBadResponse
}

func shortList(code int, most, least int64) *client.Failure {
	if most >= least {
		return nil
	}
	return client.NewFailure(result.CauseBadResponse, code,
		fmt.Sprintf("the list has fewer than the %d objects that the run made: something cut it short, or deleted them", least))
}

// leastItems is how many objects a list must bring, or 0 if that is not known.
func (op *operation) leastItems() int64 {
	set := op.set
	// Events expire, and a run that verifies can tell a lost object from one that somebody deleted.
	if set.Existing || op.LabelSelector != "" || op.FieldSelector != "" || set.Type.Name == "events" || set.checker != nil {
		return 0
	}
	least := set.Count
	if op.Scope != profiles.ClusterScope {
		least /= len(set.Namespaces)
	}
	if op.Read == profiles.Cached { // which may be behind set-up
		least = min(least, 1)
	}
	return int64(least)
}

package core

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/internal/pause"
)

// FaultAction names something that can be made to go wrong.
type FaultAction string

const (
	// StopMember stops a member of the embedded etcd without warning, and starts it again.
	StopMember FaultAction = "stop-member"
	// StallStore holds every call to the store. Cached reads go on.
	StallStore FaultAction = "stall-store"
	// CloseWatches ends every open watch cleanly, as a restart of the server would.
	CloseWatches FaultAction = "close-watches"
	// ExpireHistory gives a 410 to any watch or list that resumes from before it.
	ExpireHistory FaultAction = "expire-history"
)

const (
	leaderMember = "leader"
	// restartTimeout bounds the restart of a member, which must also happen when the schedule is cut short.
	restartTimeout = 30 * time.Second
)

// Fault is one entry in the schedule that [Server.RunFaults] follows.
type Fault struct {
	At     time.Duration `yaml:"at"`
	Action FaultAction   `yaml:"action"`
	// For is how long a stall or a stop lasts. A stop without it lasts as long as the schedule.
	For time.Duration `yaml:"for,omitempty"`
	// Member is whom to stop: a number from 0, or "leader", which is the default.
	Member string `yaml:"member,omitempty"`
}

// FaultEvent is the start or the end of a fault, as it happened.
type FaultEvent struct {
	Action FaultAction
	// Text reads like "etcd member 1 (the leader) stopped".
	Text string
	// Err says why the fault could not be brought about, or undone.
	Err error
}

// String is Text, with the error if there is one.
func (e FaultEvent) String() string {
	if e.Err != nil {
		return e.Text + ": " + e.Err.Error()
	}
	return e.Text
}

func (f Fault) hitsLeader() bool { return f.Member == "" || strings.EqualFold(f.Member, leaderMember) }

func (f Fault) validate(p *problems, path string, storage Storage) {
	p.check(f.At >= 0, path+".at", "%s is before the start; use 0s or more", f.At)
	p.check(f.For >= 0, path+".for", "%s is negative", f.For)
	p.check(f.Member == "" || f.Action == StopMember, path+".member", "only %s takes a member", StopMember)
	switch f.Action {
	case StopMember:
		p.check(storage.embedded(), path+".action", "only members of the embedded etcd can be stopped; set storage.backend: etcd, with no endpoints")
		n, err := strconv.Atoi(f.Member)
		p.check(f.hitsLeader() || err == nil && n >= 0 && n < storage.Members, path+".member",
			"%q is not a member; use leader, or a number from 0 to %d", f.Member, storage.Members-1)
	case StallStore:
		p.check(f.For != 0, path+".for", "a stall needs a length, such as 2s")
	case CloseWatches, ExpireHistory:
		p.check(f.For == 0, path+".for", "%s takes no time; leave it out", f.Action)
	default:
		p.check(false, path+".action", "%q is not a fault; use %s, %s, %s or %s", f.Action, StopMember, StallStore, CloseWatches, ExpireHistory)
	}
}

// RunFaults follows Config.Faults, with times counted from this call, and tells
// observe of each step, one at a time. Faults that are due together begin in the
// order given. When ctx ends, those under way are undone and the rest are
// dropped. It returns when nothing is left to do, which must be before Close.
func (s *Server) RunFaults(ctx context.Context, observe func(FaultEvent)) {
	start := time.Now()
	var undoing sync.WaitGroup
	defer undoing.Wait()
	var telling sync.Mutex
	tell := func(f Fault, text string, err error) {
		telling.Lock()
		defer telling.Unlock()
		observe(FaultEvent{f.Action, text, err})
	}
	for _, f := range s.faults {
		if !pause.Until(ctx, start.Add(f.At)) {
			return
		}
		text, undo, err := s.inject(ctx, f)
		tell(f, text, err)
		if err != nil || undo == nil {
			continue
		}
		undoing.Go(func() {
			if f.For == 0 {
				<-ctx.Done()
			}
			pause.For(ctx, f.For)
			text, err := undo()
			tell(f, text, err)
		})
	}
}

// inject returns no undo for a fault that takes no time.
func (s *Server) inject(ctx context.Context, f Fault) (text string, undo func() (string, error), err error) {
	switch f.Action {
	case StopMember:
		return s.stopMember(ctx, f)
	case StallStore:
		resume := s.backend.Stall()
		return "store stalled", func() (string, error) { resume(); return "store resumed", nil }, nil
	case CloseWatches:
		s.objects.CloseWatches()
		return "watches closed", nil, nil
	default:
		s.objects.ExpireHistory()
		return "history expired", nil, nil
	}
}

func (s *Server) stopMember(ctx context.Context, f Fault) (text string, undo func() (string, error), err error) {
	members, role := s.backend.members, ""
	n, _ := strconv.Atoi(f.Member) // it was validated
	if f.hitsLeader() {
		ctx, cancel := context.WithTimeout(ctx, s.backend.config.Timeout)
		defer cancel()
		if n, err = members.Leader(ctx); err != nil {
			return "etcd's leader was not stopped", nil, err
		}
		role = " (the leader)"
	}
	name := fmt.Sprintf("etcd member %d", n)
	if err := members.StopMember(n); err != nil {
		return name + " was not stopped", nil, err
	}
	return name + role + " stopped", func() (string, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restartTimeout)
		defer cancel()
		if err := members.StartMember(ctx, n); err != nil {
			return name + " did not restart", err
		}
		return name + " restarted", nil
	}, nil
}

package load

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// hostOnly is the index of a process that makes the objects and sends no load.
	hostOnly = -1
)

var runIDForm = regexp.MustCompile(`^r[a-z2-7]{9}$`)

func checkShard(s *Shard) error {
	switch {
	case s == nil:
		return nil
	case s.Count < 1 || s.Count > MaxShards || s.Index < 0 || s.Index >= s.Count:
		return fmt.Errorf("there is no shard %d of %d: they count from 0, and a run has at most %d", s.Index, s.Count, MaxShards)
	case hosted(s) != s.StartAt.IsZero() || hosted(s) && !runIDForm.MatchString(s.RunID):
		return errors.New("a shard needs either its host's run ID or a time to start at")
	}
	return nil
}

func hosted(s *Shard) bool { return s != nil && s.RunID != "" }

// runID is the same in each shard of a run, and differs for any other.
func shardRunID(s *Shard, profile *profiles.Profile) string {
	if hosted(s) {
		return s.RunID
	}
	spec, _ := json.Marshal(profile) // it is valid, so it can be written
	sum := sha256.Sum256(fmt.Appendf(spec, "%d/%d", s.Count, s.StartAt.UnixNano()))
	return "r" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:9])
}

// part is the arithmetic of a share. A run in one process is part 0 of 1.
type part struct {
	index, count int
	// shared is false for a run in one process. A guest neither makes nor removes the standing objects.
	shared, guest bool
}

func partOf(s *Shard) part {
	if s == nil {
		return part{count: 1}
	}
	return part{index: s.Index, count: s.Count, shared: true, guest: hosted(s) || s.Index > 0}
}

// among narrows p to the first n shards. Its index may then be out of range, so that it owns nothing.
func (p part) among(n int) part {
	p.count = max(min(p.count, n), 1)
	return p
}

func (p part) owns(n int) bool { return n%p.count == p.index }

// has reports whether the part owns any number at all.
func (p part) has() bool { return p.index >= 0 && p.index < p.count }

// nth is the nth of the numbers that the part owns.
func (p part) nth(n int) int { return n*p.count + p.index }

// ofGroup keeps together clients that are measured against each other.
func (p part) ofGroup(g profiles.Group) part {
	if g.Election != nil || g.Fight != nil {
		return p.among(1)
	}
	if g.Concurrency > 0 { // a client needs a slot in its process to use its token bucket
		p = p.among(g.Concurrency)
	}
	return p.among(g.Count)
}

// ofWriters is the part among the shards that send one of the verbs to a set.
func (p *Plan) ofWriters(all part, set *setPlan, sends func(profiles.Request) bool) part {
	shards := 1
	for _, g := range p.profile.Spec.Clients {
		for _, r := range g.Requests {
			if r.Objects == set.Name && sends(r) {
				shards = max(shards, all.ofGroup(g).count)
			}
		}
	}
	return all.among(shards)
}

func usesPool(r profiles.Request) bool { return r.Verb == profiles.Create || r.Verb == profiles.Delete }

func changesStanding(r profiles.Request) bool {
	return r.Verb.Class() == profiles.ClassMutating && !usesPool(r)
}

// CheckDivision returns what to know before count processes share the plan, or why they cannot.
func (p *Plan) CheckDivision(count int) ([]Warning, error) {
	if err := checkShard(&Shard{Count: count, StartAt: time.Now()}); err != nil {
		return nil, err
	}
	all := part{count: count}
	for _, set := range p.sets {
		if writers := p.ofWriters(all, set, changesStanding).count; set.exclusive() && set.Count < writers {
			return nil, fmt.Errorf("%w: objects %q: %d processes would update them, and each needs one of its own; raise the count", ErrProfile, set.Name, writers)
		}
	}
	var narrow []string
	var notes []Warning
	if slices.ContainsFunc(p.profile.Spec.Clients, func(g profiles.Group) bool { return g.Total > 0 }) {
		notes = append(notes, Warning{"total-divided", "a shared run does not end when its totals are sent, so its rates are over the whole duration"})
	}
	for _, g := range p.profile.Spec.Clients {
		if all.ofGroup(g).count < count {
			narrow = append(narrow, fmt.Sprintf("%q in %d", g.Name, all.ofGroup(g).count))
		}
	}
	if len(narrow) > 0 {
		notes = append(notes, Warning{"uneven-division", fmt.Sprintf(
			"a client stays in one process, as does a slot, an election or a fight, so these groups are in fewer than all %d: %s", count, strings.Join(narrow, ", "))})
	}
	return notes, nil
}

// NewHost returns the session that makes and removes the objects for count hosted
// shards. Its Run sends no load: it shows life and reads the server's metrics.
func (p *Plan) NewHost(count int) (*Session, error) {
	if _, err := p.CheckDivision(count); err != nil {
		return nil, err
	}
	s, err := p.NewSession()
	if err == nil {
		s.part = part{index: hostOnly, count: count, shared: true}
	}
	return s, err
}

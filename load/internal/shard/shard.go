// Package shard is the arithmetic of a run that several processes share. Each process
// numbers the clients, arrivals and objects as a single one would, and takes those that it owns.
package shard

import "github.com/cpload/kubectl-cpload/profiles"

// Part owns the numbers that leave Index when divided by Count.
type Part struct{ Index, Count int }

// Whole is a run in one process.
var Whole = Part{Count: 1}

// Host is the part of the process that makes the objects for count others, and owns nothing.
func Host(count int) Part { return Part{-1, count} }

// Among narrows p to the first n shards. Its index may then be out of range, so that it owns nothing.
func (p Part) Among(n int) Part { return Part{p.Index, max(min(p.Count, n), 1)} }

// Owns reports whether n is one of the part's numbers.
func (p Part) Owns(n int) bool { return n%p.Count == p.Index }

// Empty reports whether the part owns no number at all.
func (p Part) Empty() bool { return p.Index < 0 || p.Index >= p.Count }

// Nth is the nth of the numbers that the part owns.
func (p Part) Nth(n int) int { return n*p.Count + p.Index }

// Share is how many of the numbers below n the part owns.
func (p Part) Share(n int) int {
	if p.Empty() {
		return 0
	}
	return (n - p.Index + p.Count - 1) / p.Count
}

// OfGroup is the part of a group's clients. It keeps together clients that are measured against each other.
func (p Part) OfGroup(g profiles.Group) Part {
	if g.Election != nil || g.Fight != nil {
		return p.Among(1)
	}
	if g.Concurrency > 0 { // a client needs a slot in its process to use its token bucket
		p = p.Among(g.Concurrency)
	}
	return p.Among(g.Count)
}

// OfWriters is the part among the shards that write to a set's pool or else to its standing objects.
func (p Part) OfWriters(profile *profiles.Profile, set string, pooled bool) Part {
	shards := 1
	for _, g := range profile.Spec.Clients {
		for _, r := range g.Requests {
			if r.Objects == set && r.Verb.Class() == profiles.ClassMutating && r.UsesPool() == pooled {
				shards = max(shards, p.OfGroup(g).Count)
			}
		}
	}
	return p.Among(shards)
}

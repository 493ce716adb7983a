package profiles

import (
	"cmp"
	"time"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

const (
	maxConsumers, maxWorkers, maxPodsOnNode = 1000, 1000, 1000
	// electionJitter is the factor by which client-go may stretch a retry period.
	electionJitter = 1.2

	sharedConnection = "closes connections that the rest of the group would be using; give this behaviour a group of its own"
)

func (c *checker) behaviours(path string, g Group) {
	if b, at := g.Informers, path+".informers"; b != nil {
		c.refers(at+".objects", "set", b.Objects, c.setNames)
		between(c, at+".consumers", b.Consumers, 1, maxConsumers)
		oneOf(c, at+".sync", b.Sync, syncModes)
		c.require(b.Resync == 0 || b.Resync >= time.Second, at+".resync", "must be at least 1s, client-go's shortest, or left out")
		c.moments(at+".restartAt", b.RestartAt)
		c.require(len(b.RestartAt) == 0 || g.activities() == 1, at+".restartAt", sharedConnection)
		between(c, at+".startRate", b.StartRate, 0, maxRate)
		c.selection(at, b.Selection)
	}
	if b, at := g.Controller, path+".controller"; b != nil {
		c.writtenSet(at+".objects", b.Objects)
		between(c, at+".workers", b.Workers, 1, maxWorkers)
		oneOf(c, at+".retry", b.Retry, retryModes)
		between(c, at+".work", b.Work, 0, maxWait)
		if set, known := c.sets[b.Objects]; known {
			between(c, at+".failing", b.Failing, 0, set.Count)
		}
	}
	if g.Election != nil {
		c.election(path+".election", g)
	}
	if b, at := g.Fight, path+".fight"; b != nil {
		c.writtenSet(at+".objects", b.Objects)
		oneOf(c, at+".verb", b.Verb, []Verb{Apply, Update})
		c.require(b.Force || b.Verb == Apply, at+".force", "applies only to apply; remove it")
		c.require(g.Count >= 2, path+".count", "a fight needs at least 2 clients")
	}
	if b, at := g.NodeAgent, path+".nodeAgent"; b != nil {
		between(c, at+".pods", b.Pods, 1, maxPodsOnNode)
		between(c, at+".leaseInterval", b.LeaseInterval, time.Millisecond, maxWait)
		between(c, at+".statusInterval", b.StatusInterval, time.Millisecond, maxWait)
		oneOf(c, at+".sync", cmp.Or(b.Sync, SyncList), syncModes)
		oneOf(c, at+".shape", cmp.Or(b.Shape, Realistic), shapes)
		between(c, at+".startRate", b.StartRate, 0, maxRate)
	}
	if b, at := g.Discovery, path+".discovery"; b != nil {
		oneOf(c, at+".mode", b.Mode, discoveryModes)
		between(c, at+".interval", b.Interval, time.Millisecond, maxWait)
	}
}

func (c *checker) election(path string, g Group) {
	b := g.Election
	between(c, path+".leaseDuration", b.LeaseDuration, time.Second, maxWait)
	c.require(b.LeaseDuration%time.Second == 0, path+".leaseDuration", "must be whole seconds, which is all that a Lease can hold")
	between(c, path+".retryPeriod", b.RetryPeriod, time.Millisecond, maxWait)
	c.require(b.RenewDeadline < b.LeaseDuration, path+".renewDeadline", "must be shorter than leaseDuration, or two could lead at once")
	c.require(float64(b.RenewDeadline) > electionJitter*float64(b.RetryPeriod), path+".renewDeadline", "must be over %g times retryPeriod", electionJitter)
	between(c, path+".hang", b.Hang, 0, maxWait)
	c.moments(path+".stopLeaderAt", b.StopLeaderAt)
	c.require(len(b.StopLeaderAt) == 0 || g.activities() == 1, path+".stopLeaderAt", sharedConnection)
	c.require(g.Count > len(b.StopLeaderAt), path+".stopLeaderAt",
		"would leave nobody to lead, as a stopped leader stays down; give the group a count of at least %d", len(b.StopLeaderAt)+1)
	if b.Objects != "" {
		c.refers(path+".objects", "set", b.Objects, c.setNames)
	}
}

func (c *checker) writtenSet(path, name string) {
	c.refers(path, "set", name, c.setNames)
	if set, known := c.sets[name]; known {
		c.require(!set.Existing, path, "would write to the existing set %s, which is only ever read; use a generated set", strictyaml.Quote(name))
		c.require(set.Count > 0, path, "needs an object, but the set %s has count 0; raise it", strictyaml.Quote(name))
	}
}

func (c *checker) moments(path string, times []time.Duration) {
	end, previous := c.spec.length(), time.Duration(0)
	for i, at := range times {
		c.require(at >= previous, item(path, i), "must not be negative, or before the one above it")
		c.require(at < end, item(path, i), "%s is not before the end of the load, at %s", strictyaml.FormatDuration(at), strictyaml.FormatDuration(end))
		previous = at
	}
}

// standingWatches is how many watches each of the group's clients keeps open, at most.
func (g Group) standingWatches() (n float64) {
	for _, w := range g.Watches {
		n += float64(w.Count)
	}
	if g.Informers != nil && !g.Informers.Shared {
		n += float64(g.Informers.Consumers - 1)
	}
	if g.NodeAgent != nil && g.NodeAgent.AllWatches {
		n += NodeWatches
	} else if g.NodeAgent != nil {
		n++
	}
	return n + float64(len(g.behaviourSets()))
}

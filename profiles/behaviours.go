package profiles

import "time"

// This file holds what a group's clients may do beside, or in place of, a mix of
// requests. Each client does it through its own token bucket, for the whole load.

// Informers keep a cache of a set, as client-go's do.
type Informers struct {
	Objects string `yaml:"objects" bare:"true"`
	// Consumers is the handlers in each client. They share one informer, or each has its own.
	Consumers int           `yaml:"consumers" default:"1"`
	Shared    bool          `yaml:"shared" default:"true"`
	Sync      SyncMode      `yaml:"sync" default:"list"`
	Resync    time.Duration `yaml:"resync,omitempty"`
	// Trim drops managedFields and the payload before an object is cached.
	Trim bool `yaml:"trim,omitempty"`
	// RestartAt are times, from the start of the load, at which all start again with empty caches.
	RestartAt []time.Duration `yaml:"restartAt,omitempty"`
	// StartRate is how many clients start in a second. With 0, all start at once.
	StartRate Rate `yaml:"startRate,omitempty"`
	Selection `yaml:",inline"`
}

// SyncMode is how an informer fills its cache.
type SyncMode string

// The ways to fill a cache.
const (
	SyncList      SyncMode = "list"
	SyncWatchList SyncMode = "watch-list"
)

// Controller answers each change to a set with a write. A group's clients divide the objects among them.
type Controller struct {
	Objects string    `yaml:"objects" bare:"true"`
	Workers int       `yaml:"workers" default:"2"`
	Retry   RetryMode `yaml:"retry" default:"queue"`
	// Work is slept in each reconcile.
	Work time.Duration `yaml:"work,omitempty"`
	// Failing is how many of the objects can never be reconciled.
	Failing int `yaml:"failing,omitempty"`
}

// RetryMode is what a controller does after a failed reconcile.
type RetryMode string

// A work queue backs off exponentially; a tight loop tries again at once.
const (
	RetryQueue RetryMode = "queue"
	RetryTight RetryMode = "tight"
)

// Election has a group's clients contend for one Lease.
type Election struct {
	LeaseDuration time.Duration `yaml:"leaseDuration" default:"15s"`
	RenewDeadline time.Duration `yaml:"renewDeadline" default:"10s"`
	RetryPeriod   time.Duration `yaml:"retryPeriod" default:"2s"`
	// StopLeaderAt are times, from the start of the load, at which the leader dies without releasing the Lease.
	StopLeaderAt []time.Duration `yaml:"stopLeaderAt,omitempty"`
	// Hang is how long the standbys' connections give no answer after that.
	Hang time.Duration `yaml:"hang,omitempty"`
	// Objects is a set that a new leader must cache before it is ready.
	Objects string `yaml:"objects,omitempty"`
}

// Fight has each of a group's clients keep one field of every object of a set at a value of its own.
type Fight struct {
	Objects string `yaml:"objects" bare:"true"`
	// Verb is apply or update.
	Verb Verb `yaml:"verb" default:"apply"`
	// Force takes the field from its manager. Without it, an apply meets a conflict.
	Force bool `yaml:"force" default:"true"`
}

// NodeAgent has each client do what a kubelet asks of the API, with objects of its own.
type NodeAgent struct {
	Pods          int           `yaml:"pods" default:"10"`
	LeaseInterval time.Duration `yaml:"leaseInterval" default:"10s"`
	// StatusInterval is the time between an agent's status patches, which go to its pods in turn.
	StatusInterval time.Duration `yaml:"statusInterval" default:"10s"`
	// Shape is that of its pods and its Node.
	Shape Shape `yaml:"shape,omitempty"`
	// AllWatches adds what else a kubelet and kube-proxy watch.
	AllWatches bool `yaml:"allWatches,omitempty"`
	// Sync and StartRate are as for Informers. An empty Sync is a list.
	Sync      SyncMode `yaml:"sync,omitempty"`
	StartRate Rate     `yaml:"startRate,omitempty"`
}

// NodeWatches is how many watches a node agent holds with AllWatches.
const NodeWatches = 18

// Discovery has each client learn the whole API again and again, with no cache.
type Discovery struct {
	Mode     DiscoveryMode `yaml:"mode" default:"aggregated" bare:"true"`
	Interval time.Duration `yaml:"interval" default:"1s"`
}

// DiscoveryMode is the form of discovery.
type DiscoveryMode string

// Aggregated discovery takes two requests; legacy discovery takes one more for each group and version.
const (
	AggregatedDiscovery DiscoveryMode = "aggregated"
	LegacyDiscovery     DiscoveryMode = "legacy"
)

// StartRate returns the slowest rate at which a behaviour starts the group's clients, or 0 if they start at once.
func (g Group) StartRate() (rate Rate) {
	if g.Informers != nil {
		rate = g.Informers.StartRate
	}
	if agents := g.NodeAgent; agents != nil && agents.StartRate > 0 && (rate == 0 || agents.StartRate < rate) {
		rate = agents.StartRate
	}
	return rate
}

// behaves reports whether the group does more than requests and watches.
func (g Group) behaves() bool {
	g.Requests, g.Watches = nil, nil
	return g.activities() > 0
}

// activities counts the kinds of thing that the group does.
func (g Group) activities() (n int) {
	for _, does := range []bool{
		len(g.Requests) > 0, len(g.Watches) > 0,
		g.Informers != nil, g.Controller != nil, g.Election != nil, g.Fight != nil, g.NodeAgent != nil, g.Discovery != nil,
	} {
		if does {
			n++
		}
	}
	return n
}

// behaviourSets points at each name of a set in the group's behaviours.
func (g Group) behaviourSets() []*string {
	var names []*string
	if g.Informers != nil {
		names = append(names, &g.Informers.Objects)
	}
	if g.Controller != nil {
		names = append(names, &g.Controller.Objects)
	}
	if g.Election != nil && g.Election.Objects != "" {
		names = append(names, &g.Election.Objects)
	}
	if g.Fight != nil {
		names = append(names, &g.Fight.Objects)
	}
	return names
}

// sentVerbs returns the verbs that the group is sure to send, with repeats.
func (g Group) sentVerbs() []Verb {
	var sent []Verb
	for _, r := range g.Requests {
		sent = append(sent, r.Verb)
	}
	if g.Informers != nil && g.Informers.Sync == SyncList {
		sent = append(sent, List)
	}
	if g.Controller != nil {
		sent = append(sent, Update)
	}
	if g.Election != nil {
		sent = append(sent, Get, Update)
	}
	if g.Fight != nil {
		sent = append(sent, g.Fight.Verb)
	}
	if g.NodeAgent != nil {
		sent = append(sent, Update, Patch)
	}
	if g.Discovery != nil {
		sent = append(sent, Get)
	}
	return sent
}

// moments returns the group's lists of times from the start of the load.
func (g Group) moments() [][]time.Duration {
	var lists [][]time.Duration
	if g.Informers != nil {
		lists = append(lists, g.Informers.RestartAt)
	}
	if g.Election != nil {
		lists = append(lists, g.Election.StopLeaderAt)
	}
	return lists
}

package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

// Config holds the settings of a core. It mirrors the spec of a CoreConfig
// file. The zero value is not valid: start from [DefaultConfig].
type Config struct {
	FlowControl FlowControl `yaml:"flowControl"`
	ServiceTime ServiceTime `yaml:"serviceTime"`
	WatchCache  WatchCache  `yaml:"watchCache"`
	Webhooks    Webhooks    `yaml:"webhooks"`
	Storage     Storage     `yaml:"storage"`
	Nodes       Nodes       `yaml:"nodes"`
	// Manifests are files of objects to apply at the start, in order.
	Manifests []string `yaml:"manifests"`
	// Faults happen only when [Server.RunFaults] is called.
	Faults []Fault `yaml:"faults"`

	// Address is the host and port to listen on. The default is a free port on loopback.
	Address string `yaml:"-"`
	// OwnsProcess says that nothing else runs in the process, so that /metrics may give its CPU and memory as the core's.
	OwnsProcess bool `yaml:"-"`
}

// ServiceTime is slept while a request holds its seat, so that capacity is
// seats divided by service time. Watches, discovery and self-reviews do not sleep.
type ServiceTime struct {
	Read     time.Duration `yaml:"read"`
	Mutating time.Duration `yaml:"mutating"`
	// Webhook takes the place of both for the calls that admission webhooks make back into the API.
	Webhook time.Duration `yaml:"webhook"`
}

// WatchCache bounds the history from which watches are served.
type WatchCache struct {
	// Sharded gives each namespace its own history beside that of the whole resource.
	Sharded bool `yaml:"sharded"`
	// ShardEvents is the most events that one history holds.
	ShardEvents int `yaml:"shardEvents"`
	// MaxBytes bounds all histories together, by the stored size of the old versions in them
	// and the size of their encoded events. It is from 1Mi to 1Ti. Zero means the default, 256Mi.
	MaxBytes Bytes `yaml:"maxBytes"`
	// TTL is how long an event stays in a history. Objects never expire.
	TTL time.Duration `yaml:"ttl"`
	// BookmarkInterval is the time between bookmarks, for watches that allow them.
	BookmarkInterval time.Duration `yaml:"bookmarkInterval"`
}

const defaultHistoryBytes Bytes = 256 << 20

// DefaultConfig returns the settings that apply when none are given.
func DefaultConfig() Config {
	return Config{
		FlowControl: defaultFlowControl(),
		WatchCache:  WatchCache{Sharded: true, ShardEvents: 1000, MaxBytes: defaultHistoryBytes, TTL: time.Hour, BookmarkInterval: time.Minute},
		Webhooks:    Webhooks{Concurrency: 1000},
		Storage:     defaultStorage(),
	}
}

// Validate reports every setting that a core cannot run with. The errors are
// joined by [errors.Join], and each starts with the field's YAML path under spec.
func (c Config) Validate() error { return c.problems().err() }

func (c Config) problems() problems {
	const (
		badSleep = "%s is negative; use 0s for none"
		badTimer = "%s is too short; use 1ms or more"
	)
	var p problems
	c.FlowControl.validate(&p)
	cache := c.WatchCache
	p.check(c.ServiceTime.Read >= 0, "serviceTime.read", badSleep, c.ServiceTime.Read)
	p.check(c.ServiceTime.Mutating >= 0, "serviceTime.mutating", badSleep, c.ServiceTime.Mutating)
	p.check(c.ServiceTime.Webhook >= 0, "serviceTime.webhook", badSleep, c.ServiceTime.Webhook)
	c.Webhooks.validate(&p)
	c.Storage.validate(&p)
	c.Nodes.validate(&p)
	for i, fault := range c.Faults {
		fault.validate(&p, fmt.Sprintf("faults[%d]", i), c.Storage)
	}
	p.check(cache.ShardEvents > 0, "watchCache.shardEvents", "%d leaves no room for an event; use 1 or more", cache.ShardEvents)
	p.check(cache.MaxBytes == 0 || cache.MaxBytes >= 1<<20 && cache.MaxBytes <= 1<<40, "watchCache.maxBytes", "%d bytes is not from 1Mi to 1Ti; write a size such as 256Mi", cache.MaxBytes)
	p.check(cache.TTL >= time.Millisecond, "watchCache.ttl", badTimer, cache.TTL)
	p.check(cache.BookmarkInterval >= time.Millisecond, "watchCache.bookmarkInterval", badTimer, cache.BookmarkInterval)
	return p
}

// Modelled reports whether a service time, a webhook's delay or stand-in nodes are set,
// so that the timings of this core come from the settings and not from work done.
func (c Config) Modelled() bool {
	return c.ServiceTime != ServiceTime{} || c.Webhooks.modelled() || c.Nodes.Count > 0
}

type problems strictyaml.Problems

func (p *problems) check(ok bool, path, format string, got ...any) {
	if !ok {
		(*strictyaml.Problems)(p).Addf(path, format, got...)
	}
}

func (p problems) err() error {
	var errs []error
	for _, problem := range p {
		errs = append(errs, errors.New(problem.Path+": "+problem.Message))
	}
	return errors.Join(errs...)
}

package core

import (
	"errors"
	"fmt"
	"time"
)

// Config holds the settings of a core. It mirrors the spec of a CoreConfig
// file. The zero value is not valid: start from [DefaultConfig].
type Config struct {
	FlowControl FlowControl `yaml:"flowControl"`
	ServiceTime ServiceTime `yaml:"serviceTime"`
	WatchCache  WatchCache  `yaml:"watchCache"`
}

// FlowMode names the way in which a core protects itself from overload.
type FlowMode string

const (
	// FlowMaxInflight answers 429 once a fixed number of requests is being
	// served, as kube-apiserver does without Priority and Fairness.
	FlowMaxInflight FlowMode = "max-inflight"
	// FlowNone admits every request.
	FlowNone FlowMode = "none"
)

// FlowControl limits the requests that are served at once.
type FlowControl struct {
	Mode FlowMode `yaml:"mode"`
	// MaxRequestsInflight is the number of seats for reads. Zero means no limit.
	MaxRequestsInflight int `yaml:"maxRequestsInflight"`
	// MaxMutatingRequestsInflight is the number of seats for writes. Zero means no limit.
	MaxMutatingRequestsInflight int `yaml:"maxMutatingRequestsInflight"`
}

// ServiceTime is slept while a request holds its seat, so that capacity is
// seats divided by service time. Watches, discovery and self-reviews do not sleep.
type ServiceTime struct {
	Read     time.Duration `yaml:"read"`
	Mutating time.Duration `yaml:"mutating"`
}

// WatchCache bounds the history from which watches are served.
type WatchCache struct {
	// Sharded gives each namespace its own history beside that of the whole resource.
	Sharded bool `yaml:"sharded"`
	// ShardEvents is the most events that one history holds.
	ShardEvents int `yaml:"shardEvents"`
	// TTL is how long an event stays in a history. Objects never expire.
	TTL time.Duration `yaml:"ttl"`
	// BookmarkInterval is the time between bookmarks, for watches that allow them.
	BookmarkInterval time.Duration `yaml:"bookmarkInterval"`
}

// DefaultConfig returns the settings that apply when none are given.
func DefaultConfig() Config {
	return Config{
		FlowControl: FlowControl{Mode: FlowMaxInflight, MaxRequestsInflight: 400, MaxMutatingRequestsInflight: 200},
		WatchCache:  WatchCache{Sharded: true, ShardEvents: 1000, TTL: time.Hour, BookmarkInterval: time.Minute},
	}
}

// Validate reports every setting that a core cannot run with. The errors are
// joined by [errors.Join], and each starts with the field's YAML path under spec.
func (c Config) Validate() error {
	var errs []error
	check := func(ok bool, path, format string, got any) {
		if !ok {
			errs = append(errs, fmt.Errorf("%s: %s", path, fmt.Sprintf(format, got)))
		}
	}
	const (
		badSeats = "%d is negative; use 0 for no limit"
		badSleep = "%s is negative; use 0s for none"
		badTimer = "%s is too short; use 1ms or more"
	)
	flow, cache := c.FlowControl, c.WatchCache
	check(flow.Mode == FlowMaxInflight || flow.Mode == FlowNone, "flowControl.mode", "%q is not a mode; use max-inflight or none", flow.Mode)
	check(flow.MaxRequestsInflight >= 0, "flowControl.maxRequestsInflight", badSeats, flow.MaxRequestsInflight)
	check(flow.MaxMutatingRequestsInflight >= 0, "flowControl.maxMutatingRequestsInflight", badSeats, flow.MaxMutatingRequestsInflight)
	check(c.ServiceTime.Read >= 0, "serviceTime.read", badSleep, c.ServiceTime.Read)
	check(c.ServiceTime.Mutating >= 0, "serviceTime.mutating", badSleep, c.ServiceTime.Mutating)
	check(cache.ShardEvents > 0, "watchCache.shardEvents", "%d leaves no room for an event; use 1 or more", cache.ShardEvents)
	check(cache.TTL >= time.Millisecond, "watchCache.ttl", badTimer, cache.TTL)
	check(cache.BookmarkInterval >= time.Millisecond, "watchCache.bookmarkInterval", badTimer, cache.BookmarkInterval)
	return errors.Join(errs...)
}

// Modelled reports whether any service time is set, so that the latencies of
// this core come from the settings and not from work done.
func (c Config) Modelled() bool {
	return c.ServiceTime != ServiceTime{}
}

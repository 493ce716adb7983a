package kube

import (
	"sync"
	"time"
)

// Offset is the bounds on how far one clock is ahead of another. The zero value is unknown.
type Offset struct {
	Least time.Duration `json:"least"`
	Most  time.Duration `json:"most"`
}

// ServerClock narrows the API server's lead on this machine from the Date of its
// answers. A Date has whole seconds, so answers at different times say more.
type ServerClock struct {
	mu   sync.Mutex
	lead Offset
}

// Observe takes the Date of an answer, and when its request was sent and it came.
func (c *ServerClock) Observe(sent, date, received time.Time) {
	seen := Offset{date.Sub(received), date.Add(time.Second).Sub(sent)}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Readings that disagree mean that a clock was set, or that another server answered.
	if both := (Offset{max(c.lead.Least, seen.Least), min(c.lead.Most, seen.Most)}); c.lead != (Offset{}) && both.Least <= both.Most {
		seen = both
	}
	c.lead = seen
}

// Lead returns how far the server is ahead.
func (c *ServerClock) Lead() Offset {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lead
}

// Now returns the earliest that the server's clock can show.
func (c *ServerClock) Now() time.Time { return time.Now().Add(c.Lead().Least) }

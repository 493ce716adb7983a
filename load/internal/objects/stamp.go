package objects

import (
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/shard"
)

// Stamp is what each write puts in its object. It makes the write a real
// change, and tells a watcher which write an event is for and when it was sent.
type Stamp struct {
	ID       uint64        // from 1; 0 is no stamp
	Sent     time.Duration // on the Clock
	Measured bool
	epoch    string
}

func (s Stamp) String() string {
	kind := "u."
	if s.Measured {
		kind = "m."
	}
	text := strconv.AppendUint(append(make([]byte, 0, 64), kind...), s.ID, 10)
	text = strconv.AppendInt(append(text, '.'), int64(s.Sent), 10)
	return string(append(text, s.epoch...))
}

// Parse returns the zero Stamp for text that is not one of this run's.
func (c *Clock) Parse(text string) Stamp {
	text, ours := strings.CutSuffix(text, c.Epoch)
	kind, rest, _ := strings.Cut(text, ".")
	first, second, _ := strings.Cut(rest, ".")
	id, badID := strconv.ParseUint(first, 10, 64)
	sent, badTime := strconv.ParseInt(second, 10, 64)
	if !ours || badID != nil || badTime != nil {
		return Stamp{}
	}
	return Stamp{ID: id, Sent: time.Duration(sent), Measured: kind == "m", epoch: c.Epoch}
}

// Clock is a session's monotonic time, and the source of its stamps.
type Clock struct {
	Origin time.Time
	// Part keeps the IDs of each process apart.
	Part shard.Part
	// Epoch ends each stamp, and tells it from those that earlier runs left in kept objects. It does not start with a digit.
	Epoch  string
	stamps atomic.Uint64
}

// Now returns the time since Origin.
func (c *Clock) Now() time.Duration { return time.Since(c.Origin) }

// Stamp returns a new one, for a write that is about to be sent.
func (c *Clock) Stamp(measured bool) Stamp {
	return Stamp{ID: uint64(c.Part.Nth(int(c.stamps.Add(1)))), Sent: c.Now(), Measured: measured, epoch: c.Epoch}
}

// Pass makes every later stamp's ID higher than that of a stamp which an earlier run has left, so that $(write.number) is new.
// It is for set-up, and not safe for concurrent use.
func (c *Clock) Pass(id uint64) {
	c.stamps.Store(max(c.stamps.Load(), id/uint64(max(c.Part.Count, 1))+1))
}

// StampID returns the ID of any run's stamp, or 0.
func StampID(text string) uint64 {
	_, rest, _ := strings.Cut(text, ".")
	first, _, _ := strings.Cut(rest, ".")
	id, _ := strconv.ParseUint(first, 10, 48)
	return id
}

// Made reports whether a stamp is from this process, and so whether its time is on this clock.
func (c *Clock) Made(s Stamp) bool { return c.Part.Owns(int(s.ID & math.MaxInt64)) }

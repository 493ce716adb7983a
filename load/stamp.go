package load

import (
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// stamp is what each write puts in its object. It makes the write a real
// change, and tells a watcher which write an event is for and when it was sent.
type stamp struct {
	id       uint64        // from 1; 0 is no stamp
	sent     time.Duration // on the session's clock
	measured bool
}

func (s stamp) String() string {
	kind := "u."
	if s.measured {
		kind = "m."
	}
	return kind + strconv.FormatUint(s.id, 10) + "." + strconv.FormatInt(int64(s.sent), 10)
}

// parseStamp returns the zero stamp for text that is not one.
func parseStamp(text string) stamp {
	kind, rest, _ := strings.Cut(text, ".")
	first, second, _ := strings.Cut(rest, ".")
	id, badID := strconv.ParseUint(first, 10, 64)
	sent, badTime := strconv.ParseInt(second, 10, 64)
	if badID != nil || badTime != nil {
		return stamp{}
	}
	return stamp{id: id, sent: time.Duration(sent), measured: kind == "m"}
}

// clock is a session's monotonic time, and the source of its stamps.
type clock struct {
	origin time.Time
	stamps atomic.Uint64
	// part keeps the IDs of each process apart.
	part part
}

func (c *clock) now() time.Duration { return time.Since(c.origin) }

func (c *clock) stamp(measured bool) stamp {
	return stamp{id: uint64(c.part.nth(int(c.stamps.Add(1)))), sent: c.now(), measured: measured}
}

// made reports whether a stamp is from this process, and so whether its time is on this clock.
func (c *clock) made(s stamp) bool { return c.part.owns(int(s.id & math.MaxInt64)) }

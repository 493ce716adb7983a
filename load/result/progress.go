package result

import (
	"time"

	"github.com/cpload/kubectl-cpload/profiles"
)

// Phase is the part of a run that is under way.
type Phase string

// The phases, in order.
const (
	SettingUp Phase = "set-up"
	Loading   Phase = "load"
	Draining  Phase = "drain"
)

// Progress describes a run under way. Unlike a Run, it covers unmeasured stages too.
type Progress struct {
	Phase Phase
	// Done and Total count the steps of set-up.
	Done, Total int64
	// WaitingFor names what set-up waits for once the objects are made, such as "watches to open".
	WaitingFor string

	Stage             string
	Measured          bool
	Elapsed, Duration time.Duration
	// Outstanding is the requests that are due and have not ended.
	Outstanding int64
	// Rate (successes a second) and P99 cover the time since the last Progress.
	// P99 is zero when nothing ended in it.
	Rate float64
	P99  time.Duration
	// Rejections and WatchEvents count from the start of the load.
	Rejections  Rejections
	WatchEvents int64
	// Groups has the same Rate and P99 for each group of which a request has ended, by name.
	Groups []GroupProgress
	// Server is the latest scrape of the server's metrics, or nil.
	Server *ServerSample
}

// GroupProgress is one group's part of a Progress.
type GroupProgress struct {
	Clients string
	Rate    float64
	P99     time.Duration
	// Failed counts from the start of the load.
	Failed int64
}

// Ended is how one measured request ended.
type Ended struct {
	Clients string
	Verb    profiles.Verb
	// Outcome is succeeded, failed or unsent.
	Outcome string
	// Timed says that the request is in Latency.Total, with these figures.
	Timed                   bool
	Total, Throttle, Server time.Duration
}

// Package load sends a profile's traffic to a Kubernetes API server and
// measures it.
//
// [Prepare] checks a profile against a server without changing anything, and
// returns a [Plan]. Each [Session] of that plan sets up its own objects, runs
// once, and cleans up.
//
// The package guarantees that:
//   - latency runs from the time a request was due, so a stalled server cannot
//     hide by slowing the arrivals;
//   - every request offered is counted as succeeded, failed or unsent, and every
//     HTTP request sent is counted as an attempt;
//   - memory follows the size of the profile, not the length of the run;
//   - only objects that carry the session's run ID are changed or deleted.
//
// It does not ask for confirmation; that is the caller's job.
package load

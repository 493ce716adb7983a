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
//
// # File descriptors
//
// A run that cannot open its connections exits 1 before it makes anything, and says how many descriptors it needs. That is 32,
// plus:
//
//   - for each HTTP/2 client, one for every 100 of its watches and requests in flight;
//   - for each HTTP/1.1 client, one for every watch and request in flight;
//   - as many again when the target is the core inside the process.
//
// A shard or a worker counts only its own clients. An open loop is counted as one request in flight for each client. If a slow
// server makes it need more than the limit, those attempts fail as other, with a message that names ulimit -n.
//
// # When something fails during a run
//
//   - The server is killed and comes back: The load keeps its rate. Attempts fail with the cause connection, and then with
//     whatever error the server gives while it starts. Watches resume or relist, and count what they missed.
//   - The server sends GOAWAY: Later requests go on a new connection. None fails. --transport client-go waits ever longer to
//     resend a request that is turned away again and again, so that one can time out.
//   - A gateway loses its route: Its own 404, 409 and 410 fail as bad-response, and say nothing about any object. Set-up tries
//     again for 5 s. Clean-up goes on trying, and names what it could not remove.
//   - A connection goes silent: As with client-go, the requests that fill it time out, usually 100, and later ones take a new
//     connection. Its watches resume after 45 s. Clean-up reconnects.
//   - A response arrives very slowly: Latency runs to its last byte. At the timeout it fails as client-timeout.
//   - A token expires: Requests with it fail as unauthorized, and the exec plugin is asked for another.
//   - That exec plugin gives no working token for 5 s: The run stops, saves its result as invalid, and exits with 1. It prints
//     the cleanup command for what it could not remove.
//   - The disk of --out is full: Exit 1. An earlier file stays whole. The result goes to stdout, and to a temporary file if
//     there is room.
//   - Stdout closes, or its disk is full: Exit 1. The result is saved in --out, or else in a temporary file, and the objects
//     are removed.
//
// # The life of a request
//
//  1. The pacer computes its due time from the stages, the rate and the seed alone, so a slow server cannot slow the arrivals.
//     When several processes share a run, each computes every due time but sends only its own clients' requests, so they need
//     no coordinator.
//  2. Its verb is picked by a sequence that steps by the golden ratio, so any stretch of arrivals matches the weights.
//  3. It waits for a token from its client's bucket. If the token would come too near the deadline, the request stays unsent,
//     so that the server is not blamed for its time-out.
//  4. A write picks an object on which it cannot collide with the run's other writes: a new name, an object from the pool, or
//     one that no other update holds. It gets a stamp, and is entered in the ledger, which is the list of events that each
//     watcher should see.
//  5. client sends it, and scans the answer for its kind or for the cause of a refusal. client-go supplies only the
//     credentials and TLS, because its request layer hides the wait for a token and retries silently. A behaviour's requests
//     join at step 3.
//  6. The answer goes to the ledger, the awaits and the consistency checks. The ledger remembers only unanswered writes, so it
//     counts missed events exactly in bounded memory.
//  7. The recorder adds the time since it was due, and the parts of that time, to its series.
//  8. When the load is over, result decides whether the run is valid and diagnoses it, bench judges the thresholds, and report
//     writes the summary.
//
// Each client opens only one connection at a time, so that a server does not face hundreds of handshakes after a stall.
package load

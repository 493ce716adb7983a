// Package runner carries out runs, and the comparisons, sweeps and searches that are made of them.
// It is all that the commands do, short of reading flags and asking.
//
// Everything is planned before any load is sent, every run gets objects of its own, and each is
// cleaned up after, even when the context ends. On a cluster, a run starts once the controllers have
// finished removing the one before. It does not ask for consent unless [Runner.Confirm] does.
//
// # One run after another
//
// A cluster's controllers go on removing a run's namespaces, and what they made for its objects, after the run has ended.
// --repeat, ab, search and sweep wait for that before they set up the next run. If a namespace cannot be removed, or nothing
// goes away for a minute, the next run starts with the warning teardown-overlap. They do not wait for an operator's clean-up,
// or for that of an earlier command.
//
// # Turns
//
// A steady load on two different servers is sent in turns of half a second, so that both sides meet the same noise. Other
// loads take turns by whole runs, as do sides for as long as they are slow or refuse requests, and the plan says which you
// get. A side rests during the other's turn, so a rate limit that averages over seconds sees half the rate, and the server's
// CPU time for each request includes its idle use in the rests.
package runner

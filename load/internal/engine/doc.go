// Package engine sends a plan's load: it paces the arrivals, takes each request through its
// client's token bucket, keeps the watches and behaviours going, and records how it all went.
//
// # When a request stays unsent
//
// A request stays unsent if waiting for a token would leave the server too little time to answer it. The server must have a
// second, or a quarter of the timeout if that is less.
//
// A group's backlog holds five seconds of its peak rate, at least 10,000 and at most 100,000. Further requests are shed: they
// stay unsent, enter no histogram, and raise the warning backlog-shed.
//
// A request ran out of time if it was never sent, was still open when the drain ended, or ended with client-timeout,
// server-timeout, stream-reset or storage-error. The means of the six parts, schedule to server, add up to the mean of total.
// Their percentiles do not.
//
// A closed loop sends nothing while it waits, so a stall is only one sample for each request in flight. The run warns of it,
// and a threshold counts it by its length. A closed loop's request that is still open when a measured stage begins counts in
// that stage.
package engine

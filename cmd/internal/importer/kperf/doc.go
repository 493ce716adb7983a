// Package kperf turns a load profile or a runner group of Azure's kperf into a profile.
//
// Each kperf spec becomes a stage and a group of clients that sends only in it. Reads keep
// their targets, and writes go to generated objects. Every difference gets a note.
//
// # What each field becomes
//
//   - A runner group's count: Rates, totals, clients and concurrency are multiplied by it.
//   - rate: The group is an open loop with uniform arrivals. client does not cap its requests in flight.
//   - rate: 0: The group is a closed loop, and client is its concurrency. As in kperf, client is 1 by default.
//   - total, duration: They become the group's total and the stage's length.
//   - conns: It becomes the group's count, but at most client.
//   - maxRetries, contentType, disableHTTP2, shares: They become retries, contentType, http2 and weight.
//   - staleList, quorumList, watchList, staleGet, quorumGet: The same reads go to existing objects. With a limit, only the
//     first page is read, as in kperf. A name may end in /status or /scale.
//   - put, patch: Updates or patches go to keySpaceSize generated objects. Each also changes an annotation, so the server
//     always stores it.
//   - postDel: Creates and deletes are split by deleteRatio. The set's pool keeps objects from piling up.
//
// A patch keeps its body if that only sets labels and annotations whose keys have no prefix, as in {"metadata": {"labels":
// {"tier": "web"}}}. A merge patch may also set a ConfigMap's data. Any other body is left out, since it could fail on a
// generated object, or start containers.
//
// As in kperf, the first spec is special:
//
//   - Its conns, contentType and disableHTTP2 hold for all specs.
//   - If it has neither a total nor a duration, its total is 1,000. A later spec must have one of them.
//   - If it has both, the duration is ignored. A later spec ends with whichever comes first.
//
// kperf also limits each connection to the first spec's rate. The profile keeps every spec's own rate, and a note says where
// kperf would send less.
//
// A spec with a total and rate: 0 has no known length. If it is the last, and every spec has a total, the run ends once that
// total is sent. Otherwise its stage gets a fixed length, so check in the note that it is enough.
//
// getPodLog, nodeAffinity, serviceAccount and unknown fields are left out. So are writes to kinds that are not safe to
// generate, such as nodes, RBAC and custom resources. The other requests keep their own rates, so the group's rate and total
// shrink by that share.
//
// A field that looks like a misspelling of a known one, such as rtae, is an error. So is mode: time-series.
package kperf

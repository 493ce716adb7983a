// Package scrape reads what a server says of itself while a run lasts: its /metrics and its
// pprof profiles. It never fails a run: what it cannot read, it warns of.
//
// # What is read, and when
//
// cpload reads /metrics at both ends of each measured stage, and every --scrape-interval in between. Scrapes begin before the
// load and go on through the drain. A request in flight between two stages may count in either. Peak memory is the highest of
// the samples, so a shorter interval catches a briefer peak.
//
// Scrapes are sent as you, with the User-Agent (setup), and the ClusterRole system:monitoring allows them. Each is tried once,
// for at most 10 s. They cost the server CPU, which is part of its figures. The summary gives their number and the time that
// the server took to answer them, which bounds that cost.
//
// The summary also says whether Kubernetes' own latency objective held. The server measures that for all its users, and leaves
// out queues, webhooks and the network. The figure is that of the worst resource and verb, and is the upper edge of a
// histogram's bucket, so it reads like ≤50ms. A frozen server still meets the objective, so the summary warns if cpload's own
// p99 is above the limit.
//
// The terminal shows the objective's table only if it was missed, and the priority levels only if one refused a request or
// kept requests waiting for a mean of 10 ms. Markdown and HTML always show both.
//
// # A stage's fields, and the warnings
//
//   - stage, endpoint, seconds: The stage, the replica, and the time between the stage's first and last scrapes.
//   - restarted: Different processes answered, so there are no figures.
//   - cpuSeconds, requests: The CPU time that the server used, and the requests that it counted from all users.
//     requestsByResource has those for the run's resources. There is no CPU time if the stage's last scrape was answered well
//     into the next stage.
//   - requestsByVerb: The commonest of those requests, by verb and resource, with their count.
//   - cpuSecondsPerRequest: That CPU time divided by the run's successes in the stage. For a replica, only its share of the
//     successes counts. The figure includes the server's idle work, so compare it only between similar loads.
//   - startMemoryBytes, peakMemoryBytes, memoryBytes: The resident memory at the start, at the peak and at the end. The core
//     gives it only under serve.
//   - samples: Each scrape's atSeconds, scrapeMs, memoryBytes and cpus, and its levels with their seatsInUse and waitMs.
//   - objective: For each kind of request, upstream's limitMs, the count, how many were over the limit, and p99AtMostMs. Its
//     calls have the same for each resource and verb.
//   - priorityLevels: Each level that served or refused a request, with its name, its rejected by reason, and the queue wait
//     of those served.
//   - priorityLevels[].seatsInUse, seatLimit: The seats as of the stage's last scrape, which for the last stage is after the
//     drain.
//   - priorityLevels[].seatUtilization: The mean share of the limit that was in use. The core does not give it.
//   - etcd, etcdOperations: The calls to the store, in all and by operation.
//   - webhooks: The calls to each admission webhook.
//   - terminatedWatchers: The watchers that were closed for falling behind. kube-apiserver gives no figure until it has closed
//     one.
//   - databaseBytes: The size of the largest etcd database at the end.
//
// wait, etcd and the entries of etcdOperations and webhooks each have a count and a meanMs, and the entries also a name. Over
// several runs, a report adds the counts, weights the means, and takes the largest size.
//
// A run's generator field says that cpload itself used cpuSeconds in seconds, how many cpus it had, and whether the core
// shared them. With several workers it describes the busiest.
//
//   - no-server-metrics: You may not read /metrics, or a scrape failed.
//   - late-server-metrics: The scrape at a stage's start was answered too late, so the stage has no figures.
//   - server-changed: The process's start time changed or a counter fell, so the server restarted or another replica answered.
//   - server-elsewhere: The process that answered the scrapes did not count most of your requests, so there are no figures.
//   - no-pprof: A pprof profile could not be fetched or written.
//
// # Profiles of the server
//
// --pprof FOLDER saves two files for each measured stage, for go tool pprof. RUNID-N-STAGE-cpu.pprof covers the stage in whole
// seconds, and RUNID-N-STAGE-heap.pprof is taken at its end. Only you can read the files, and none replaces another.
package scrape

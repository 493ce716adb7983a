// Package result is the model of what one run measured: its counts and histograms, how
// runs add up, whether one can be relied on, and what held it back.
//
// It links no Kubernetes client. Histograms are merged, never percentiles.
//
// # The order of findings
//
// Findings come in the order of the manual's table, because an earlier cause can bring about a later one. Among themselves, webhooks,
// lists and storage are sorted by the time that they take, and flow control and throttling by their share of the attempts or
// of the latency.
//
// # What a finding needs
//
// A finding about webhooks, lists, storage, queueing or throttling rests on one series of at least five requests. Its cause
// must take a mean of at least 100 ms and a quarter of the latency. A finding about endpoints also needs five requests.
//
//   - apf-queueing, slow-webhook and slow-storage need the server's metrics, and the first also needs the right to list
//     priority levels. The metrics cover all users, so they count as evidence only if they fit your requests. If the calls are
//     too few for all your slow requests, and none of those stands out, the finding names no group.
//   - dropped-watchers is silent after a restart of the server, or a fault that ends watches. An end that the client asked for
//     never counts. A 410, or any end in a run of 30 minutes or more, counts only if the server says that it closed a watcher.
//   - generator-saturated does not look at CPU use when run starts the core, which then shares the process. It never sees the
//     CPU that other processes take.
//   - If groups are pinned to endpoints, the endpoints get different requests. Swap the groups before you blame a replica.
//
// # Floods
//
// A group is a flood if it brings two thirds of the load. For that, each attempt counts once, and once more for each 100 kB of
// its answer. A flood is a noisy neighbor in either of two cases:
//
//   - Its load has at least tripled since another stage, and it harms a group whose own load has at most doubled. A group is
//     harmed if its share of failures rose by five points. It is also harmed if its mean time at the server tripled, its
//     median doubled and its p90 rose by 100 ms.
//   - Another group in its priority level has 5% of its attempts refused.
//
// A flood slows etcd too, so slow-storage is not reported for that stage, unless the run recorded another possible cause in
// its events, such as a fault.
//
// If a priority level or a limit holds back a flood and not the other groups, it is doing its job. The finding then says to
// keep it. Nor does client-throttling advise a higher qps for clients that the server already refuses.
//
// # Awaits
//
// A run's lifecycle has an entry for each await and kind of write (after is create, change or delete). Of the expected writes,
// each reached the state or is unfinished. It also has latency, lag, the backlog of waiting writes over time, and a few
// unfinished objects as stragglers. reachedPerSecond and backlogGrowthPerSecond add up to the rate of writes, and
// fallingBehind says that the growth is beyond chance. uncounted has the count and reason of what could not be timed.
//
// # Further fields of a saved run
//
//   - runs[].transport: The HTTP client that sent the load: builtin, client-go, or mixed.
//   - runs[].aborted: When and why a threshold stopped the load.
//   - runs[].flowControl[]: Attempts and apf rejections by group, FlowSchema and priority level. The last two appear as UIDs
//     if you may not list them.
//   - runs[].endpoints[]: The counts and histograms of each replica, by its url.
//   - runs[].workers[], shard: The health of each worker; in an unmerged shard, its index and count.
//   - runs[].pools[]: The unmeasured creates and deletes that kept each pool from running empty or overflowing.
//   - runs[].stages[], timeline[]: When each stage ran, and the counts and total latency for each second, with the successes
//     of up to 12 groups. A run of over 300 seconds has longer intervals.
//   - runs[].events[]: Moments such as a fault or a change of leader: atSeconds, kind, text.
//   - runs[].warnings[]: A code and a message.
//
// # Histograms
//
// A histogram has count, meanMs, p50Ms, p90Ms, p99Ms, p999Ms, maxMs and hdr. hdr is HdrHistogram's V2 compressed encoding, in
// base64, of the values in microseconds, to three significant digits. Percentile ranks round up.
//
// # The achieved rate
//
// The achieved rate is (succeeded - succeededLate) / measuredSeconds, because a backlog that empties during the drain does not
// show that the target kept up. In a short run, the requests in flight at the end keep it a little below the offered rate. A
// series' rate covers only the time in which its group was sending.
package result

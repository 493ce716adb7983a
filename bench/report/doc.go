// Package report shows documents to people and to programs.
//
// A report is a pure function of its document. It prints no figure that was not
// measured, never rounds a share to none or to all, and lets no name or message
// act on a terminal.
//
// # What each report shows
//
// The terminal, Markdown and HTML show the same sections. Markdown folds the detail away. HTML adds charts, in one file that
// needs no network and no script. The terminal leaves out a few sections that the other two fold away, such as a comparison's
// statistics and the table of every series.
//
//   - Run: Rates, latency, where the time went, rejections, watches, the server's cost, the diagnosis and the thresholds.
//     Awaited objects, endpoints and consistency appear if the run has them. Repeated runs are pooled.
//   - Comparison: A sentence on what changed, and then a row for each group and verb, worst first. The statistics give each
//     gate's interval, allowed and detectable change, and p-value.
//   - Trend: A row for each result, the shifts, and the newest result against the earlier ones.
//   - Search: The range of the capacity, what gave way first, and each step in order of load, with a bar for its p99 and the
//     p99 of its slowest await.
//   - Sweep: Each point's rates, p50 and p99, p99 of throttle, failures, rejections and server cost, and whether its
//     thresholds held.
//
// The summary of get is shorter. It leaves out where the time went, flow control and the server.
//
// A run's HTML charts latency and watch lag by percentile. Over time, it charts the rate, latency, rejections, the backlog of
// awaited objects, and the server's memory, CPU, seats and queue wait. A comparison overlays its sides. A search and a sweep
// chart their figures against what they varied, and a trend charts each figure's history.
//
// # JUnit
//
// The report has a failure or an error exactly when the exit code is not 0. These are its test cases:
//
//   - Each run of a result, or of a sweep's point, is an error if it is invalid or interrupted. It gives its rates, its
//     warnings and the times of its awaited objects as output.
//   - Each threshold fails if it did not hold.
//   - Each check of --verify fails if it found a violation, and is skipped if it could not be made.
//   - Each gate fails if it regressed, or is inconclusive in a comparison that --strict fails. It is skipped if it is
//     otherwise inconclusive, or not judged.
//   - The "verdict" of a comparison or a trend fails with exit code 3. It is an error if a run is invalid, or it was stopped
//     early or refused, and is skipped if it is inconclusive or none.
//   - A search's "a load holds" fails with exit code 3. It is an error if the search was interrupted, or the generator could
//     not make the lowest load.
//   - A sweep that was stopped has the error "every point ran".
//
// # CSV
//
// The report is one table with a header. A figure that was not measured is an empty cell, and columns that end in _ms are in
// milliseconds. New columns are added at the end.
//
//   - Run: Each run has a row for each series, for each group of watchers (the verb watch) and for each await (the verb
//     await). There is no row of totals, so counts can be summed.
//   - Comparison: Each gate has one. change_as says whether change, low, high, tolerated and detectable are ratios or points.
//   - Trend: Each gate has one for each result. shift marks where a new level begins, and the newest has the verdict.
//   - Search: Each step has one, in the order in which they ran.
//   - Sweep: Each point has one, with its runs pooled and a column for each varied flag.
//
// The server_, apf_ and objective_ columns and scrape_ms hold the server's figures. In a series' row they are those of its
// stage, so do not sum them. apf_wait_ms is the mean wait in the group's priority level. In a search or a sweep, it is that of
// the slowest level, and the await_ columns are those of the worst await.
//
// # Go benchmark format
//
// Each complete run is one line, so --repeat gives benchstat its samples. Other runs are left out, with a comment. The
// iteration count is the number of requests offered.
//
// A benchmark is named Cpload/profile=NAME. A comparison adds /side=base or /side=candidate, and a sweep adds /FLAG=VALUE. A
// name that would end like -1 ends in %2D1, because benchstat takes such an ending for GOMAXPROCS.
//
//   - sec/op, p50-sec, p90-sec, p99-sec: The mean latency and its percentiles.
//   - goodput-req/s: The achieved rate.
//   - rejected-%, failed-%: The shares that thresholds call rejected and failed.
//   - watch-lag-p99-sec: The p99 of all watches' lag.
//   - server-cpu-sec/op, server-peak-B: The server's CPU time for each request, and its peak memory.
//   - SET.AWAIT.AFTER-p50-sec, -p99-sec, -unfinished-%: The time until an awaited state was reached, and the share that never
//     reached it. AFTER is create, change or delete.
//
// # HdrHistogram interval log
//
// Values are in microseconds, and the Interval_Max column is in milliseconds. Repeated runs follow each other at their true
// times. Tagged lines hold the same requests as the untagged ones, so read one tag at a time, as HistogramLogProcessor does.
//
//   - none: The total latency of the requests that ended in the interval. A slice of the timeline, which is 1 s in a run of up
//     to 5 minutes.
//   - STAGE/CLIENTS/VERB/CLASS/OBJECTS/PART: One series' total, schedule, throttle, backoff, pool, server or rejected, and its
//     credentials if a plugin took any time. The stage in which the requests were due.
//   - CLIENTS/watch-lag: One group's watch lag. The run.
//   - SET/AWAIT/AFTER/await: The time until an awaited condition held. The run.
//
// # Names and messages stay text
//
//   - table, markdown, html, csv, junit: Control characters and escape codes are spelled out, as in \n and \x1b.
//   - markdown, html: Markup is escaped. In Markdown, an empty HTML comment is put inside anything that would become a link, a
//     mention or an issue reference.
//   - csv: An apostrophe goes before =, +, - or @ at the start of a cell or after a semicolon. A plain negative number is left
//     alone.
//   - hlog, benchfmt: Bytes other than letters, digits, -, . and _ are percent-encoded.
//
// # The sides of a comparison
//
// The report names each side by its --labels. Without those it uses whatever differs in the server's version, the flags and
// the core's settings, and otherwise the context.
package report

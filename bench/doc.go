// Package bench turns runs into saved documents and judges them: against
// thresholds, against each other, and in a search for the highest load that holds.
//
// A document is self-contained: everything that is shown of it can be worked out
// again from the file. Histograms are merged, never percentiles, and a
// comparison's unit is the run, never the request.
//
// # Outcomes
//
// A run is invalid if the generator fell behind, if part of the load or of a --repeat was lost, or if nothing succeeded. The
// generator fell behind if its own lateness has a p99 over 100 ms, or if its process stood still for more than 1% of the
// measured time. Waiting or shedding that the token bucket or the server causes never makes a run invalid.
//
// When several apply, the first of these decides: the run was interrupted, it could not run, --verify found a violation, a
// worker was lost or the generator fell behind, a threshold failed, nothing succeeded.
//
// # Gates
//
// The tail is the p99 if every run has 1,000 samples, and otherwise the p90 if every run has 100. For all requests together,
// 100 samples are enough for the p99 to be judged too, because a short stall shows nowhere else. Goodput and the shares are
// gates because a server could otherwise improve its percentiles by refusing load.
//
// The verdict is also inconclusive in three cases:
//
//   - A gate that you named has too few samples.
//   - The base has enough samples for a gate, but the candidate does not.
//   - A gate's whole 90% interval lies beyond the tolerance, but that could be chance among so many gates.
//
// A comparison leans to a large regression when, for example, most of the candidate's runs are over twice as slow as every run
// of the base. A gate that is shown to be better by more than the tolerance is marked as improved.
//
// Each run gives one value for each gate. Single requests are never used as samples, because those within a run are
// correlated. ab tests the changes within its pairs, and compare tests one side's runs against the other's. A gate has
// regressed at a p-value of 0.05 or less, which allows for the number of gates and for every look that ab takes.
//
// The report's "change" is that between the two figures beside it. They are each side's median or, for pairs, its geometric
// mean without the highest and the lowest pair in every eight. A gate is within tolerance when all of its 90% interval is.
// "Detectable" is about the smallest change that runs this noisy could have shown to be a regression.
//
// # A gate's fields
//
//   - metric, unit: The figure that is compared.
//   - stage, clients, verb, objects, timing, after: The part of the run that it is about. All are empty for the whole run.
//   - baseRuns, candidateRuns, base, candidate: Each run's figure, and each side's median or mean.
//   - change, low, high, tolerated, detectable: Ratios of the candidate to the base or, for a share, differences in points.
//   - p, verdict, improved, note: The p-value and the outcome. note says why a gate has no verdict, or why a threshold failed.
//   - leans, runsNeeded: Whether an inconclusive gate looks far worse, and about how many runs a side would decide it (1,000
//     is out of reach).
//   - threshold: The name of a threshold. base and candidate are then the worst runs, and tolerated is the limit.
//   - values[], shifts[]: Only a trend has these. A value has its point and value, and a shift has its first point and the
//     levels before and after. base is then the level since the last shift or, if worseSince names the point from which to
//     accept a step or a drift, the best level.
//
// # The saved documents
//
//   - Comparison: verdict, gates[], warnings[], and base and candidate, each with a label, a name and a result. ab adds
//     pairing (first, most, inTurns, seconds).
//   - Trend: verdict, points[] (name, source, startedAt, labels, version), gates[], warnings[], and the newest result.
//   - Search: steps[] (scale, offered, achieved, held, result), best (the index of the highest step that held, or -1),
//     confirmed (it held more than once), low and high (the rates, or with --param the values, between which the capacity
//     lies), gaveWay, reason, and param (with --param, each scale is a value of that parameter).
//   - Sweep: flags[], and points[], each with its values[] and a result.
//
// # What gave way in a search
//
//   - latency: The server was too slow for a limit on latency.
//   - backlog: Work piled up: requests queued though every limit on latency held, or awaited objects fell behind, or over 1%
//     never got there.
//   - rejections: The server refused requests. The report names the causes.
//   - client-limit: The clients' own qps held them back. Pass --qps -1 to find the server's limit.
//   - watches: A threshold on watch lag or missed events failed.
//   - timing: A threshold on a behaviour's timing or an await failed.
//   - subject: The subject's budget was exceeded.
//   - server-memory: The threshold on the server's peak memory failed. A server keeps memory for minutes after a heavier run,
//     so the report says if it was above the limit when the run began.
//   - consistency: --verify found a violation.
//   - generator: This machine fell behind twice at one load, a worker was lost, or the time went to a credential plugin or to
//     waiting for objects to write to. The target may take more.
//   - ceiling: Every load held.
//
// # What a trend refuses
//
// trend refuses results of different profiles or kinds of target, and says how they differ. It also refuses a run that is
// given twice. An earlier result that is invalid, interrupted or aborted is left out with a warning. If the newest is invalid,
// the exit code is 4.
package bench

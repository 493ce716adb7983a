// Package actor holds the clients that behave as controllers do, on client-go's
// own machinery. They know nothing of histograms or results: the engine gives
// them configurations whose every request it limits and records.
//
// # Elections
//
// With the defaults, a standby holds the Lease 13 to 24 s after the stop. Two standbys may race, and the loser's conflict
// counts as a failed update. The run records the events stop-leader and new-leader. It warns leader-not-stopped if a stop
// could not be made, and lease-deleted if someone removed the Lease.
//
//   - failover: The time from the stop until the next leader is ready. It is the sum of the next four.
//   - leaseExpiry: The time from the stop until the Lease ran out, which is leaseDuration after its last acknowledged renewal.
//   - reconnect: The further time until a standby had an answer from the server.
//   - acquisition: The further time until a standby held the Lease. A standby counts leaseDuration from when it saw the last
//     renewal, so after a hang it may wait that long again.
//   - cacheSync: The further time until the new leader had cached objects.
//   - failovers, unfinished: The failovers that ended, and those that were still going when the load ended. Those are not
//     timed, and the run warns failover-unfinished.
//   - lost: How often a leader could not renew within renewDeadline, and so stood for election again. The run records
//     leadership-lost as an event and a warning.
//   - leaders: The most clients that believed at once that they were the leader. More than one makes the run inconsistent.
//
// # Informers
//
//   - sync (timing): From an informer's start until it has had the initial objects.
//   - staleness (timing): From sending a measured create or change until the informer has it, by an event or by listing again,
//     for each consumer. It leaves out deletes and the initial objects.
//   - starts, unsynced: The informers that started, and those that stopped before they had synced.
//   - relists: Full reloads by an informer that had synced.
//   - resyncs: Handler calls made by resyncs.
//   - cachedObjects, cacheBytes (peaks): What all the group's caches would hold. One informer in each namespace decodes the
//     objects to find out. Bytes are the encoded size (protobuf; JSON for whole custom objects), not the heap.
//   - untrimmedBytes, trimmedBytes (peaks): What cacheBytes would be without trim, and with it.
//
// sync, starts, unsynced and the peaks cover every stage. All other figures cover the measured stages.
//
// # Controllers
//
//   - reconcile (timing): From sending a change until an update that covers it is acknowledged. If one update covers several
//     changes, each is a sample.
//   - changes, pending: Measured changes that the informer saw, and those of them not reconciled after the drain. A failing
//     object gives no reconcile sample.
//   - reconciles, retries: Updates tried, and those that failed and were queued again.
//   - queueDepth (peak): The most objects ready in one client's queue, without those that are backing off.
//
// # Fights
//
//   - flips: Acknowledged changes of the value, including the first write to each object. Divide by measuredSeconds for the
//     rate.
//   - conflicts: Writes refused with a 409.
//   - managers: The field's owners, as managedFields named them.
//
// # Node agents
//
//   - leaseRenewal, statusPatch: The latency of the renewals and patches that succeeded. Failures are in the series
//     GROUP/leases and GROUP/pods.
//   - podLag: The time from issuing a patch, before any client throttling, until the agent's watch saw it.
//   - sync, unsynced: The time until all of an agent's watches had their initial objects, and the number of agents that never
//     did.
//   - skipped: Renewals and patches left out because the one before had not ended, or there was no pod to patch. Each is timed
//     until that one ended.
//   - lateRenewals: How often an agent went four intervals with no acknowledged renewal, after which a real node is marked
//     NotReady.
//   - podsRecreated: The deleted pods that were made again, by unmeasured requests. If that fails, the run warns
//     pod-not-recreated.
//
// With allWatches, each agent also watches all Services (twice), namespaces, Endpoints, EndpointSlices, CSIDrivers,
// RuntimeClasses and NetworkPolicies, so it needs the right to. It watches its Node twice, its pods once more, and by name
// four ConfigMaps and two Secrets that the run makes.
//
// Node objects are made only on the core, and the Leases are in the run's namespaces. The pods name nodes that a cluster does
// not have, so its pod garbage collector deletes them after about 40 s, and the run warns pods-collected. A patch sent just as
// its pod is deleted gets a 404. A patch sets only the condition cpload/Heartbeat, which no controller reads.
//
// # Discovery
//
//   - round: The time that each successful round took, from when it was due.
//   - rounds, failedRounds: The rounds that ended, and those of them that failed to read some API group.
//   - skipped: Rounds left out because the one before had not ended. Each is timed until that one did.
//   - resources: The most resources that a round found. Each version counts once, and subresources do not count.
package actor

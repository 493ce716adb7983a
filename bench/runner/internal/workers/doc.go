// Package workers shares a run among the pods of an Indexed Job. The plugin is the
// host: it makes the Job, says when to start and collects the results.
//
// The two sides talk through ConfigMaps in the Job's namespace. The host writes one,
// the control; a worker may read only that, and may create others but not change them.
//
// # What a run creates
//
// The plugin makes the profile's objects once, and also the following. All are cleaned up as usual.
//
//   - The namespace cpload-ID-workers: It holds the Job, and gets the profile's namespaceLabels. With -n, your namespace is
//     used instead, also in the cluster of --runner-context.
//   - A ServiceAccount, Roles and bindings: They give only the rights that the profile needs. The plan lists any that are
//     cluster-wide.
//   - ConfigMaps: They carry the profile, the signal to start or stop, and the results. A profile with templates goes in a
//     Secret.
//   - A Job: It has a deadline, and is deleted an hour after it ends. No pod is restarted or replaced.
//   - With --runner-context, a service account in the target: Its token goes in a Secret beside the Job. Clean-up revokes it.
//
// The pods meet the restricted pod standard, and leave the choice of user to the image or the platform. They prefer separate
// nodes, and ask the cluster autoscaler and Karpenter not to evict them. With -n they are held to the same rule on quotas as a
// run's objects. Avoid a namespace that requires a CPU limit or gives a default one.
//
// # How the load is divided
//
//   - Each group's clients are assigned to the workers in turn, each with its share of the rate and its watches, so the total
//     is the profile's. A closed loop uses at most concurrency workers, and an election or a fight uses only the first. The
//     warning uneven-division names such groups.
//   - Workers report ready and start together. A clock that is off is corrected by the API server's, with the warning
//     worker-clock.
//   - The run does not end early when a group has sent its total, so rates are averaged over the whole duration. The warning
//     total-divided says so.
//   - Watch lag, missed events, staleness and reconcile times cover only the writes that the watcher's own worker sent, so
//     that no two clocks are subtracted. The count of events covers all.
//   - Counts are added, and percentiles come from the merged histograms.
//
// # Failures, and their exit codes
//
//   - A worker fails to pull its image for a minute, dies before the start, or is not ready in time: The worker and the reason
//     are named, and no load is sent. 1.
//   - A worker dies in the load, or its result does not come: The others finish. The run is invalid, with the warning
//     worker-lost. 4.
//   - A worker falls behind: The run is invalid. Add workers. 4.
//   - You press Ctrl-C: The workers stop and send what they have. 130.
//   - The plugin is killed: The load still ends on time, with no result. Run kubectl cpload cleanup --run-id ID in each
//     cluster.
//
// In the other cases the plugin cleans up. A worker tries to deliver its result for 5 minutes, or for 20 s after Ctrl-C.
// Results go through the Job's cluster, so use --runner-context if the target may not recover.
package workers

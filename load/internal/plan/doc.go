// Package plan checks a profile against a server before anything is stored there: that the
// resources exist, that the objects are harmless, that every right is granted and that set-up will be
// admitted. It also estimates the load, and says what else that will set off.
//
// # Replicas
//
// To tell whether an endpoint belongs to the cluster, the run compares the UID of the namespace kube-system or, if the user
// may not read that, the UID of the FlowSchema that matches the requests.
//
// # Warnings
//
// The plan also warns of side effects, and the result keeps each warning under its code.
//
//   - controllers-answer: Kubernetes' controllers answer writes to workloads, Services and namespaces with requests of their
//     own.
//   - custom-resource: An operator may act on the objects.
//   - rollouts: The load changes a workload's pod template, and the plan says what comes of that.
//   - scans-others: To answer the run's lists, the server must also scan 25 or more objects that are not the run's.
//   - namespaces-stay: An APIService is down, so the run's namespaces would stay Terminating. Use -n.
//   - keys-renamed: Some labels or annotations of a template are renamed.
//   - selected: A disruption budget selects every pod in the namespace, and so counts the run's too.
//   - missed-uncounted: A watch's selector makes it impossible to count the events that it misses.
//   - quota: The run takes the stated part of a quota.
//   - unsafe: The run does something that only --allow-unsafe permits, such as starting containers.
//   - may-be-refused, untried, quota-unread, rights-unchecked: The plan could not check an object, a quota or a right, and
//     says why.
//
// # What is tried
//
// Without -n the run's namespaces do not exist yet, so each set is tried in default. An invalid object stops the run there. A
// policy's refusal is only a warning, because the policy may not hold in a new namespace. The plan cannot see a quota or a
// policy that the cluster adds to new namespaces. It tries one object of each set, and no patches.
//
// # Quotas
//
// The plan's figure includes what Kubernetes' controllers make for your objects over the whole run: ReplicaSets,
// ControllerRevisions, Jobs, pods, Endpoints and EndpointSlices. It allows them a few seconds to remove what is no longer
// needed. It leaves out what an operator makes, and storage, node ports and load balancers.
//
// Each change to a workload's pod template makes a revision. So if the load has such changes and the run has -n, Deployments
// are paused, and StatefulSets and DaemonSets get a revisionHistoryLimit of 0. To measure real rollouts, leave out -n.
//
// # Rights
//
// If each client of a group impersonates a different user, the plan checks the rights of at most 32 of them. Members of
// system:masters bypass Priority and Fairness, and the warning apf-exempt says so.
//
// # What a pod is given
//
// A quota counts even a gated pod. So a container that states no CPU or memory is given 1m and 1Mi, or the least that the
// namespace's limit ranges allow. With -n, taking more than four fifths of what is free in a quota needs --allow-unsafe.
// Concurrent creates can conflict over a quota and get a 409. Set-up then tries again, but a measured request fails with the
// cause quota.
package plan

// Package traffic is the one model of requests that somebody else sends.
//
// A source, such as an audit log, a server's metrics, samples of its flow control or a proxy, turns each request into a Form
// with Classify, and adds what it knows of its Cost to that form's Row of a Table. What a source does not know stays zero.
// Table.Draft is the one way from there to a profile. A table's memory is bounded, and it is not safe for concurrent use.
//
// # From a log to a profile
//
// Clients. Each user and user agent becomes a group with no client-side rate limit (qps: -1). The agent's version is ignored.
// Nodes share one group with a count, and so do users whose names differ only in a final number or a pod's suffix.
//
// Requests. Every request counts, whether it succeeded or not, and all pages of a list count as one. A group gets the rate
// that it had between the log's first request and its last. It keeps its 24 commonest forms of request, weighted by their
// counts. Some requests change on the way:
//
//   - A patch becomes an apply if it had the force parameter, and a merge patch otherwise.
//   - A deletecollection deletes one object, since a log does not say how many went. Raise its limit if you know.
//   - A write to scale becomes a patch that leaves the replicas at 0. The server stores nothing, so it costs less than the
//     original.
//   - A write with the dryRun parameter stays a dry run. A delete that asks for one in its body looks like a real delete.
//   - Gets of /healthz, /livez, /readyz, /version, /api, /api/v1 and /apis are kept, without their query string. The discovery
//     of any API group goes to apps, which every server has.
//   - A list with a limit reads as many pages as those in the log did, on average.
//
// Stages. A rate that changes over time becomes up to six stages. A rate that is flat apart from noise becomes one. A group is
// left out of the stages in which it was silent.
//
// Watches. The profile holds as many as were open at once, on average. A watch with sendInitialEvents and no timeout becomes a
// list with read: watch-list. One with a timeout is taken for an informer's, and stays a watch.
//
// Selectors. A selector for a single object or node is replaced by one that matches nothing. A selector that only excludes is
// dropped. Any other is replaced by one that matches a tenth of the objects.
//
// Objects. The profile generates as many objects as the log has names, from 10 to 20,000 of a kind, in up to 100 namespaces.
// These kinds are safe to generate, and stay as they are:
//
//   - ConfigMaps, Secrets, Events, Leases, ServiceAccounts and Namespaces;
//   - Services, Endpoints and EndpointSlices;
//   - Pods, PodTemplates, ReplicationControllers, and the kinds in apps and batch.
//
// ConfigMaps stand in for any other kind, with a comment that names it. A request for the status or the scale of such a kind
// becomes a plain request. If such kinds are only watched, they share one set of objects.
//
// Left out. The import counts and drops other subresources and paths, reviews such as SubjectAccessReview, dry runs of
// deletecollection, the API server's requests to itself, and cpload's own set-up.
//
// # Limits
//
// Memory does not grow with the log. The import tells 5,000 groups and 1,000 kinds apart, and counts requests past that as
// left out. An event is skipped and counted if one of its fields, or the string in which it is quoted, has over 16 MiB.
// Request and response bodies do not count as fields. A request can count twice if over 200,000 others are read between two of
// its lines, as when files overlap.
package traffic

// Package auditlog streams the events out of a Kubernetes audit log, as the API server wrote it or as a log
// shipper or a cloud's export has wrapped it.
//
// It knows no shipper. An object with the members of an event is one, and all else is searched for
// events: the members of an object, the items of a list, and the JSON that a string quotes.
// It reads each byte once, and its memory does not grow with the log.
//
// # Forms of log
//
// An event is found wherever it is nested in JSON, quoted in a string, or put after a prefix. That covers JSON Lines,
// pretty-printed events, arrays, the webhook backend's EventList, syslog, kubectl logs --prefix, and shippers such as Elastic
// Agent and the OpenTelemetry Collector. The shipper must keep the event as JSON, and not flatten it into keys and values.
// Lines that Docker or a CRI runtime has split are joined. Events from before audit.k8s.io/v1 are read too.
//
// A file may be gzipped, and may have any of a profile's encodings and line ends. A line that is damaged or cut off is skipped
// and counted, and so is a record whose values are not valid text. Records with no event, such as those of the scheduler's
// log, are passed over.
//
// The legacy text format, CSV and YAML are refused. So are zip, zstd, bzip2, xz and tar.
//
// GKE's entries have no query parameters and no groups. Every read therefore becomes a consistent one, and every list a whole
// one without a selector. An apply becomes a merge patch, and dry runs and a list's later pages count as requests. A watch is
// left out if the log has it as a single entry that both begins and ends it, since its length is then unknown.
//
// The AKSAudit tables do not name an impersonated user, so such a request counts for the user who sent it.
package auditlog

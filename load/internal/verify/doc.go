// Package verify checks a run's own traffic against the guarantees of the Kubernetes API, as
// it passes. It sends nothing, and its memory follows the objects and the watchers.
//
// The versions of one resource can be compared, so no search of histories is needed.
//
// # What is not a violation
//
// To avoid false alarms, nothing is reported that has an innocent explanation, such as a deleted namespace or one of these:
//
//   - A write that got no answer may or may not have landed, and proves nothing.
//   - Only the API server's own Status says that an object is missing. A gateway's 404 proves nothing.
//   - Cached reads may be stale. Their staleness is timed, and never fails a run.
//   - Others may write to the run's objects, or delete them. An object that is missing is a violation only if it turns up
//     again, or if a watch on its set shows that nobody deleted it. Otherwise the run fails as not verified, with
//     objects-vanished.
//   - A write may succeed and come back without the annotation that it set, since a webhook may remove that. The run fails as
//     not verified, with writes-ignored. So does a load that gives nothing to check.
//   - Changes to several objects may have one version, as when Events expire together.
//   - A watch that gets a 410 lists again, and the events in between are not expected.
//   - A delete by a pool's upkeep is not known to have been done, since a 404 or a conflict also ends it.
//   - A list or a watch with a selector is not checked for what it leaves out.
package verify

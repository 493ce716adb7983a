// Package objects says what a run's objects are called and hold, and what each write sends.
//
// # Renamed keys
//
// Suppose that you paste one of a Deployment's ReplicaSets into a profile. With its labels, the Deployment would adopt the
// copies and delete its real revisions to make room. So the run renames them: app becomes renamed.cpload/app, and
// example.com/team becomes example.com.renamed.cpload/team. It renames these keys:
//
//   - All labels and annotations of a copy, whatever its kind. A copy is a template with a uid, a resourceVersion, a
//     creationTimestamp or ownerReferences, as kubectl get -o yaml prints it. Its owners are dropped.
//   - The labels of Pods, ReplicaSets, ReplicationControllers, ControllerRevisions and pod templates, and the selectors of
//     workloads and Services, if the template is a copy or the run has -n.
//   - Kueue's kueue.x-k8s.io/queue-name, unless you pass --allow-unsafe.
//
// The profile's own labelSelector and patch bodies are renamed alike, so write them with the original keys. Other labels that
// you write by hand stay as they are, and whatever watches for them will see the objects.
//
// # Realistic objects
//
// Without a template, a pod is a few hundred bytes. With shape: realistic it is about 10 kB in protobuf, like one in
// production: it has four containers, a status and three field managers. It is still never scheduled, and stays Pending. A
// workload gets that pod as its template, and a Node gets a status with 50 images.
//
// A server stores no status on a create, so set-up adds it with further writes, as it does for keepStatus. The objects that
// the load creates or deletes have none.
//
// # Statuses
//
// With keepStatus, a pod loses its addresses, phase and scheduling condition. A copy of any other kind then needs the flag,
// since its status may name what belongs to the original.
package objects

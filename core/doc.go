// Package core is a small, real Kubernetes API server that runs in the calling
// process, over TLS on a loopback port.
//
// It serves the verbs with kube-apiserver's own handlers, over a store and a
// watch cache of its own. It has no RBAC and no controllers for workloads, and
// it accepts many objects that kube-apiserver would refuse as invalid. Its speed
// says nothing of any Kubernetes release. Several cores can share a process.
//
// # Serving
//
// serve listens with TLS on a free loopback port, unless you pass --listen. Its kubeconfig holds a random token, appears once
// the core is ready, and is removed when it stops. It replaces no file that it did not write. On SIGINT or SIGTERM, requests
// under way have 10 seconds to finish, and serve exits 0. In a Go test, call core.Start, as the example does.
//
// # Rarer things that the core leaves out
//
//   - Defaults: Pod-level resources, matchLabelKeys, fileKeyRef, image volumes, the azureDisk, iscsi, rbd and scaleIO volumes,
//     and an IngressClass's parameters get none. Quantities are rounded only in pods, claims and nodes.
//   - Versions: Each built-in kind has one version, so there is no autoscaling/v1 HorizontalPodAutoscaler, and a
//     policy/v1beta1 Eviction is refused. An Event that is written through both v1 and events.k8s.io forgets its earlier field
//     managers.
//   - Kubelets: A deleted Pod on a node that is not a stand-in stays until it is deleted with a grace period of 0, or with its
//     namespace.
//   - Services: There is no IPv6 or dual-stack allocation, and an address or port that a Service names is not checked against
//     the ranges. The core makes no ServiceCIDR, IPAddress, or endpoints for default/kubernetes.
//   - Tokens: Only the core that issued a service account's token can verify it, so there is no OIDC discovery.
package core

// Package aggregate hands the groups that APIServices register to their
// extension servers, and keeps track of which of those answer.
//
// A server learns the caller from the X-Remote headers, which the core's client certificate vouches for. A caller's own
// Authorization, Impersonate and X-Remote headers are never passed on, and a redirect becomes a 502. Each server is asked for
// its resources every 10 seconds, soon after a request fails to reach it, and at least every 2 seconds while it is down.
//
// Webhooks, serviceTime, the deletion of a namespace and connection upgrades do not reach an extension server. An APIService
// cannot take a built-in group.
//
// # Running an extension server
//
// The core proxies an APIService's group and version to its extension server, after authentication and flow control, and tells
// it who is calling as kube-apiserver does. Give a server that is built on k8s.io/apiserver these flags beside its own:
//
//	--kubeconfig=core.kubeconfig --authentication-kubeconfig=core.kubeconfig --authorization-kubeconfig=core.kubeconfig
//	--disable-admission-plugins=ValidatingAdmissionPolicy,MutatingAdmissionPolicy
//
// Then apply its APIService, and a Service for that to name. The core reaches a Service by its externalName, such as
// localhost, or else by a ready address in EndpointSlices or Endpoints that you write. With caBundle, the certificate must be
// for NAME.NAMESPACE.svc. While the server is down, its requests get a 503 and the condition Available says why.
package aggregate

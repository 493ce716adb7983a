// Package admit calls admission webhooks through kube-apiserver's own plugins.
//
// It reads the configurations from the watch cache on each write, so one is in
// force as soon as its own write has returned.
//
// # Whose writes a webhook sees
//
// A built-in webhook sees creations and updates, but not a run's set-up or clean-up, and kubectl does not list it. To call
// your own, apply its configuration to serve or list it under manifests, with a url or a Service. That one sees set-up too.
// The core does not validate a configuration, ignores HTTPS_PROXY, and calls no webhook for its own writes.
package admit

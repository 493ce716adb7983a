// Package controllers does what a cluster's own controllers must for a write to take effect: it empties deleted
// namespaces, deals with the dependents that a deletion waits for, and serves definitions. It reads and
// writes through the registry, past flow control and admission.
//
// Without real controllers, no deletion hangs: the core empties a deleted namespace or definition, and carries out --cascade=orphan and
// --cascade=foreground. The default, background, deletes dependents only if a controller manager runs.
package controllers

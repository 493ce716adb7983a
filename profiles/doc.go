// Package profiles reads, checks and writes load profiles, and holds the
// built-in ones.
//
// A profile that Parse or With returns is complete and valid: defaults are
// filled in, shorthands are expanded, names resolve and limits hold. Writing one
// as YAML or JSON and reading it back gives an equal one. Nothing here talks to a
// server, so whether a resource exists is not checked.
//
// # Warnings
//
// A warning does not stop a run. There is one for a group whose peak rate exceeds count x qps, for a threshold that can match
// no sample, and for a set that nothing uses.
package profiles

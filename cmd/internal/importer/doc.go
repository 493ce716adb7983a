// Package importer holds what the importers share: how they name things.
//
// Below it, auditlog finds the events in an audit log, audit makes a profile of them, and kperf
// makes one of a kperf file.
package importer

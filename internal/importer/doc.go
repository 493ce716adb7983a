// Package importer holds what the importers share: which kinds they may generate, how they name
// things, and how they write a profile as a person would, short and with comments.
//
// Below it, auditlog finds the events in an audit log, audit makes a profile of them, and kperf
// makes one of a kperf file.
package importer

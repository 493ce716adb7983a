// Package importer groups what writes a profile from another tool's file.
//
// Below it, auditlog finds the events in an audit log, audit counts them into a table of traffic, and kperf
// makes a profile of a kperf file.
package importer

//go:build !linux

package alarm

var wait = waitOnRuntime

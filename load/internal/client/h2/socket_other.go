//go:build !linux || race

package h2

import "net"

// FastSocket returns c. Only Linux has a cheaper way to read and write, and that would hide from the race detector that
// a request is sent before it is received.
func FastSocket(c net.Conn) net.Conn { return c }

//go:build e2e

package faults

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

// CountConnections relays TCP on loopback until the test ends, so that the TLS
// handshakes are the real server's. The function returns the connections so far.
func CountConnections(t testing.TB, to cluster.Endpoint) (cluster.Endpoint, func() int) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var accepted atomic.Int64
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			accepted.Add(1)
			go relay(client, strings.TrimPrefix(to.URL, "https://"))
		}
	}()
	return cluster.Endpoint{URL: "https://" + listener.Addr().String(), CA: to.CA}, func() int { return int(accepted.Load()) }
}

// relay ends both sides when either ends, which is how the client learns of an error.
func relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

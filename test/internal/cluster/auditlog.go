//go:build e2e

package cluster

import (
	"bytes"
	"io"
	"os"
	"testing"
)

// AuditLog returns a function that reads the whole lines that the server has logged since this call.
func (c *Cluster) AuditLog(t testing.TB) func() string {
	t.Helper()
	log, err := os.Open(c.path("audit.log"))
	must(t, err)
	t.Cleanup(func() { log.Close() })
	_, err = log.Seek(0, io.SeekEnd)
	must(t, err)
	return func() string {
		t.Helper()
		data, err := io.ReadAll(log)
		must(t, err)
		return string(data[:bytes.LastIndexByte(data, '\n')+1])
	}
}

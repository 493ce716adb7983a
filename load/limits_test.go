package load

import (
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/cpload/kubectl-cpload/profiles"
)

func TestABoundIsExact(t *testing.T) {
	for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader, iotest.HalfReader} {
		for text, over := range map[string]bool{"": false, "12345": false, "123456": true} {
			data, err := io.ReadAll(&boundedReader{from: wrap(strings.NewReader(text)), limit: 5})
			if isOversize(err) != over || !over && string(data) != text {
				t.Errorf("%q gave %q, %v", text, data, err)
			}
		}
	}
}

func TestAListMayBeLongerThanItsLargestItem(t *testing.T) {
	item := `{"a":"` + strings.Repeat("x", 1<<20) + `"}`
	parts := []io.Reader{strings.NewReader(`{"items":[`)}
	for range maxFrame>>20 + 1 {
		parts = append(parts, strings.NewReader(item), strings.NewReader(","))
	}
	meta, err := readListMeta(io.MultiReader(append(parts, strings.NewReader(`{}],"metadata":{"continue":"next"}}`))...), false)
	equal(t, "error", err, nil)
	equal(t, "continue", meta.Continue, "next")
}

func TestAnEndlessRefusalKeepsItsCause(t *testing.T) {
	got := consume(t.Context(), &http.Response{StatusCode: http.StatusServiceUnavailable, Body: io.NopCloser(endlessPage{})}, nil)
	equal(t, "cause", got.failure.cause, CauseUnavailable)
	if got.bytes > 2*maxErrorBody {
		t.Errorf("%d bytes were read", got.bytes)
	}
}

func TestLeastConnections(t *testing.T) {
	whole, watches := part{count: 1}, func(n int) []profiles.Watch { return []profiles.Watch{{Count: n}} }
	for name, test := range map[string]struct {
		group profiles.Group
		own   part
		want  int
	}{
		"one for each client":       {profiles.Group{Count: 7, HTTP2: true, Rate: 1000}, whole, 7},
		"a full connection":         {profiles.Group{Count: 2, HTTP2: true, Watches: watches(100)}, whole, 2},
		"and a request":             {profiles.Group{Count: 2, HTTP2: true, Rate: 1, Watches: watches(100)}, whole, 4},
		"a closed loop at its peak": {profiles.Group{Count: 1, HTTP2: true, Concurrency: 250}, whole, 5},
		"HTTP/1.1":                  {profiles.Group{Count: 2, Concurrency: 10, Watches: watches(3)}, whole, 26},
		"the first of three shards": {profiles.Group{Count: 10, Rate: 1, Watches: watches(1)}, part{index: 0, count: 3}, 8},
		"the last":                  {profiles.Group{Count: 10, Rate: 1, Watches: watches(1)}, part{index: 2, count: 3}, 6},
		"a shard with no client":    {profiles.Group{Count: 1, Concurrency: 10}, part{index: 2, count: 3}, 0},
		"the workers' host":         {profiles.Group{Count: 9, Concurrency: 10}, part{index: hostOnly, count: 3}, 0},
	} {
		equal(t, name, leastConnections(test.group, test.own.ofGroup(test.group), 2), test.want)
	}
}

func TestRunningOutOfDescriptorsIsNotTheServersFault(t *testing.T) {
	f := transportFailure(t.Context(), &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)})
	equal(t, "cause", f.cause, CauseOther)
	equal(t, "the way out", strings.Contains(f.message, "ulimit -n"), true)
}

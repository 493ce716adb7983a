package client

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/internal/check"
)

type collected struct{ bytes.Buffer }

func (*collected) Open(*Reply) error { return nil }

func (c *collected) Data(p []byte) error {
	_, err := c.Write(p)
	return err
}

func TestAStreamIsInflatedAsSoonAsItIsFlushed(t *testing.T) {
	for _, piece := range []int{1, 7, 1 << 20} {
		for _, memberEach := range []bool{true, false} {
			var got collected
			var wire bytes.Buffer
			stream, zip, want := inflate(&got), gzip.NewWriter(&wire), ""
			for _, event := range []string{"first\n", strings.Repeat("long ", 30_000), "last\n"} {
				_, _ = zip.Write([]byte(event))
				_ = zip.Flush()
				if memberEach {
					zip.Close()
					zip.Reset(&wire)
				}
				for p := range slices.Chunk(wire.Next(wire.Len()), piece) {
					check.Equal(t, "error", stream.Data(p), nil)
				}
				want += event
				check.Equal(t, "all so far has been handed on", got.String() == want, true)
			}
			stream.stop()
		}
	}
	stream := inflate(new(collected))
	defer stream.stop()
	check.Equal(t, "what is not gzip is refused", stream.Data([]byte("this is not compressed")) != nil, true)
}

func FuzzInflatedStreams(f *testing.F) {
	f.Add([]byte(gzipped("first\n")+gzipped("last\n")), uint8(6))
	f.Fuzz(func(t *testing.T, wire []byte, piece uint8) {
		var got collected
		stream := inflate(&got)
		defer stream.stop()
		var failure error
		for p := range slices.Chunk(wire, 1+int(piece)) {
			if failure = stream.Data(p); failure != nil {
				break
			}
		}
		plain, err := gzip.NewReader(bytes.NewReader(wire))
		if err != nil {
			return
		}
		if want, err := io.ReadAll(plain); err == nil && (failure != nil || !bytes.Equal(got.Bytes(), want)) {
			t.Errorf("got %q and %v, want %q", got.Bytes(), failure, want)
		}
	})
}

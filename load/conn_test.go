package load

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

func TestDrainCountsEveryByteAndKeepsAnError(t *testing.T) {
	for _, size := range []int{0, 1, longBody - 1, longBody, longBody + 1, 1 << 20} {
		for _, end := range []error{io.EOF, io.ErrUnexpectedEOF} {
			body := io.MultiReader(bytes.NewReader(make([]byte, size)), iotest.ErrReader(end))
			wire := &countingReader{from: iotest.DataErrReader(body)}
			wire.drain()
			if wire.n != int64(size) || (wire.err == nil) != errors.Is(end, io.EOF) {
				t.Errorf("%d bytes and then %v gave %d bytes and %v", size, end, wire.n, wire.err)
			}
		}
	}
}

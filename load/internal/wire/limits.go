package wire

import (
	"errors"
	"fmt"
	"io"
)

const (
	// MaxObject bounds one watch event or object. etcd stores at most 1.5 MiB by default.
	MaxObject = 32 << 20
	// MaxList bounds a response that is held whole, or read to its end. An informer's first list may be the whole collection.
	MaxList = 2 << 30
	// HeadSize is more than a response takes to say what it is, and a protobuf list to give its metadata.
	HeadSize = 16 << 10
)

// OversizeError is a limit, in bytes, that a response went past.
type OversizeError int64

func (e OversizeError) Error() string {
	return fmt.Sprintf("it is over the limit of %d MiB", int64(e)>>20)
}

// IsOversize reports whether err is, or wraps, an OversizeError.
func IsOversize(err error) bool {
	_, is := errors.AsType[OversizeError](err)
	return is
}

// ReadAll is io.ReadAll with a limit.
func ReadAll(from io.Reader, limit int64) ([]byte, error) {
	return io.ReadAll(&boundedReader{from: from, limit: limit})
}

// boundedReader fails where an io.LimitedReader would end, so that a body that is too large is not taken for one that was cut off.
type boundedReader struct {
	from        io.Reader
	limit, read int64
}

func (r *boundedReader) Read(p []byte) (int, error) {
	room := r.limit - r.read
	if room < 0 {
		return 0, OversizeError(r.limit)
	}
	n, err := r.from.Read(p[:min(int64(len(p)), room+1)])
	if r.read += int64(n); int64(n) > room {
		return 0, OversizeError(r.limit)
	}
	return n, err
}

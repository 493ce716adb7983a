package load

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	// maxMetadataPage bounds a page of set-up's and clean-up's lists: 500 objects, each with 256 KiB of annotations.
	maxMetadataPage = 256 << 20
	// maxKeptBody bounds a response that a behaviour decodes. An informer's first list may be the whole collection.
	maxKeptBody = 2 << 30
)

// oversizeError is a limit, in bytes, that a response went past.
type oversizeError int64

func (e oversizeError) Error() string {
	return fmt.Sprintf("it is over the limit of %d MiB", int64(e)>>20)
}

func isOversize(err error) bool {
	_, is := errors.AsType[oversizeError](err)
	return is
}

// boundedReader fails where an io.LimitedReader would end, so that a body that is too large is not taken for one that was cut off.
type boundedReader struct {
	from        io.Reader
	limit, read int64
	// done, if set, says how much of what was read no longer counts.
	done func() int64
}

func (r *boundedReader) Read(p []byte) (int, error) {
	room := r.limit - r.read
	if r.done != nil {
		room += r.done()
	}
	if room < 0 {
		return 0, oversizeError(r.limit)
	}
	n, err := r.from.Read(p[:min(int64(len(p)), room+1)])
	if r.read += int64(n); int64(n) > room {
		return 0, oversizeError(r.limit)
	}
	return n, err
}

// boundedDecoder reads a stream of any length, but no value in it of more than limit bytes.
func boundedDecoder(from io.Reader, limit int64) *json.Decoder {
	r := &boundedReader{from: from, limit: limit}
	in := json.NewDecoder(r)
	r.done = in.InputOffset
	return in
}

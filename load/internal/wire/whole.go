package wire

import (
	"bytes"
	"encoding/binary"

	"github.com/tidwall/gjson"
)

// This file tells whether a body is whole from its two ends, since reading every list would cost more than sending it.

// TailSize is more than follows the items of a list.
const TailSize = 1 << 10

const (
	gzipHeader, gzipTrailer = 10, 8
	// mostInflation is the most that deflate can make of a byte.
	mostInflation = 1032
)

// IsServersGzip reports whether a gzip stream begins as an API server's does: at the fastest level, by Go.
func IsServersGzip(head []byte) bool {
	return len(head) >= gzipHeader && head[8] == 4 && head[9] == 255
}

// GzipLength returns the plain length with which a stream of so many bytes ends, or false if that is not the end of one.
// Go closes a stream with an empty block. Nothing marks the end of another's, of which only an impossible length shows a cut.
func GzipLength(head, tail []byte, size int64) (int64, bool) {
	if len(tail) < gzipHeader+gzipTrailer {
		return 0, false
	}
	blocks, length := tail[:len(tail)-gzipTrailer], int64(binary.LittleEndian.Uint32(tail[len(tail)-4:]))
	if length > mostInflation*size || length < size/2-gzipHeader-gzipTrailer {
		return 0, false
	}
	// The empty block is a stored one in the standard library, and ten bits that end in zeros in klauspost/compress.
	closed := bytes.HasSuffix(blocks, []byte{0, 0, 0xff, 0xff}) || blocks[len(blocks)-1] == 0
	return length, closed || !IsServersGzip(head)
}

// EndsAList reports whether JSON ends with the close of a list's items, and then at most the rest of its fields.
func EndsAList(tail []byte) bool {
	for end := len(tail); ; {
		if end = bytes.LastIndexByte(tail[:end], ']'); end < 0 {
			return false
		}
		if gjson.Valid(`{"items":[` + view(tail[end:])) {
			return true
		}
	}
}

// CountItems reads all of a list.
func CountItems(list []byte) (n int, err error) {
	if IsProtobuf(list) {
		for number := range protobufFields(ProtobufObject(list)) {
			if number == fieldListItem {
				n++
			}
		}
		return n, nil
	}
	if !gjson.Valid(view(list)) {
		return 0, errCutOff
	}
	return int(gjson.Get(view(list), "items.#").Int()), nil
}

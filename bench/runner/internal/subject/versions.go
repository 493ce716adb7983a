package subject

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// maxObject bounds what is held of one answer or event. etcd stores at most 1.5 MiB by default.
const maxObject = 8 << 20

var protobufMagic = []byte("k8s\x00")

// revision is 0 for a resourceVersion that is not a number.
func revision(version string) uint64 {
	n, _ := strconv.ParseUint(version, 10, 63)
	return n
}

// versionOf returns an object's revision, or 0.
func versionOf(object []byte) uint64 {
	message, isProtobuf := bytes.CutPrefix(object, protobufMagic)
	if !isProtobuf {
		return revision(gjson.GetBytes(object, "metadata.resourceVersion").Str)
	}
	var envelope runtime.Unknown
	var partial metav1.PartialObjectMetadata // every kind has its metadata in the same field
	if envelope.Unmarshal(message) != nil || partial.Unmarshal(envelope.Raw) != nil {
		return 0
	}
	return revision(partial.ResourceVersion)
}

// readVersion returns the revision of the object in an answer, whose body it leaves as it was.
func readVersion(answer *http.Response) (uint64, error) {
	object, err := io.ReadAll(io.LimitReader(answer.Body, maxObject))
	if err != nil {
		return 0, err
	}
	answer.Body = body{io.MultiReader(bytes.NewReader(object), answer.Body), answer.Body}
	if answer.Header.Get("Content-Encoding") == "gzip" {
		if inflated, err := gzip.NewReader(bytes.NewReader(object)); err == nil {
			object, _ = io.ReadAll(io.LimitReader(inflated, maxObject)) // a damaged body is for the subject to refuse
		}
	}
	return versionOf(object), nil
}

type body struct {
	io.Reader
	io.Closer
}

// followVersions calls seen with the revision of each event of a watch, before the subject can have it.
func followVersions(answer *http.Response, seen func(uint64)) {
	if answer.Header.Get("Content-Encoding") == "" {
		stream := &events{protobuf: strings.Contains(answer.Header.Get("Content-Type"), "protobuf"), seen: seen}
		answer.Body = body{io.TeeReader(answer.Body, stream), answer.Body}
	}
}

// events splits a watch. It holds only the event that is under way.
type events struct {
	protobuf bool
	seen     func(uint64)
	partial  []byte
	// lost says that the stream is in no known form.
	lost bool
}

func (e *events) Write(data []byte) (int, error) {
	if e.lost {
		return len(data), nil
	}
	rest := append(e.partial, data...)
	for {
		version, length := e.next(rest)
		if length == 0 {
			break
		}
		e.seen(version)
		rest = rest[length:]
	}
	e.partial, e.lost = rest, len(rest) > maxObject
	if len(rest) == 0 || e.lost {
		e.partial = nil
	}
	return len(data), nil
}

// next returns a length of 0 if the first event is not whole yet.
func (e *events) next(data []byte) (version uint64, length int) {
	if !e.protobuf {
		length = bytes.IndexByte(data, '\n') + 1
		return revision(gjson.GetBytes(data[:length], "object.metadata.resourceVersion").Str), length
	}
	const prefix = 4
	if len(data) < prefix || int64(len(data)-prefix) < int64(binary.BigEndian.Uint32(data)) {
		return 0, 0
	}
	length = prefix + int(binary.BigEndian.Uint32(data))
	var event metav1.WatchEvent
	if event.Unmarshal(data[prefix:length]) != nil {
		return 0, length
	}
	return versionOf(event.Object.Raw), length
}

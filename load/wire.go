package load

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unsafe"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"
)

// This file reads the few fields that the engine needs out of responses, in
// JSON and in Kubernetes' protobuf, without decoding the objects.

const (
	// maxFrame bounds one watch event or object. etcd stores at most 1.5 MiB by default.
	maxFrame = 32 << 20
	// listHead is more than a protobuf list's envelope and ListMeta take.
	listHead = 16 << 10
)

var protobufMagic = []byte("k8s\x00")

// Field numbers in Kubernetes' protobuf messages.
const (
	fieldUnknownRaw     = 2
	fieldMetadata       = 1
	fieldEventType      = 1
	fieldEventObject    = 2
	fieldExtensionRaw   = 1
	fieldListVersion    = 2
	fieldListContinue   = 3
	fieldMetaName       = 1
	fieldMetaVersion    = 6
	fieldMetaDeletion   = 9
	fieldMetaAnnotation = 12
	fieldMapKey         = 1
	fieldMapValue       = 2
)

// protobufFields yields a message's length-delimited fields. The last may be
// cut short, so that the head of a large message can be read on its own.
func protobufFields(message []byte) func(yield func(protowire.Number, []byte) bool) {
	return func(yield func(protowire.Number, []byte) bool) {
		for len(message) > 0 {
			number, kind, n := protowire.ConsumeTag(message)
			if n < 0 {
				return
			}
			message = message[n:]
			if kind != protowire.BytesType {
				if n = protowire.ConsumeFieldValue(number, kind, message); n < 0 {
					return
				}
				message = message[n:]
				continue
			}
			size, n := protowire.ConsumeVarint(message)
			if n < 0 {
				return
			}
			message = message[n:]
			end := int(min(size, uint64(len(message))))
			if !yield(number, message[:end]) {
				return
			}
			message = message[end:]
		}
	}
}

func protobufField(message []byte, want protowire.Number) []byte {
	for number, value := range protobufFields(message) {
		if number == want {
			return value
		}
	}
	return nil
}

// protobufObject strips the magic number and the envelope.
func protobufObject(body []byte) []byte {
	return protobufField(bytes.TrimPrefix(body, protobufMagic), fieldUnknownRaw)
}

// view lends b as a string. It is valid only while b is unchanged.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// objectMeta is what the engine reads of an object. Its strings are views of
// the bytes that it was read from: clone one to keep it.
type objectMeta struct {
	name, version, stamp string
	deleting             bool
}

func readObjectMeta(object []byte) objectMeta {
	if !bytes.HasPrefix(object, protobufMagic) {
		return jsonObjectMeta(gjson.Get(view(object), "metadata"))
	}
	var meta objectMeta
	for number, value := range protobufFields(protobufField(protobufObject(object), fieldMetadata)) {
		switch number {
		case fieldMetaName:
			meta.name = view(value)
		case fieldMetaVersion:
			meta.version = view(value)
		case fieldMetaDeletion:
			meta.deleting = true
		case fieldMetaAnnotation:
			if view(protobufField(value, fieldMapKey)) == stampAnnotation {
				meta.stamp = view(protobufField(value, fieldMapValue))
			}
		}
	}
	return meta
}

func jsonObjectMeta(metadata gjson.Result) objectMeta {
	var meta objectMeta
	metadata.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "name":
			meta.name = value.Str
		case "resourceVersion":
			meta.version = value.Str
		case "deletionTimestamp":
			meta.deleting = value.Str != ""
		case "annotations":
			meta.stamp = value.Get(stampAnnotation).Str
		}
		return true
	})
	return meta
}

// watchEvent is one frame of a watch. Like objectMeta, it borrows the frame.
type watchEvent struct {
	kind   string
	meta   objectMeta
	status []byte // an ERROR event's object
}

func readWatchEvent(frame []byte, protobuf bool) (watchEvent, error) {
	var event watchEvent
	if protobuf {
		event.kind = view(protobufField(frame, fieldEventType))
		object := protobufField(protobufField(frame, fieldEventObject), fieldExtensionRaw)
		if event.kind == "ERROR" {
			event.status = object
		} else {
			event.meta = readObjectMeta(object)
		}
	} else if event.kind = gjson.Get(view(frame), "type").Str; event.kind == "ERROR" {
		event.status = []byte(gjson.Get(view(frame), "object").Raw)
	} else {
		event.meta = jsonObjectMeta(gjson.Get(view(frame), "object.metadata"))
	}
	switch event.kind {
	case "ERROR":
		return event, nil
	case "ADDED", "MODIFIED", "DELETED", "BOOKMARK":
		if event.meta.version != "" {
			return event, nil
		}
	}
	return event, fmt.Errorf("the watch sent something that is not an event: %.80q", frame)
}

// watchFrames splits a watch's body into events.
func watchFrames(body io.Reader, protobuf bool) *bufio.Scanner {
	frames := bufio.NewScanner(body)
	frames.Buffer(nil, maxFrame)
	if protobuf {
		frames.Split(splitLengthPrefixed)
	} else {
		frames.Split(splitLines)
	}
	return frames
}

// splitLines differs from bufio.ScanLines in that a cut-off last line is no event.
func splitLines(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i], nil
	}
	return needMore(data, atEOF)
}

func splitLengthPrefixed(data []byte, atEOF bool) (int, []byte, error) {
	if len(data) >= 4 {
		size := binary.BigEndian.Uint32(data)
		if size > maxFrame {
			return 0, nil, bufio.ErrTooLong
		}
		if end := 4 + int(size); len(data) >= end {
			return end, data[4:end], nil
		}
	}
	return needMore(data, atEOF)
}

func needMore(data []byte, atEOF bool) (int, []byte, error) {
	if atEOF && len(data) > 0 {
		return 0, nil, io.ErrUnexpectedEOF
	}
	return 0, nil, nil
}

// listMeta is what the engine reads of a list.
type listMeta struct {
	Version  string `json:"resourceVersion"`
	Continue string `json:"continue"`
}

// readListMeta reads no further into body than it must.
func readListMeta(body io.Reader, protobuf bool) (listMeta, error) {
	if !protobuf {
		return jsonListMeta(boundedDecoder(body, maxFrame))
	}
	head, err := io.ReadAll(io.LimitReader(body, listHead))
	if err != nil {
		return listMeta{}, err
	}
	if !bytes.HasPrefix(head, protobufMagic) {
		return listMeta{}, errors.New("the list is not in Kubernetes' protobuf")
	}
	meta := protobufField(protobufObject(head), fieldMetadata)
	return listMeta{
		Version:  string(protobufField(meta, fieldListVersion)),
		Continue: string(protobufField(meta, fieldListContinue)),
	}, nil
}

// jsonListMeta skips items one at a time: a custom resource's list has them before its metadata.
func jsonListMeta(in *json.Decoder) (listMeta, error) {
	var meta listMeta
	if open, err := in.Token(); err != nil || open != json.Delim('{') {
		return meta, errors.Join(errors.New("the list is not a JSON object"), err)
	}
	var skipped json.RawMessage
	for in.More() {
		key, err := in.Token()
		switch {
		case err != nil:
		case key == "metadata":
			err = in.Decode(&meta)
			return meta, err
		case key == "items":
			err = skipJSONArray(in, &skipped)
		default:
			err = in.Decode(&skipped)
		}
		if err != nil {
			return meta, err
		}
	}
	return meta, nil
}

func skipJSONArray(in *json.Decoder, scratch *json.RawMessage) error {
	if open, err := in.Token(); err != nil || open != json.Delim('[') {
		return err
	}
	for in.More() {
		if err := in.Decode(scratch); err != nil {
			return err
		}
	}
	_, err := in.Token()
	return err
}

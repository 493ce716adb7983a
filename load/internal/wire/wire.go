// Package wire reads the few fields that the engine needs out of responses, in JSON and
// in Kubernetes' protobuf, without decoding the objects.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unsafe"

	"github.com/tidwall/gjson"
)

// StampAnnotation holds the stamp that each write puts in its object.
const StampAnnotation = "cpload/stamp"

// view lends b as a string. It is valid only while b is unchanged.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Meta is what the engine reads of an object. Its strings are views of
// the bytes that it was read from: clone one to keep it.
type Meta struct {
	Name, UID, Version, Stamp string
	Deleting                  bool
}

// Clone returns a Meta that may be kept.
func (m Meta) Clone() Meta {
	all := m.Name + m.UID + m.Version + m.Stamp + " " // one allocation, and never one of the views itself
	for _, field := range []*string{&m.Name, &m.UID, &m.Version, &m.Stamp} {
		*field, all = all[:len(*field)], all[len(*field):]
	}
	return m
}

// Revision returns a resourceVersion as a number, which those of one resource are. It is 0 for any other text.
func Revision(version string) uint64 {
	n, err := strconv.ParseUint(version, 10, 64)
	if err != nil {
		return 0
	}
	return n
}

// ReadMeta leaves empty what the object lacks.
func ReadMeta(object []byte) (meta Meta) {
	if !IsProtobuf(object) {
		return jsonMeta(gjson.Get(view(object), "metadata"))
	}
	return protobufMeta(ProtobufObject(object))
}

func protobufMeta(message []byte) (meta Meta) {
	for number, value := range protobufFields(protobufField(message, fieldMetadata)) {
		switch number {
		case fieldMetaName:
			meta.Name = view(value)
		case fieldMetaUID:
			meta.UID = view(value)
		case fieldMetaVersion:
			meta.Version = view(value)
		case fieldMetaDeletion:
			meta.Deleting = true
		case fieldMetaAnnotation:
			if view(protobufField(value, fieldMapKey)) == StampAnnotation {
				meta.Stamp = view(protobufField(value, fieldMapValue))
			}
		}
	}
	return meta
}

func jsonMeta(metadata gjson.Result) (meta Meta) {
	metadata.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "name":
			meta.Name = value.Str
		case "uid":
			meta.UID = value.Str
		case "resourceVersion":
			meta.Version = value.Str
		case "deletionTimestamp":
			meta.Deleting = value.Str != ""
		case "annotations":
			meta.Stamp = value.Get(StampAnnotation).Str
		}
		return true
	})
	return meta
}

// The types of event.
const (
	Added    = "ADDED"
	Modified = "MODIFIED"
	Deleted  = "DELETED"
	Bookmark = "BOOKMARK"
	Error    = "ERROR"
)

// Event is one frame of a watch. Like Meta, it borrows the frame.
type Event struct {
	Type string
	Meta
	Frame    []byte
	protobuf bool
}

// Object returns the event's object, which for an Error is a Status.
func (e Event) Object() []byte {
	if e.protobuf {
		return protobufField(protobufField(e.Frame, fieldEventObject), fieldExtensionRaw)
	}
	object := gjson.Get(view(e.Frame), "object")
	return e.Frame[object.Index:][:len(object.Raw)]
}

// EndsInitialEvents reports whether the event is the bookmark with which a watch-list has sent every object.
func (e Event) EndsInitialEvents() bool {
	return e.Type == Bookmark && bytes.Contains(e.Frame, []byte("k8s.io/initial-events-end"))
}

// ReadEvent refuses a frame that is not an event.
func ReadEvent(frame []byte, protobuf bool) (Event, error) {
	event := Event{Frame: frame, protobuf: protobuf}
	if protobuf {
		event.Type, event.Meta = view(protobufField(frame, fieldEventType)), ReadMeta(event.Object())
	} else {
		event.Type, event.Meta = gjson.Get(view(frame), "type").Str, jsonMeta(gjson.Get(view(frame), "object.metadata"))
	}
	switch event.Type {
	case Error:
		return event, nil
	case Added, Modified, Deleted, Bookmark:
		if event.Version != "" {
			return event, nil
		}
	}
	return event, fmt.Errorf("the watch sent something that is not an event: %.80q", frame)
}

var errCutOff = errors.New("it is cut off")

// Outline is what is known of a body without having kept it.
type Outline struct {
	// Head is its start, and Length its whole length, once decompressed.
	Head   []byte
	Length int64
	// Last is its last byte that is not white space, or 0 if that is not known.
	Last byte
}

// Kind returns the kind of Kubernetes object that the body is, or why it is not a whole one.
// The kind is empty if it lies beyond the head, as in a long list of custom resources.
func (o Outline) Kind() (string, error) {
	if IsProtobuf(o.Head) {
		if length := protobufLength(o.Head); length == 0 || length > o.Length {
			return "", errCutOff
		}
		return view(protobufField(protobufField(o.Head[len(protobufMagic):], fieldUnknownType), fieldTypeKind)), nil
	}
	head := gjson.Parse(view(o.Head))
	kind := head.Get("kind").Str
	switch {
	case !head.IsObject() || kind == "" && (int64(len(o.Head)) == o.Length || !head.Get("apiVersion").Exists()):
		return "", fmt.Errorf("it is not a Kubernetes object: %.60q", o.Head)
	case o.Last != 0 && o.Last != '}':
		return "", errCutOff
	}
	return kind, nil
}

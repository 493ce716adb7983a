package wire

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"
)

var protobufMagic = []byte("k8s\x00")

// Field numbers in Kubernetes' protobuf messages.
const (
	fieldUnknownType    = 1
	fieldTypeKind       = 2
	fieldListItem       = 2
	fieldUnknownRaw     = 2
	fieldMetadata       = 1
	fieldEventType      = 1
	fieldEventObject    = 2
	fieldExtensionRaw   = 1
	fieldListVersion    = 2
	fieldListContinue   = 3
	fieldMetaName       = 1
	fieldMetaUID        = 5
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

// IsProtobuf goes by a body's magic number.
func IsProtobuf(body []byte) bool { return bytes.HasPrefix(body, protobufMagic) }

// ProtobufObject strips the magic number and the envelope.
func ProtobufObject(body []byte) []byte {
	return protobufField(bytes.TrimPrefix(body, protobufMagic), fieldUnknownRaw)
}

// protobufLength returns where the envelope says that its object ends, or 0 if it has none.
func protobufLength(head []byte) int64 {
	for rest := head[len(protobufMagic):]; ; {
		number, kind, tag := protowire.ConsumeTag(rest)
		if tag < 0 || kind != protowire.BytesType {
			return 0
		}
		size, n := protowire.ConsumeVarint(rest[tag:])
		if n < 0 || size > 1<<40 {
			return 0
		}
		if rest = rest[tag+n:]; number == fieldUnknownRaw {
			return int64(len(head)-len(rest)) + int64(size)
		}
		rest = rest[min(size, uint64(len(rest))):]
	}
}

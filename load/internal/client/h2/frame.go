package h2

import (
	"encoding/binary"
	"sync"

	"golang.org/x/net/http2"
)

// Frames are read and written here, not by http2.Framer, which allocates for most frames and keeps, for each connection,
// buffers as large as the largest frame that it has seen.

// What the protocol fixes.
const (
	frameHeaderSize = 9
	defaultWindow   = 65535
	maxWindow       = 1<<31 - 1
	maxStreamID     = 1<<31 - 1
	// sendFrameSize is the largest payload that every server accepts.
	sendFrameSize = 16 << 10
)

// What this client announces.
const (
	// receiveWindow, for a stream and for the connection, is more than TCP keeps in flight, so it slows nothing. It costs
	// no memory, as nothing is buffered.
	receiveWindow = 32 << 20
	// refillAfter is how much of a window is used before it is given back.
	refillAfter = receiveWindow / 4
	// receiveFrameSize is client-go's, so that a large response costs the server what it usually does.
	receiveFrameSize = 1 << 20
	// maxHeaderList bounds a response's header, both as it is sent and once it is decoded.
	maxHeaderList = 1 << 20
)

const smallBufferSize, bufferSize = 4 << 10, 64 << 10

// Buffers are borrowed for one read or write, so that an idle connection holds none. Most are small, because one
// event can wake thousands of connections, which each keep theirs while they wait for a lock or a CPU.
var (
	smallBuffers = sync.Pool{New: func() any { return new([smallBufferSize]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}
)

// borrow returns a buffer with room for size bytes, or else the largest that there is.
func borrow(size int) []byte {
	if size <= smallBufferSize {
		return smallBuffers.Get().(*[smallBufferSize]byte)[:]
	}
	return largeBuffers.Get().(*[bufferSize]byte)[:]
}

func giveBack(buffer []byte) {
	if len(buffer) == smallBufferSize {
		smallBuffers.Put((*[smallBufferSize]byte)(buffer))
	} else {
		largeBuffers.Put((*[bufferSize]byte)(buffer))
	}
}

type frameHeader struct {
	length int
	kind   http2.FrameType
	flags  http2.Flags
	stream uint32
}

func parseFrameHeader(b *[frameHeaderSize]byte) frameHeader {
	return frameHeader{
		length: int(binary.BigEndian.Uint32(b[:]) >> 8),
		kind:   http2.FrameType(b[3]),
		flags:  http2.Flags(b[4]),
		stream: uint31(b[5:]),
	}
}

// uint31 reads a stream's number or a window's increment, whose top bit is reserved.
func uint31(b []byte) uint32 { return binary.BigEndian.Uint32(b) &^ (1 << 31) }

func appendFrame(b []byte, kind http2.FrameType, flags http2.Flags, stream uint32, payload []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(len(payload))<<8|uint32(kind))
	b = append(b, byte(flags))
	b = binary.BigEndian.AppendUint32(b, stream)
	return append(b, payload...)
}

func uint32Payload(v uint32) []byte { return binary.BigEndian.AppendUint32(make([]byte, 0, 4), v) }

// appendPreface appends what a connection starts with.
func appendPreface(b []byte) []byte {
	var settings []byte
	for _, s := range []http2.Setting{
		{ID: http2.SettingEnablePush, Val: 0},
		{ID: http2.SettingInitialWindowSize, Val: receiveWindow},
		{ID: http2.SettingMaxFrameSize, Val: receiveFrameSize},
		{ID: http2.SettingMaxHeaderListSize, Val: maxHeaderList},
	} {
		settings = binary.BigEndian.AppendUint16(settings, uint16(s.ID))
		settings = binary.BigEndian.AppendUint32(settings, s.Val)
	}
	b = append(b, http2.ClientPreface...)
	b = appendFrame(b, http2.FrameSettings, 0, 0, settings)
	return appendFrame(b, http2.FrameWindowUpdate, 0, 0, uint32Payload(receiveWindow-defaultWindow))
}

package h2

import (
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// headerTableSize is the protocol's default, which this client does not change.
	headerTableSize = 4096
	// A reader keeps buffers up to these sizes between frames. One large header must not make a connection large for good.
	keptBlock  = 2 << 10
	keptFields = 32
)

// reader splits what the server sends into frames. Its fields belong to its goroutine, and its methods take the client's
// lock as they need it. An error that they return ends the connection.
//
// It has no read buffer, because a TLS connection is one: it holds the rest of the record that it decrypted.
type reader struct {
	conn     *conn
	head     [frameHeaderSize]byte
	consumed int // bytes of DATA since the connection's last window update

	decoder    *hpack.Decoder
	block      []byte
	fields     []hpack.HeaderField
	fieldsSize int
}

func newReader(cn *conn) *reader {
	r := &reader{conn: cn}
	r.decoder = hpack.NewDecoder(headerTableSize, r.addField)
	r.decoder.SetMaxStringLength(maxHeaderList)
	return r
}

func (r *reader) run() {
	h, err := r.readFrameHeader()
	if err == nil && (h.kind != http2.FrameSettings || h.flags.Has(http2.FlagSettingsAck)) {
		err = protocolError("it did not start with SETTINGS")
	}
	for err == nil {
		if err = r.readFrame(h); err == nil {
			h, err = r.readFrameHeader()
		}
	}
	r.conn.fail(err)
}

// fail closes the connection after an error in reading or writing. It takes the lock.
func (cn *conn) fail(err error) {
	cn.client.mu.Lock()
	defer cn.client.mu.Unlock()
	if goAway, ok := errors.AsType[GoAwayError](cn.retired); ok && !errors.Is(err, ErrProtocol) {
		err = goAway // it says more than the end of file that follows it
	}
	cn.close(err)
	cn.client.dispatch()
}

func (r *reader) read(p []byte) error {
	cn := r.conn
	if _, err := io.ReadFull(cn.socket, p); err != nil {
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF // to a caller, io.EOF would mean that the response was whole
		}
		return err
	}
	cn.lastHeard.Store(int64(time.Since(cn.opened)))
	return nil
}

func (r *reader) readFrameHeader() (frameHeader, error) {
	err := r.read(r.head[:])
	return parseFrameHeader(&r.head), err
}

func (r *reader) readFrame(h frameHeader) error {
	if h.length > receiveFrameSize {
		return protocolError("a frame of %d bytes", h.length)
	}
	if h.kind == http2.FrameHeaders {
		return r.readHeaders(h)
	}
	buffer := borrow(h.length)
	defer giveBack(buffer)
	switch h.kind {
	case http2.FrameData:
		return r.readData(h, buffer)
	case http2.FrameContinuation, http2.FramePushPromise:
		return protocolError("an unexpected %v frame", h.kind)
	case http2.FrameSettings, http2.FramePing, http2.FrameGoAway, http2.FrameRSTStream, http2.FrameWindowUpdate:
		if h.length > bufferSize {
			return protocolError("a %v frame of %d bytes", h.kind, h.length)
		}
		if err := r.read(buffer[:h.length]); err != nil {
			return err
		}
		return r.conn.onControl(h, buffer[:h.length])
	}
	return r.skip(h.length, buffer)
}

func (r *reader) skip(n int, buffer []byte) error {
	for ; n > 0; n -= len(buffer) {
		if err := r.read(buffer[:min(n, len(buffer))]); err != nil {
			return err
		}
	}
	return nil
}

// readPadding reads what stands before the content of a DATA or HEADERS frame, and returns the sizes of what follows.
func (r *reader) readPadding(h frameHeader) (content, padding int, err error) {
	padded, prefix := h.flags.Has(http2.FlagDataPadded), 0
	if padded {
		prefix++
	}
	if h.kind == http2.FrameHeaders && h.flags.Has(http2.FlagHeadersPriority) {
		prefix += 5
	}
	if 0 < prefix && prefix <= h.length {
		if err := r.read(r.head[:prefix]); err != nil {
			return 0, 0, err
		}
		if padded {
			padding = int(r.head[0])
		}
	}
	if prefix+padding > h.length {
		return 0, 0, protocolError("a %v frame is shorter than its padding", h.kind)
	}
	return h.length - prefix - padding, padding, nil
}

// readData passes a DATA frame on in pieces that fit the buffer.
func (r *reader) readData(h frameHeader, buffer []byte) error {
	left, padding, err := r.readPadding(h)
	if err != nil {
		return err
	}
	overhead := h.length - left // flow control counts it too
	for {
		piece := buffer[:min(left, len(buffer))]
		if err := r.read(piece); err != nil {
			return err
		}
		left -= len(piece)
		if err := r.onData(h.stream, piece, len(piece)+overhead, left == 0 && h.flags.Has(http2.FlagDataEndStream)); err != nil {
			return err
		}
		if left == 0 {
			return r.skip(padding, buffer)
		}
		overhead = 0
	}
}

// readHeaders reads a HEADERS frame with its CONTINUATION frames. It decodes them even if the stream has ended, because
// later headers refer to earlier ones.
func (r *reader) readHeaders(h frameHeader) error {
	if err := r.readBlock(h); err != nil {
		return err
	}
	r.fields, r.fieldsSize = r.fields[:0], 0
	_, err := r.decoder.Write(r.block)
	if err == nil {
		err = r.decoder.Close()
	}
	if err != nil {
		return protocolError("a header cannot be decoded: %v", err)
	}
	if r.fieldsSize > maxHeaderList {
		return errHeaderTooLarge
	}
	err = r.onHeader(h.stream, r.fields, h.flags.Has(http2.FlagHeadersEndStream))
	if cap(r.block) > keptBlock || cap(r.fields) > keptFields {
		r.block, r.fields = nil, nil
	}
	return err
}

var errHeaderTooLarge = protocolError("a header is larger than %d bytes", maxHeaderList)

func (r *reader) readBlock(h frameHeader) error {
	content, padding, err := r.readPadding(h)
	if err != nil {
		return err
	}
	r.block = r.block[:0]
	for id, total := h.stream, 0; ; {
		// Counting each frame's own header also ends an endless run of empty frames.
		if total += frameHeaderSize + h.length; total > maxHeaderList {
			return errHeaderTooLarge
		}
		start := len(r.block)
		r.block = slices.Grow(r.block, content+padding)[:start+content]
		if err := r.read(r.block[start : start+content+padding]); err != nil {
			return err
		}
		if h.flags.Has(http2.FlagHeadersEndHeaders) {
			return nil
		}
		if h, err = r.readFrameHeader(); err != nil {
			return err
		}
		if h.kind != http2.FrameContinuation || h.stream != id {
			return protocolError("a %v frame in the middle of a header", h.kind)
		}
		content, padding = h.length, 0
	}
}

func (r *reader) addField(f hpack.HeaderField) {
	if r.fieldsSize <= maxHeaderList {
		r.fieldsSize += int(f.Size())
		r.fields = append(r.fields, f)
	}
}

package h2

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"golang.org/x/net/http2"
)

const (
	// maxControlBacklog bounds the replies that a server can ask for while it does not read them.
	maxControlBacklog = 1 << 20
	// maxDebug is how much of a GOAWAY's explanation is kept.
	maxDebug = 256
)

// onControl handles a frame that is not part of a response. It takes the lock. An error ends the connection.
func (cn *conn) onControl(h frameHeader, p []byte) error {
	cn.client.mu.Lock()
	defer cn.client.mu.Unlock()
	if err := cn.checkFrame(h.stream); err != nil {
		return err
	}
	var err error
	switch whole := h.stream == 0; {
	case h.kind == http2.FrameSettings && whole && h.flags.Has(http2.FlagSettingsAck) && len(p) == 0:
	case h.kind == http2.FrameSettings && whole && !h.flags.Has(http2.FlagSettingsAck) && len(p)%6 == 0:
		err = cn.onSettings(p)
	case h.kind == http2.FramePing && whole && len(p) == 8:
		cn.onPing(p, h.flags.Has(http2.FlagPingAck))
	case h.kind == http2.FrameGoAway && whole && len(p) >= 8:
		cn.onGoAway(uint31(p), GoAwayError{errCode(p[4:]), string(p[8:min(len(p), 8+maxDebug)])})
	case h.kind == http2.FrameRSTStream && !whole && len(p) == 4:
		cn.onReset(h.stream, errCode(p))
	case h.kind == http2.FrameWindowUpdate && len(p) == 4 && uint31(p) > 0:
		err = cn.onWindowUpdate(h.stream, int64(uint31(p)))
	default:
		err = protocolError("a malformed %v frame", h.kind)
	}
	if err != nil {
		cn.close(err) // now, before a writer can act on half of a frame
	} else if cn.canSendData() {
		cn.wakeWriter()
	}
	cn.client.dispatch()
	return err
}

// checkFrame says why the connection cannot go on to a frame for the given stream, or for stream 0.
func (cn *conn) checkFrame(id uint32) error {
	switch {
	case cn.closed:
		return cn.retired
	case id != 0 && (id%2 == 0 || id >= cn.nextID):
		return protocolError("a frame for stream %d, which was never opened", id)
	case len(cn.control) > maxControlBacklog:
		return protocolError("it keeps sending, and does not read the replies")
	}
	return nil
}

func errCode(p []byte) http2.ErrCode { return http2.ErrCode(binary.BigEndian.Uint32(p)) }

func (cn *conn) onSettings(p []byte) error {
	window := cn.streamWindow
	for ; len(p) > 0; p = p[6:] {
		s := http2.Setting{ID: http2.SettingID(binary.BigEndian.Uint16(p)), Val: binary.BigEndian.Uint32(p[2:])}
		if s.Valid() != nil {
			return protocolError("the setting %v", s)
		}
		switch s.ID {
		case http2.SettingMaxConcurrentStreams:
			cn.streamLimit = int(min(s.Val, math.MaxInt32))
		case http2.SettingInitialWindowSize:
			window = int64(s.Val)
		case http2.SettingMaxHeaderListSize:
			cn.headerListMax = uint64(s.Val)
		case http2.SettingHeaderTableSize:
			if min(s.Val, headerTableSize) != cn.encoder.MaxDynamicTableSize() {
				cn.encoder.SetMaxDynamicTableSize(s.Val)
			}
		}
	}
	for _, s := range cn.streams {
		s.sendWindow += window - cn.streamWindow
		cn.offerBody(s)
	}
	cn.streamWindow = window
	cn.ready = true
	cn.send(http2.FrameSettings, http2.FlagSettingsAck, 0, nil)
	if cn.streamLimit == 0 && cn.retired == nil {
		cn.retire(errNoStreams) // or such connections would pile up, each at its limit
	}
	cn.confirmResets() // the limit may have come down
	return nil
}

func (cn *conn) onPing(p []byte, isAnswer bool) {
	if !isAnswer {
		cn.send(http2.FramePing, http2.FlagPingAck, 0, p)
	} else if string(p) == pingResets {
		cn.resets -= cn.resetsPinged
		cn.resetsPinged, cn.unheard = 0, 0
		cn.confirmResets()
	}
}

func (cn *conn) onGoAway(lastProcessed uint32, cause GoAwayError) {
	cn.retire(cause)
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(cn.streams))) { // the oldest ends up first in line
		if id <= lastProcessed {
			break
		}
		s := cn.streams[id]
		// A server that takes only so many requests on a connection is working through the line, and will come to this one.
		if lastProcessed > 0 {
			s.resends = 0
		}
		cn.client.resend(s, &ConnError{cause})
	}
}

func (cn *conn) onReset(id uint32, code http2.ErrCode) {
	switch s := cn.streams[id]; {
	case s == nil:
	case code == http2.ErrCodeRefusedStream:
		cn.client.resend(s, StreamError{code})
	default:
		s.closed = true
		cn.client.finish(s, StreamError{code})
	}
}

func (cn *conn) onWindowUpdate(id uint32, increment int64) error {
	var window int64
	if id == 0 {
		cn.sendWindow += increment
		window = cn.sendWindow
	} else if s := cn.streams[id]; s != nil {
		s.sendWindow += increment
		window = s.sendWindow
		cn.offerBody(s)
	}
	if window > maxWindow {
		return protocolError("a window of %d bytes", window)
	}
	return nil
}

package client

import (
	"bufio"
	"errors"
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"
)

// inflating passes on a Stream that the server compresses, as it does a watch-list from Kubernetes 1.37.
// The inflater is a coroutine, so all that a piece holds has been handed on by the time that Data returns.
type inflating struct {
	Stream
	resume func() (struct{}, bool)
	stop   func()
	// pause gives way until there is more to read, and reports false if there never will be.
	pause  func(struct{}) bool
	unread []byte
	plain  int64
	err    error
}

func inflate(to Stream) *inflating {
	s := &inflating{Stream: to}
	s.resume, s.stop = iter.Pull(func(pause func(struct{}) bool) {
		s.pause = pause
		for from := bufio.NewReader(s); s.err == nil; {
			s.err = s.member(from)
		}
	})
	return s
}

// member reads one whole gzip. The server makes one for each flush, so an idle watch holds no inflater.
func (s *inflating) member(from *bufio.Reader) error {
	if _, err := from.Peek(1); err != nil {
		return err
	}
	plain, buffer := gzipReaders.Get().(*gzip.Reader), smallBuffers.Get().(*[8 << 10]byte)
	defer gzipReaders.Put(plain)
	defer smallBuffers.Put(buffer)
	err := plain.Reset(from)
	for plain.Multistream(false); err == nil; {
		var n int
		n, err = plain.Read(buffer[:])
		s.plain += int64(n)
		if err := s.Stream.Data(buffer[:n]); err != nil {
			return err
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *inflating) Data(p []byte) error {
	s.unread = p
	s.resume()
	return s.err
}

func (s *inflating) Read(into []byte) (int, error) {
	for len(s.unread) == 0 {
		if !s.pause(struct{}{}) {
			return 0, io.ErrUnexpectedEOF
		}
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

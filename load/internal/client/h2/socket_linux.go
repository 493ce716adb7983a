//go:build !race

package h2

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// FastSocket returns a connection that behaves as c does and costs less to read and write. A dial function puts it under
// TLS. Anything but a *net.TCPConn is returned as it is.
//
// Package net tells the scheduler about each system call, in case it blocks. In a process that is often idle, as a load
// generator is between answers, that wakes the runtime's monitor thread every time, which then polls at short intervals.
// Go's sockets never block, so these calls skip the telling. They still wait for the socket in Go's network poller.
func FastSocket(c net.Conn) net.Conn {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return c
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return c
	}
	s := &fastSocket{Conn: c}
	s.in.init("read", syscall.SYS_READ, raw.Read)
	s.out.init("write", syscall.SYS_WRITE, raw.Write)
	return s
}

type fastSocket struct {
	net.Conn
	in, out direction
}

func (s *fastSocket) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	s.in.mu.Lock()
	defer s.in.mu.Unlock()
	n, err := s.in.transfer(s, p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (s *fastSocket) Write(p []byte) (written int, err error) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	for written < len(p) && err == nil {
		var n int
		n, err = s.out.transfer(s, p[written:])
		written += n
	}
	return written, err
}

// direction is the reading or the writing side of a socket.
type direction struct {
	name    string
	trap    uintptr
	poll    func(try func(fd uintptr) (done bool)) error
	tryFunc func(fd uintptr) bool

	// The call in progress is kept here, as a closure for each call would be allocated.
	mu    sync.Mutex
	p     []byte
	n     uintptr
	errno syscall.Errno
}

func (d *direction) init(name string, trap uintptr, poll func(func(uintptr) bool) error) {
	d.name, d.trap, d.poll, d.tryFunc = name, trap, poll, d.try
}

// transfer moves some of p, once the socket is ready. Its errors are the ones that package net would give.
func (d *direction) transfer(c net.Conn, p []byte) (int, error) {
	d.p = p
	err := d.poll(d.tryFunc)
	d.p = nil
	switch {
	case err != nil:
		if op, ok := errors.AsType[*net.OpError](err); ok {
			err = op.Err
		}
	case d.errno != 0:
		err = os.NewSyscallError(d.name, d.errno)
	default:
		return int(d.n), nil
	}
	return 0, &net.OpError{Op: d.name, Net: c.LocalAddr().Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

func (d *direction) try(fd uintptr) bool {
	for {
		d.n, _, d.errno = syscall.RawSyscall(d.trap, fd, uintptr(unsafe.Pointer(&d.p[0])), uintptr(len(d.p)))
		if d.errno != syscall.EINTR {
			return d.errno != syscall.EAGAIN
		}
	}
}

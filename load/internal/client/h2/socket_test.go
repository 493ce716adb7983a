package h2

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

func socketPair(t *testing.T) (near, far net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	near, err = net.Dial("tcp", l.Addr().String())
	must(t, err)
	far, err = l.Accept()
	must(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestFastSocketCarriesMoreThanTheKernelBuffers(t *testing.T) {
	near, far := socketPair(t)
	sent := noise(16 << 20)
	go func() {
		defer near.Close()
		if n, err := FastSocket(near).Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
	}()
	if got, err := io.ReadAll(FastSocket(far)); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d bytes, which differ: %v", len(got), err)
	}
}

func TestFastSocketFailsAsPackageNetDoes(t *testing.T) {
	for name, breakIt := range map[string]func(near, far net.Conn){
		"closed":   func(near, _ net.Conn) { near.Close() },
		"deadline": func(near, _ net.Conn) { _ = near.SetDeadline(time.Unix(1, 0)) },
		"reset":    func(_, far net.Conn) { _ = far.(*net.TCPConn).SetLinger(0); far.Close() },
	} {
		failures := func(wrap func(net.Conn) net.Conn) (text string) {
			near, far := socketPair(t)
			c := wrap(near)
			breakIt(c, far)
			for _, op := range []func([]byte) (int, error){c.Read, c.Write} {
				n, err := op(make([]byte, 1))
				text += fmt.Sprintf("%d %T %T %v; ", n, err, errors.Unwrap(err), err)
			}
			return strings.ReplaceAll(text, fmt.Sprint(c.LocalAddr(), "->", c.RemoteAddr()), "")
		}
		if got, want := failures(FastSocket), failures(func(c net.Conn) net.Conn { return c }); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

package client

import (
	"context"
	"io"
	"sync"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

// longBody is how much of a body has come before it is worth a large buffer: net/http's HTTP/2
// answers each read of 4 KiB or more with a write.
const longBody = 64 << 10

var (
	smallBuffers = sync.Pool{New: func() any { return new([8 << 10]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}
)

// useNetHTTP takes up client-go's transport. Several requests may call it at once.
func (c *Conn) useNetHTTP(http2 bool) error {
	config, dialer := kube.OwnConnection(c.config)
	if !http2 {
		config.NextProtos = []string{"http/1.1"}
	}
	network, err := networkOf(config)
	if err == nil {
		c.gate.CompareAndSwap(nil, newDialGate(network, dialer))
		c.builtin.Store(nil)
	}
	return err
}

func (c *Conn) sendWithNetHTTP(x *exchange) error {
	ctx, cancel := context.WithCancel(c.open)
	defer cancel()
	if deadline := x.request.Deadline; !deadline.IsZero() {
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	if cancelled := x.request.Cancel; cancelled != nil {
		go func() {
			select {
			case <-cancelled:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	response, err := c.throughWrappers(ctx, x, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	x.request.Header = appendFields(x.request.Header[:0], response.Header)
	if err := x.Header(response.StatusCode, x.request.Header); err != nil {
		return err
	}

	small := smallBuffers.Get().(*[8 << 10]byte)
	defer smallBuffers.Put(small)
	for buffer := small[:]; ; {
		n, err := response.Body.Read(buffer)
		if n > 0 {
			if err := x.Data(buffer[:n]); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if x.Bytes >= longBody && x.Stream == nil && len(buffer) == len(small) {
			large := largeBuffers.Get().(*[256 << 10]byte)
			defer largeBuffers.Put(large)
			buffer = large[:]
		}
	}
}

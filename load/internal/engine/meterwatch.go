package engine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

// watch opens a behaviour's watch, and passes its frames on to client-go. refused answers for one that did not open.
func (m meter) watch(in *http.Request, r client.Request, refused func(client.Reply) (*http.Response, error)) (*http.Response, error) {
	if err := in.Context().Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(in.Context())
	body := &eventPipe{cancel: cancel}
	body.changed.L = &body.mu
	seconds, _ := strconv.Atoi(in.URL.Query().Get("timeoutSeconds")) // 0 if there is none
	opened, ended := make(chan client.Reply, 1), make(chan client.Reply, 1)
	go func() {
		defer cancel()
		streaming := false
		reply := m.group.watchStats.Relay(ctx, m.client.conn, r, time.Duration(seconds)*time.Second, watch.Handler{
			Opened: func(reply *client.Reply) {
				streaming, body.protobuf = true, reply.IsProtobuf()
				opened <- *reply
			},
			Event: body.add,
		})
		if body.end(); !streaming {
			ended <- reply
		}
	}()
	select {
	case reply := <-opened:
		return responseOf(&reply, body), nil
	case reply := <-ended:
		return refused(reply)
	}
}

// eventPipe holds the events that client-go has yet to read, since the connection's reader must not wait for it.
type eventPipe struct {
	cancel   context.CancelFunc
	protobuf bool

	mu      sync.Mutex
	changed sync.Cond
	unread  bytes.Buffer
	ended   bool
}

func (p *eventPipe) add(event wire.Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unread.Len() > wire.MaxList {
		return errors.New("the informer fell too far behind its watch")
	}
	p.unread.Write(watch.AppendFrame(p.unread.AvailableBuffer(), event.Frame, p.protobuf))
	p.changed.Signal()
	return nil
}

// end makes Read return EOF once all is read. client-go resumes after that as it does after a broken connection.
func (p *eventPipe) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	p.changed.Signal()
}

func (p *eventPipe) Read(into []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.unread.Len() == 0 {
		if p.ended {
			return 0, io.EOF
		}
		p.changed.Wait()
	}
	return p.unread.Read(into)
}

func (p *eventPipe) Close() error {
	p.cancel()
	return nil
}

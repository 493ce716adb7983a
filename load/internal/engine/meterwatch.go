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

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/watch"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

// watch opens a behaviour's watch, and passes its frames on to client-go. refused answers for one that did not open.
func (m meter) watch(in *http.Request, r client.Request, tap actor.Tap, refused func(client.Reply) (*http.Response, error)) (*http.Response, error) {
	if err := in.Context().Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(in.Context())
	body := newEventPipe(cancel)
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
			Event: func(event wire.Event) error {
				if tap.Event != nil && !tap.Event(event) {
					return nil
				}
				return body.add(event)
			},
		})
		if f := reply.Failure; f != nil && f.Code == 0 {
			body.end(f.ForClientGo())
		} else { // an ERROR event is in the pipe
			body.end(io.EOF)
		}
		if !streaming {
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
	ended   error
}

func newEventPipe(cancel context.CancelFunc) *eventPipe {
	p := &eventPipe{cancel: cancel}
	p.changed.L = &p.mu
	return p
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

// end makes Read return err once all is read.
func (p *eventPipe) end(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = err
	p.changed.Signal()
}

func (p *eventPipe) Read(into []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.unread.Len() == 0 {
		if p.ended != nil {
			return 0, p.ended
		}
		p.unread = bytes.Buffer{} // most watches are idle
		p.changed.Wait()
	}
	return p.unread.Read(into)
}

func (p *eventPipe) Close() error {
	p.cancel()
	return nil
}

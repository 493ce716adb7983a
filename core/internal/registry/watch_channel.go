package registry

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// channelBuffer lets upstream's handler, which flushes when its channel is empty, write a burst at once.
const channelBuffer = 32

// Watch implements rest.Watcher.
func (r *Resource) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	stream, err := r.Stream(ctx, options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	c := &channel{events: make(chan watch.Event, channelBuffer), done: ctx.Done(), cancel: cancel}
	go func() {
		defer close(c.events)
		stream.Run(ctx, c)
	}()
	return c, nil
}

// channel carries a Stream's events to upstream's handler.
type channel struct {
	events chan watch.Event
	done   <-chan struct{}
	cancel context.CancelFunc
}

func (c *channel) ResultChan() <-chan watch.Event { return c.events }

// Stop waits for the goroutine, so that none outlives its request.
func (c *channel) Stop() {
	c.cancel()
	for open := true; open; {
		_, open = <-c.events
	}
}

func (c *channel) Send(eventType watch.EventType, obj runtime.Object) bool {
	select {
	case c.events <- watch.Event{Type: eventType, Object: obj}:
		return true
	case <-c.done:
		return false
	}
}

func (*channel) Flush() {}

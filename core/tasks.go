package core

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// tasks is a set of goroutines that stop together. The zero value is an empty
// set. All are started from one goroutine, before any call of stop.
type tasks struct {
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	failures []error
	log      logr.Logger
}

const notReady = "the core is no longer ready"

// reportTo logs each failure, past and to come.
func (t *tasks) reportTo(log logr.Logger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.log = log
	for _, err := range t.failures {
		log.Error(err, notReady)
	}
}

// run starts a task. The channel closes if it fails before it is stopped.
func (t *tasks) run(name string, task func(context.Context) error) <-chan struct{} {
	if t.life == nil {
		// The zero logger silences the libraries, whose routine messages are not the user's business.
		t.life, t.end = context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	}
	failed := make(chan struct{})
	t.running.Go(func() {
		if err := task(t.life); err != nil && t.life.Err() == nil {
			err = fmt.Errorf("the core's %s failed: %w", name, err)
			t.mu.Lock()
			defer t.mu.Unlock()
			t.failures = append(t.failures, err)
			t.log.Error(err, notReady)
			close(failed)
		}
	})
	return failed
}

// await starts a task, and waits for it to say that it is ready.
func (t *tasks) await(ctx context.Context, name string, task func(ctx context.Context, ready func()) error) error {
	ready := make(chan struct{})
	failed := t.run(name, func(ctx context.Context) error { return task(ctx, sync.OnceFunc(func() { close(ready) })) })
	select {
	case <-ready:
		return nil
	case <-failed:
		return fmt.Errorf("%s did not start", name) // stop says why
	case <-ctx.Done():
		return ctx.Err()
	}
}

// stop returns the errors of the tasks that had failed.
func (t *tasks) stop() error {
	if t.end != nil {
		t.end()
	}
	t.running.Wait()
	return errors.Join(t.failures...)
}

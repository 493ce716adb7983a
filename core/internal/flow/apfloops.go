package flow

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"k8s.io/apiserver/pkg/util/flowcontrol"
)

// The controller's own Run writes four lines to the process-wide log, which a
// library must leave alone, and returns before its goroutines have ended. It
// only starts two loops, so they are started from here. A release of upstream
// that renames either fails to link.

//go:linkname digestChanges k8s.io/apiserver/pkg/util/flowcontrol.(*configController).runWorker
func digestChanges(controller unsafe.Pointer)

//go:linkname adjustBorrowing k8s.io/apiserver/pkg/util/flowcontrol.(*configController).updateBorrowing
func adjustBorrowing(controller unsafe.Pointer)

// borrowingPeriod is upstream's.
const borrowingPeriod = 10 * time.Second

// startLoops runs the controller until ctx ends.
func startLoops(ctx context.Context, controller flowcontrol.Interface, background *sync.WaitGroup) error {
	self := reflect.ValueOf(controller)
	var changes interface{ ShutDown() }
	if field := self.Elem().FieldByName("configQueue"); field.IsValid() {
		changes, _ = reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem().Interface().(interface{ ShutDown() })
	}
	if changes == nil || self.Elem().Type().Name() != "configController" {
		return errors.New("this version of k8s.io/apiserver is not supported; build with the one that kubectl-cpload requires")
	}
	background.Go(func() { digestChanges(self.UnsafePointer()) })
	background.Go(func() {
		defer changes.ShutDown()
		for ticks := time.Tick(borrowingPeriod); ; {
			select {
			case <-ticks:
				adjustBorrowing(self.UnsafePointer())
			case <-ctx.Done():
				return
			}
		}
	})
	return nil
}

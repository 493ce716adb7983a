package flow

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/apiserver/pkg/util/flowcontrol"
	"k8s.io/apiserver/pkg/util/flowcontrol/fairqueuing/eventclock"
	"k8s.io/apiserver/pkg/util/flowcontrol/fairqueuing/queueset"
	upstream "k8s.io/apiserver/pkg/util/flowcontrol/metrics"
	flowclient "k8s.io/client-go/kubernetes/typed/flowcontrol/v1"
)

type (
	flowSchema = flowcontrolv1.FlowSchema
	level      = flowcontrolv1.PriorityLevelConfiguration
)

// waitLimit is for requests without a deadline; the others wait for a quarter of theirs.
const waitLimit = 15 * time.Second

type apf struct {
	seats   int
	env     Environment
	metrics *apfMetrics
	// running is nil until the configuration is in force. The controller is made
	// in run, since it has goroutines from birth that only run ends.
	running atomic.Pointer[runningAPF]
}

type runningAPF struct {
	controller flowcontrol.Interface
	config     *configuration
}

// APF is kube-apiserver's own Priority and Fairness, dividing the given seats.
// Its Settle may be called once Run is ready.
func APF(seats int, env Environment) Control {
	a := &apf{seats: seats, env: env, metrics: newAPFMetrics(env.Metrics)}
	return Control{
		Filter: a.filter,
		Run: func(ctx context.Context, ready func()) error {
			client, err := flowclient.NewForConfig(env.Loopback)
			if err == nil {
				err = a.run(ctx, client, ready)
			}
			if err != nil && ctx.Err() == nil {
				return fmt.Errorf("run Priority and Fairness: %w", err)
			}
			return nil
		},
		Dump: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			paths := mux.NewPathRecorderMux("flow control")
			if running := a.running.Load(); running != nil {
				running.controller.Install(paths)
			}
			paths.ServeHTTP(w, req)
		}),
		Settle: func(ctx context.Context) error { return a.running.Load().config.settle(ctx) },
	}
}

func (a *apf) filter(next http.Handler) http.Handler {
	guarded := sync.OnceValue(func() http.Handler {
		controller := countingController{a.running.Load().controller, a.metrics}
		return filters.WithPriorityAndFairness(next, LongRunning, controller, workEstimator(controller, a.env.Stored), waitLimit)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if a.running.Load() == nil {
			next.ServeHTTP(w, req)
			return
		}
		guarded().ServeHTTP(w, req)
	})
}

func (a *apf) run(ctx context.Context, client flowclient.FlowcontrolV1Interface, ready func()) error {
	var background sync.WaitGroup
	defer background.Wait()
	// The informers report to the context's logger, even that they were stopped.
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer stop()

	if err := createDefaults(ctx, client); err != nil {
		return err
	}
	config := newConfiguration(client)
	background.Go(func() { config.schemas.RunWithContext(ctx) })
	background.Go(func() { config.levels.RunWithContext(ctx) })
	if err := config.awaitSync(ctx); err != nil {
		return err
	}

	clock := eventclock.Real{}
	controller := flowcontrol.NewTestable(flowcontrol.TestableConfig{
		Name:           "Controller",
		Clock:          clock,
		AsFieldManager: flowcontrol.ConfigConsumerAsFieldManager,
		// This is called with the controller's lock held, so a request that
		// arrives from here on meets the configuration that it has just read.
		FoundToDangling: func(found bool) bool {
			config.adopt(func(old, current objects) {
				a.metrics.forget(old, current)
				a.metrics.setNominal(a.seats, current.levels)
			})
			return !found
		},
		InformerFactory:        informerFactory{config: config},
		FlowcontrolClient:      statusClient{client, ctx},
		ServerConcurrencyLimit: a.seats,
		ReqsGaugeVec:           upstream.PriorityLevelConcurrencyGaugeVec,
		ExecSeatsGaugeVec:      upstream.PriorityLevelExecutionSeatsGaugeVec,
		QueueSetFactory:        gaugedFactory{queueset.NewQueueSetFactory(clock), a.metrics.current},
	})
	background.Go(func() { _ = controller.Run(ctx.Done()) }) // it fails only if ctx ends first
	if err := config.settle(ctx); err != nil {
		return err
	}
	a.running.Store(&runningAPF{controller, config})
	ready()
	return config.keepMandatory(ctx)
}

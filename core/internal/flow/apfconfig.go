package flow

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"
	flowclient "k8s.io/client-go/kubernetes/typed/flowcontrol/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	// startPoll is short, since a core's start waits on it.
	startPoll = 2 * time.Millisecond
	// restoreRetry is the pause after a mandatory object could not be put back.
	restoreRetry = time.Second
	// fieldManager is the one that kube-apiserver creates its defaults as.
	fieldManager = "api-priority-and-fairness-config-producer-v1"
)

// configuration follows the stored FlowSchemas and levels, and knows which of them the controller goes by.
type configuration struct {
	client          flowclient.FlowcontrolV1Interface
	schemas, levels cache.SharedIndexInformer

	mu sync.Mutex
	// read is what the controller last listed, and is in force unless fresh.
	read, inForce objects
	fresh         bool
}

type objects struct {
	schemas []*flowSchema
	levels  []*level
}

func newConfiguration(client flowclient.FlowcontrolV1Interface) *configuration {
	return &configuration{
		client:  client,
		schemas: newInformer(client, client.FlowSchemas(), &flowSchema{}),
		levels:  newInformer(client, client.PriorityLevelConfigurations(), &level{}),
	}
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func newInformer[L runtime.Object](client flowclient.FlowcontrolV1Interface, source listWatcher[L], example runtime.Object) cache.SharedIndexInformer {
	return cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return source.List(ctx, options)
		},
		WatchFuncWithContext: source.Watch,
	}, client), example, 0, nil)
}

func (c *configuration) awaitSync(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, startPoll, true, func(context.Context) (bool, error) {
		return c.schemas.HasSynced() && c.levels.HasSynced(), nil
	})
}

// adopt notes that what the controller last read is in force, and if that is news, calls changed.
func (c *configuration) adopt(changed func(old, current objects)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fresh {
		changed(c.inForce, c.read)
		c.inForce, c.fresh = c.read, false
	}
}

// settle also waits for every FlowSchema's first status, so that a core that has started writes nothing by itself.
func (c *configuration) settle(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, startPoll, true, func(ctx context.Context) (bool, error) {
		c.mu.Lock()
		inForce := c.inForce
		c.mu.Unlock()
		if len(inForce.schemas) == 0 || slices.ContainsFunc(inForce.schemas, lacksStatus) {
			return false, nil
		}
		return c.isStored(ctx, inForce)
	})
	if err != nil {
		return fmt.Errorf("wait for the FlowSchemas and priority levels to take effect: %w", err)
	}
	return nil
}

func lacksStatus(s *flowSchema) bool {
	return !slices.ContainsFunc(s.Status.Conditions, func(c flowcontrolv1.FlowSchemaCondition) bool {
		return c.Type == flowcontrolv1.FlowSchemaConditionDangling
	})
}

// isStored goes by specs, since the controller does not stir for a change of metadata.
func (c *configuration) isStored(ctx context.Context, o objects) (bool, error) {
	schemas, err := c.client.FlowSchemas().List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	levels, err := c.client.PriorityLevelConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	return sameSet(schemas.Items, o.schemas, func(a, b *flowSchema) bool {
		return a.Name == b.Name && equality.Semantic.DeepEqual(a.Spec, b.Spec)
	}) && sameSet(levels.Items, o.levels, func(a, b *level) bool {
		return a.Name == b.Name && equality.Semantic.DeepEqual(a.Spec, b.Spec)
	}), nil
}

func sameSet[T any](stored []T, read []*T, same func(a, b *T) bool) bool {
	for i := range stored {
		if !slices.ContainsFunc(read, func(r *T) bool { return same(&stored[i], r) }) {
			return false
		}
	}
	return len(stored) == len(read)
}

// keepMandatory puts back exempt and catch-all whenever they are deleted, until ctx ends.
func (c *configuration) keepMandatory(ctx context.Context) error {
	deleted := make(chan struct{}, 1)
	handler := cache.ResourceEventHandlerFuncs{DeleteFunc: func(any) {
		select {
		case deleted <- struct{}{}:
		default:
		}
	}}
	for _, informer := range []cache.SharedIndexInformer{c.schemas, c.levels} {
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
	}
	for {
		var retry <-chan time.Time
		if createAbsent(ctx, c.client, objects{
			schemas: uncached(c.schemas, bootstrap.MandatoryFlowSchemas),
			levels:  uncached(c.levels, bootstrap.MandatoryPriorityLevelConfigurations),
		}) != nil {
			retry = time.After(restoreRetry)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-deleted:
		case <-retry:
		}
	}
}

func uncached[T metav1.Object](informer cache.SharedIndexInformer, wanted []T) []T {
	return slices.DeleteFunc(slices.Clone(wanted), func(obj T) bool {
		_, cached, _ := informer.GetStore().GetByKey(obj.GetName()) // a store in memory has no errors
		return cached
	})
}

func createDefaults(ctx context.Context, client flowclient.FlowcontrolV1Interface) error {
	return createAbsent(ctx, client, objects{
		schemas: slices.Concat(bootstrap.MandatoryFlowSchemas, bootstrap.SuggestedFlowSchemas),
		levels:  slices.Concat(bootstrap.MandatoryPriorityLevelConfigurations, bootstrap.SuggestedPriorityLevelConfigurations),
	})
}

type creator[T metav1.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Get(context.Context, string, metav1.GetOptions) (T, error)
}

func ensure[T metav1.Object](ctx context.Context, client creator[T], obj T) error {
	_, err := client.Create(ctx, obj, metav1.CreateOptions{FieldManager: fieldManager})
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	// A store that is over its quota refuses the write before it looks.
	if _, absent := client.Get(ctx, obj.GetName(), metav1.GetOptions{}); absent == nil {
		return nil
	}
	return err
}

// createAbsent sends copies: encoding writes to an object, and upstream's are shared by the process.
func createAbsent(ctx context.Context, client flowclient.FlowcontrolV1Interface, wanted objects) error {
	for _, l := range wanted.levels {
		if err := ensure(ctx, client.PriorityLevelConfigurations(), l.DeepCopy()); err != nil {
			return fmt.Errorf("create the priority level %s: %w", l.Name, err)
		}
	}
	for _, s := range wanted.schemas {
		if err := ensure(ctx, client.FlowSchemas(), s.DeepCopy()); err != nil {
			return fmt.Errorf("create the FlowSchema %s: %w", s.Name, err)
		}
	}
	return nil
}

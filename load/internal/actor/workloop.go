package actor

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/cpload/kubectl-cpload/profiles"
)

// workLoop is one client's informer and work queue, over the standing objects of a set.
type workLoop struct {
	env     *Env
	set     *Set
	client  *rest.RESTClient
	manager string
	// annotation is the group's own, so that groups that share a set do not undo each other's work.
	annotation string
	informer   cache.SharedIndexInformer
	queue      workqueue.TypedRateLimitingInterface[int]
}

// reconciler is what a workLoop does with object number n. It must not change obj, which is the cache's.
type reconciler interface {
	// observe is given each version that the informer sees, and puts n in the queue if there is work.
	observe(n int, obj apiObject)
	// reconcile is never called for one object twice at once. It puts n back in the queue if it fails.
	reconcile(ctx context.Context, n int, obj apiObject)
}

// runLoops runs a loop for each client until ctx ends.
func runLoops(ctx context.Context, env *Env, group, objects string, workers int, attach func(client int, loop *workLoop) reconciler) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	set := env.Sets[objects]
	namespace, selectors := set.Select(profiles.Selection{Scope: profiles.ClusterScope}, 0)
	for i, client := range env.Clients {
		loop := &workLoop{
			env: env, set: set, manager: "cpload-" + group + "-" + strconv.Itoa(i),
			annotation: "cpload/field-" + strconv.FormatUint(env.Seed, 36),
		}
		var err error
		if loop.client, err = restClient(client.Config(objects), set); err != nil {
			return err
		}
		from := source{config: client.Config(objects), set: set, namespace: namespace, selectors: selectors}
		if loop.informer, err = newInformer(from); err != nil {
			return err
		}
		r := attach(i, loop)
		if _, err := loop.informer.AddEventHandler(loop.handler(r)); err != nil {
			return err
		}
		loop.queue = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[int]())
		context.AfterFunc(ctx, loop.queue.ShutDown)
		running.Go(func() { loop.informer.RunWithContext(ctx) })
		for range workers {
			running.Go(func() { loop.work(ctx, r) })
		}
	}
	<-ctx.Done()
	return nil
}

func (l *workLoop) handler(r reconciler) cache.ResourceEventHandler {
	observe := func(item any) {
		if obj, ok := item.(apiObject); ok {
			if n, standing := l.set.Number(obj.GetName()); standing {
				r.observe(n, obj)
			}
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: observe, UpdateFunc: func(_, item any) { observe(item) }}
}

func (l *workLoop) work(ctx context.Context, r reconciler) {
	for {
		n, closed := l.queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		item, _, _ := l.informer.GetStore().GetByKey(cache.NewObjectName(l.set.Object(n)).String()) // a store in memory cannot fail
		if obj, ok := item.(apiObject); ok {
			r.reconcile(ctx, n, obj)
		}
		l.queue.Done(n)
	}
}

// to aims a write at obj, under the client's field manager.
func (l *workLoop) to(request *rest.Request, obj apiObject) *rest.Request {
	return request.NamespaceIfScoped(obj.GetNamespace(), obj.GetNamespace() != "").
		Resource(l.set.Resource.Resource).Name(obj.GetName()).Param("fieldManager", l.manager)
}

// update returns a PUT of obj with the annotation set, which holds only if the object is still at version.
func (l *workLoop) update(obj apiObject, value, version string) *rest.Request {
	obj = copyOf(obj)
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[l.annotation] = value
	obj.SetAnnotations(annotations)
	obj.SetResourceVersion(version)
	return l.to(l.client.Put(), obj).Body(obj)
}

// older is false unless both are resource versions.
func older(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

// cutShort tells the end of the load from a failure.
func cutShort(err error) bool { return errors.Is(err, context.Canceled) }

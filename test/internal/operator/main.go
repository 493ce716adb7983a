//go:build e2e

// Command operator is a controller-runtime operator for the tests, with a flag for each usual fault.
// A Doodad owns a ConfigMap and a Secret.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const finalizer = "e2e.cpload.test/undo"

var (
	fault     = flag.String("fault", "", "hot-loop, uncached-reads, unchanged-writes, conflict-loop or unscoped-watch")
	qps       = flag.Float64("qps", 100, "the limit that all its clients share")
	namespace = flag.String("namespace", "", "the only one in which it manages Doodads")
	workers   = flag.Int("workers", 10, "how many Doodads it reconciles at once")
	elect     = flag.Bool("leader-elect", false, "take a lease first")
	finalizes = flag.Bool("finalizer", false, "hold each Doodad until it has seen it deleted")

	owned = map[string]string{"app.kubernetes.io/managed-by": "doodads"}
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func newDoodad() *unstructured.Unstructured {
	doodad := new(unstructured.Unstructured)
	doodad.SetGroupVersionKind(schema.GroupVersionKind{Group: "e2e.cpload.test", Version: "v1", Kind: "Doodad"})
	return doodad
}

func run() error {
	ctrl.SetLogger(klog.Background())
	config := ctrl.GetConfigOrDie()
	config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(float32(*qps), int(*qps))
	own := cache.ByObject{Label: labels.SelectorFromSet(owned)}
	options := ctrl.Options{
		Metrics: metrics.Options{BindAddress: "0"}, Client: client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		Cache:          cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: own}},
		LeaderElection: *elect, LeaderElectionID: "doodads", LeaderElectionNamespace: "default", LeaderElectionReleaseOnCancel: true,
	}
	if *namespace != "" {
		options.Cache.ByObject[newDoodad()] = cache.ByObject{Namespaces: map[string]cache.Config{*namespace: {}}}
	}
	if *fault != "unscoped-watch" {
		options.Cache.ByObject[&corev1.Secret{}] = own
	}
	if *fault == "unchanged-writes" {
		options.Cache.SyncPeriod = new(2 * time.Second)
	}
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(manager).For(newDoodad()).Owns(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: *workers}).Complete(reconciler{manager.GetClient(), manager.GetAPIReader()})
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

type reconciler struct {
	client.Client
	uncached client.Reader
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	doodad := newDoodad()
	if err := r.Get(ctx, request.NamespacedName, doodad); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{}, r.reconcile(ctx, doodad)
}

func (r reconciler) reconcile(ctx context.Context, doodad *unstructured.Unstructured) error {
	if doodad.GetDeletionTimestamp() != nil {
		if controllerutil.RemoveFinalizer(doodad, finalizer) {
			return r.Update(ctx, doodad)
		}
		return nil
	}
	if *finalizes && controllerutil.AddFinalizer(doodad, finalizer) {
		return r.Update(ctx, doodad)
	}
	if *fault == "uncached-reads" {
		if err := r.uncached.List(ctx, new(corev1.ConfigMapList)); err != nil {
			return err
		}
	}
	name := metav1.ObjectMeta{Namespace: doodad.GetNamespace(), Name: doodad.GetName()}
	for _, child := range []client.Object{&corev1.ConfigMap{ObjectMeta: name}, &corev1.Secret{ObjectMeta: name}} {
		done, err := controllerutil.CreateOrUpdate(ctx, r.Client, child, func() error {
			child.SetLabels(owned)
			return controllerutil.SetControllerReference(doodad, child, r.Scheme())
		})
		if err == nil && done == controllerutil.OperationResultNone && *fault == "unchanged-writes" {
			err = r.Update(ctx, child)
		}
		if err != nil {
			return err
		}
	}
	return r.report(ctx, doodad)
}

func (r reconciler) report(ctx context.Context, doodad *unstructured.Unstructured) error {
	if doodad.Object["status"] != nil && *fault != "hot-loop" {
		return nil
	}
	stale := doodad.DeepCopy()
	doodad.Object["status"] = map[string]any{
		"checked": time.Now().Format(time.RFC3339Nano), "conditions": []any{map[string]any{"type": "Ready", "status": "True"}},
	}
	err := r.Status().Update(ctx, doodad)
	if err == nil && *fault == "conflict-loop" { // it retries without reading the object again
		return retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.Update(ctx, stale) })
	}
	return err
}

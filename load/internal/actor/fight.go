package actor

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/profiles"
)

func fight(g profiles.Group) Behaviour {
	spec, verb := *g.Fight, "update"
	if spec.Verb == profiles.Apply {
		verb = "patch"
	}
	return Behaviour{
		Kind: "fight", Watches: g.Count, Caches: wholeCaches(g, spec.Objects),
		Uses: []Use{{Objects: spec.Objects, Verbs: []string{"list", "watch", verb}, WriteRate: math.Inf(1)}},
		Run: func(ctx context.Context, env *Env) error {
			env.Count("flips", 0)
			env.Count("conflicts", 0)
			return runLoops(ctx, env, g.Name, spec.Objects, 1, func(_ int, loop *workLoop) reconciler {
				return &fighter{loop, spec, map[int]string{}}
			})
		},
	}
}

// fighter keeps an annotation at the name of its own field manager. It has one worker.
type fighter struct {
	*workLoop
	spec profiles.Fight
	// written is the version of each object that the fighter's last write made.
	written map[int]string
}

func (f *fighter) observe(n int, obj apiObject) {
	field := []byte(`"f:` + f.annotation + `"`)
	for _, entry := range obj.GetManagedFields() {
		if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), field) {
			f.env.Manager(entry.Manager)
		}
	}
	f.queue.Add(n)
}

func (f *fighter) reconcile(ctx context.Context, n int, obj apiObject) {
	// From a cache that lacks its own last write, it could apply the value that is already there, which is no flip.
	if obj.GetAnnotations()[f.annotation] == f.manager || older(obj.GetResourceVersion(), f.written[n]) {
		f.queue.Forget(n)
		return
	}
	measured, stored := f.env.Measuring(), emptyObject(f.set)
	err := f.write(obj).Do(ctx).Into(stored)
	if err != nil {
		if measured && apierrors.IsConflict(err) {
			f.env.Count("conflicts", 1)
		}
		f.queue.AddRateLimited(n)
		return
	}
	if meta, ok := stored.(metav1.Object); ok {
		f.written[n] = meta.GetResourceVersion()
	}
	if measured {
		f.env.Count("flips", 1)
	}
	f.queue.Forget(n)
}

func (f *fighter) write(obj apiObject) *rest.Request {
	if f.spec.Verb == profiles.Update {
		return f.update(obj, f.manager, obj.GetResourceVersion())
	}
	// With the UID, an apply cannot bring back an object that has been deleted.
	intent := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(), Annotations: map[string]string{f.annotation: f.manager},
	}}
	intent.SetGroupVersionKind(f.set.Kind)
	body, _ := json.Marshal(&intent) // it holds only strings
	return f.to(f.client.Patch(types.ApplyYAMLPatchType), obj).Param("force", strconv.FormatBool(f.spec.Force)).Body(body)
}

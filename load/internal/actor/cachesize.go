package actor

import (
	"encoding/json"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

// weight is the encoded size of one version of an object, or a sum of them.
type weight struct {
	version                    string
	objects                    int64
	cached, untrimmed, trimmed int64
}

// cacheSizes adds up the caches of a group's informers.
type cacheSizes struct {
	figures Figures

	mu    sync.Mutex
	total weight
	// latest spares all informers but the first the work of encoding a version.
	latest map[types.UID]weight
}

// cacheSize is one informer's part in cacheSizes, whose lock guards it.
type cacheSize struct {
	all  *cacheSizes
	trim bool
	held map[types.UID]weight
}

func newCacheSizes(figures Figures) *cacheSizes {
	return &cacheSizes{figures: figures, latest: map[types.UID]weight{}}
}

func (s *cacheSizes) newCache(trim bool) *cacheSize {
	return &cacheSize{all: s, trim: trim, held: map[types.UID]weight{}}
}

func (s *cacheSizes) replace(old, next weight) {
	s.total.objects += next.objects - old.objects
	s.total.cached += next.cached - old.cached
	s.total.untrimmed += next.untrimmed - old.untrimmed
	s.total.trimmed += next.trimmed - old.trimmed
	s.report()
}

func (s *cacheSizes) report() {
	s.figures.Peak("cachedObjects", s.total.objects)
	s.figures.Peak("cacheBytes", s.total.cached)
	s.figures.Peak("untrimmedBytes", s.total.untrimmed)
	s.figures.Peak("trimmedBytes", s.total.trimmed)
}

// transform is a cache.TransformFunc.
func (c *cacheSize) transform(item any) (any, error) {
	if obj, ok := item.(apiObject); ok {
		c.add(obj)
		if c.trim {
			trimObject(obj)
		}
	}
	return item, nil
}

func (c *cacheSize) add(obj apiObject) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	uid, version := obj.GetUID(), obj.GetResourceVersion()
	// After a watch-list, client-go transforms each object again, when it is already trimmed.
	if c.held[uid].version == version {
		return
	}
	w := c.all.latest[uid]
	if w.version != version {
		w = weigh(obj, c.trim)
		c.all.latest[uid] = w
	}
	c.all.replace(c.held[uid], w)
	c.held[uid] = w
}

func (c *cacheSize) remove(item any) {
	if lost, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = lost.Obj
	}
	if obj, ok := item.(apiObject); ok {
		c.all.mu.Lock()
		defer c.all.mu.Unlock()
		c.all.replace(c.held[obj.GetUID()], weight{})
		delete(c.held, obj.GetUID())
		delete(c.all.latest, obj.GetUID())
	}
}

func weigh(obj apiObject, trim bool) weight {
	small := copyOf(obj)
	trimObject(small)
	w := weight{version: obj.GetResourceVersion(), objects: 1, untrimmed: encodedSize(obj), trimmed: encodedSize(small)}
	if w.cached = w.untrimmed; trim {
		w.cached = w.trimmed
	}
	return w
}

func copyOf(obj apiObject) apiObject {
	clone, _ := obj.DeepCopyObject().(apiObject) // a copy has the type of its original
	return clone
}

// encodedSize is in protobuf where the type has that form, which takes no encoding to measure, or else in JSON.
func encodedSize(obj apiObject) int64 {
	if message, ok := obj.(interface{ Size() int }); ok {
		return int64(message.Size())
	}
	encoded, _ := json.Marshal(obj) // it was decoded from JSON
	return int64(len(encoded))
}

func trimObject(obj apiObject) {
	obj.SetManagedFields(nil)
	if annotations := obj.GetAnnotations(); annotations[kube.PayloadAnnotation] != "" {
		delete(annotations, kube.PayloadAnnotation)
		obj.SetAnnotations(annotations)
	}
	switch typed := obj.(type) {
	case *corev1.ConfigMap:
		delete(typed.Data, kube.PayloadKey)
	case *corev1.Secret:
		delete(typed.Data, kube.PayloadKey)
	}
}

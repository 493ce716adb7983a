package actor

import (
	"encoding/json"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

// weight is the encoded size of an object, or of several.
type weight struct{ objects, untrimmed, trimmed int64 }

func (w *weight) add(other weight, times int64) {
	w.objects += times * other.objects
	w.untrimmed += times * other.untrimmed
	w.trimmed += times * other.trimmed
}

func weigh(obj apiObject) weight {
	w := weight{objects: 1, untrimmed: encodedSize(obj)}
	trimObject(obj)
	w.trimmed = encodedSize(obj)
	return w
}

// cacheSizes adds up what the caches of a group's informers would hold.
type cacheSizes struct {
	figures Figures
	trim    bool

	mu    sync.Mutex
	total weight
}

func (s *cacheSizes) report() {
	cached := s.total.untrimmed
	if s.trim {
		cached = s.total.trimmed
	}
	s.figures.Peak("cachedObjects", s.total.objects)
	s.figures.Peak("cacheBytes", cached)
	s.figures.Peak("untrimmedBytes", s.total.untrimmed)
	s.figures.Peak("trimmedBytes", s.total.trimmed)
}

// cacheSize is the size of one selection's cache, which one informer keeps for all that have that selection.
// The lock of all guards sum and copies.
type cacheSize struct {
	all    *cacheSizes
	held   map[types.UID]weight
	sum    weight
	copies int64
}

// addCopy counts one more informer that has synced.
func (c *cacheSize) addCopy() {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	c.copies++
	c.all.total.add(c.sum, 1)
	c.all.report()
}

func (c *cacheSize) objects() int64 {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	return c.sum.objects
}

func (c *cacheSize) swap(old, next weight) {
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	next.add(old, -1)
	c.sum.add(next, 1)
	c.all.total.add(next, c.copies)
	c.all.report()
}

func (c *cacheSize) put(obj apiObject) {
	w := weigh(obj)
	c.swap(c.held[obj.GetUID()], w)
	c.held[obj.GetUID()] = w
}

func (c *cacheSize) remove(obj apiObject) {
	c.swap(c.held[obj.GetUID()], weight{})
	delete(c.held, obj.GetUID())
}

func (c *cacheSize) replace(all []apiObject) {
	var old, next weight
	for _, w := range c.held {
		old.add(w, 1)
	}
	c.held = make(map[types.UID]weight, len(all))
	for _, obj := range all {
		c.held[obj.GetUID()] = weigh(obj)
		next.add(c.held[obj.GetUID()], 1)
	}
	c.swap(old, next)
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

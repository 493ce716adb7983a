package load

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// object identifies one object of a set: the nth of the standing ones, or the nth made for the pool.
type object struct {
	n      int
	pooled bool
}

// objectSet is one session's instance of a set.
type objectSet struct {
	*setPlan
	runID  string
	prefix string
	// namespaces is where the objects are; one empty name for a cluster-scoped resource.
	namespaces []string
	// wide is the namespace of a cluster-wide request: none, unless the set keeps to one.
	wide string
	// found holds an existing set's objects.
	found []foundObject
	// version is where watches start.
	version string

	// stored is each standing object as the server last gave it, kept only for
	// updates, which must repeat what the server defaulted. In an exclusive set an
	// entry belongs to whoever took its number from free; otherwise it is fixed.
	stored []manifest
	free   chan int
	// writers is this process among those that change standing objects.
	writers part

	pool   *pool   // nil without creates and deletes
	ledger *ledger // nil without watches

	mu sync.Mutex
	// sample is one object as the server stored it, for evaluating selectors.
	sample []byte
	// newest is the highest resourceVersion that set-up wrote.
	newest uint64
}

type foundObject struct{ namespace, name string }

func (s *objectSet) name(o object) string {
	switch {
	case s.Existing:
		return s.found[o.n].name
	case o.pooled:
		return s.prefix + "p" + strconv.Itoa(o.n)
	}
	return s.prefix + strconv.Itoa(o.n)
}

// parseName is the inverse of name, for a generated set.
func (s *objectSet) parseName(name string) (object, bool) {
	number, ours := strings.CutPrefix(name, s.prefix)
	number, pooled := strings.CutPrefix(number, "p")
	n, err := strconv.Atoi(number)
	return object{n, pooled}, ours && err == nil && n >= 0 && (pooled || n < s.Count)
}

func (s *objectSet) namespace(o object) string {
	if s.Existing {
		return s.found[o.n].namespace
	}
	return s.namespaces[o.n%len(s.namespaces)]
}

func (s *objectSet) collection(o object) string { return s.resource.collection(s.namespace(o)) }

func (s *objectSet) path(o object) string { return s.collection(o) + "/" + s.name(o) }

// pick returns a standing object.
func (s *objectSet) pick(random uint64) object {
	count := s.Count
	if s.Existing {
		count = len(s.found)
	}
	return object{n: int(random % uint64(count))}
}

func (s *objectSet) manifest(o object) manifest {
	m, _ := s.blueprint.make(s.name(o), s.namespace(o), s.runID, s.index, o.n) // newBlueprint has tried it
	return m
}

// selectors returns the query that selects the set, narrowed by the user's selectors.
func (s *objectSet) selectors(labels, fields string) url.Values {
	query := url.Values{}
	if !s.Existing {
		labels = strings.TrimSuffix(runIDLabel+"="+s.runID+","+setLabel+"="+strconv.Itoa(s.index)+","+labels, ",")
	}
	if labels != "" {
		query.Set("labelSelector", labels)
	}
	if fields != "" {
		query.Set("fieldSelector", fields)
	}
	return query
}

// take waits for a standing object with no write in flight.
func (s *objectSet) take(ctx context.Context, waited *time.Duration) (object, bool) {
	select {
	case n := <-s.free:
		return object{n: n}, true
	default:
	}
	began := time.Now()
	defer func() { *waited += time.Since(began) }()
	select {
	case n := <-s.free:
		return object{n: n}, true
	case <-ctx.Done():
		return object{}, false
	}
}

// learn takes what set-up needs from an object as the server stored it.
func (s *objectSet) learn(o object, stored []byte) error {
	version, _ := strconv.ParseUint(readObjectMeta(stored).version, 10, 64)
	s.mu.Lock()
	s.sample, s.newest = stored, max(s.newest, version)
	s.mu.Unlock()
	if s.stored != nil && !o.pooled {
		return s.remember(o, stored)
	}
	return nil
}

// remember keeps what the server returned for a standing object that the caller holds.
func (s *objectSet) remember(o object, body []byte) error {
	m, err := parseManifest(body)
	if err != nil {
		return err
	}
	if !s.exclusive() {
		m.meta.ResourceVersion = ""
	}
	s.stored[o.n] = m
	return nil
}

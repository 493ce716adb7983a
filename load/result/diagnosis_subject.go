package result

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/figure"
)

// A sound controller also makes a few needless calls, since its cache lags. So a fault needs leastCalls, and a share of its work.
const (
	leastCalls    = 10
	leastRewrites = 3
	// largeCache is the size from which a cache of all ConfigMaps is worth a word. One of all Secrets always is.
	largeCache = 1 << 20
)

// subjectFaults has the findings of a subject's footprint.
func (d diagnosis) subjectFaults() []suspect {
	if d.run.Subject == nil {
		return nil
	}
	f := footprint{Subject: d.run.Subject}
	for _, c := range f.Calls {
		if (c.Phase == PhaseLoad || c.Phase == PhaseIdle) && c.IsWork() {
			f.work = append(f.work, c)
		}
	}
	loop, looping := f.hotLoop()
	// A loop also brings conflicts and needless writes, which go with it.
	f.work = slices.DeleteFunc(f.work, func(c SubjectCall) bool { return loop.Code != "" && c.Changes() && c.Resource == looping })
	return []suspect{{Finding: loop}, {Finding: f.uncachedReads()}, {Finding: f.conflictLoop()}, {Finding: f.unchangedWrites()}, {Finding: f.unscopedWatch()}}
}

type footprint struct {
	*Subject
	// work is that of the load, and of the idle time.
	work []SubjectCall
}

func (f footprint) where(test func(SubjectCall) bool) []SubjectCall {
	return slices.DeleteFunc(slices.Clone(f.work), func(c SubjectCall) bool { return !test(c) })
}

// most adds up the calls of the verb and resource that have most of something.
func most(calls []SubjectCall, of func(SubjectCall) int64) (top SubjectCall) {
	for _, same := range ByRequest(calls) {
		if sum := AddCalls(same); of(sum) > of(top) {
			top = sum
		}
	}
	return top
}

func countOf(c SubjectCall) int64 { return c.Count }

// forEach reads like ", or 2.5 for each object".
func (f footprint) forEach(calls int64) string {
	if f.Objects == 0 {
		return ""
	}
	return ", or " + figure.Number.Format(float64(calls)/float64(f.Objects)) + " for each object"
}

func isEvent(c SubjectCall) bool { return c.Resource == "events" }

func (f footprint) hotLoop() (_ Finding, resource string) {
	top := most(f.where(func(c SubjectCall) bool { return c.Phase == PhaseIdle && !isEvent(c) }), func(c SubjectCall) int64 { return c.Rewrites })
	if top.Rewrites < leastRewrites || float64(top.Rewrites) < f.IdleSeconds {
		return Finding{}, ""
	}
	return Finding{
		"hot-loop", fmt.Sprintf("The subject never comes to rest: with the load over, it went on changing the same objects, with %s %s at %s.",
			top.Verb, top.Resource, figure.Rate(float64(top.Rewrites)/f.IdleSeconds)),
		"Keep times and counters out of what it writes, and write only what differs, as meta.SetStatusCondition reports. " +
			"predicate.GenerationChangedPredicate keeps its own status from waking it.",
	}, top.Resource
}

func (f footprint) uncachedReads() Finding {
	top := most(f.where(func(c SubjectCall) bool { return c.Verb == "list" && !c.LaterPage }), countOf)
	if top.Count < leastCalls || 2*top.Count < f.Objects {
		// To get what is not cached is the cure for a large cache, and to get an object again after a conflict is usual.
		top = most(f.where(func(c SubjectCall) bool { return c.Verb == "get" && f.watches(c.Resource) }), countOf)
		conflicts := AddCalls(f.where(func(c SubjectCall) bool { return isConflict(c) && parent(c.Resource) == top.Resource }))
		if top.Count-conflicts.Count < max(leastCalls, f.Objects) {
			return Finding{}
		}
	}
	return Finding{
		"uncached-reads", fmt.Sprintf("The subject reads past its cache: it sent %s %s %s%s, which returned %s.",
			top.Verb, top.Resource, figure.Counted(top.Count, "time"), f.forEach(top.Count), figure.Size(top.Bytes)),
		"Read through the manager's client, with a field index, in place of its APIReader or a clientset. " +
			"Unstructured objects are cached only with client.CacheOptions.Unstructured.",
	}
}

func (f footprint) watches(resource string) bool {
	return slices.ContainsFunc(f.Watches, func(w SubjectWatch) bool { return w.Resource == resource && !w.MetadataOnly })
}

func parent(resource string) string {
	name, _, _ := strings.Cut(resource, "/")
	return name
}

func isConflict(c SubjectCall) bool { return c.Changes() && c.Code == http.StatusConflict }

func (f footprint) conflictLoop() Finding {
	top := most(f.where(isConflict), countOf)
	all := AddCalls(f.where(func(c SubjectCall) bool { return c.Verb == top.Verb && c.Resource == top.Resource }))
	if top.Count < max(leastCalls, 2*f.Objects) || 2*top.Count < all.Count {
		return Finding{}
	}
	return Finding{
		"conflict-loop", fmt.Sprintf("The subject writes from stale copies: of its %s %s, %s of %s met a conflict%s.",
			top.Verb, top.Resource, figure.Count(top.Count), figure.Count(all.Count), f.forEach(top.Count)),
		"Write each object once in a reconcile, with Patch and client.MergeFrom or with server-side apply, in place of Update.",
	}
}

func (f footprint) unchangedWrites() Finding {
	writes := f.where(func(c SubjectCall) bool { return (c.Changes() || c.Verb == "create") && c.Code/100 == 2 && !isEvent(c) })
	all := AddCalls(writes)
	if all.Unchanged < leastCalls || 3*all.Unchanged < all.Count {
		return Finding{}
	}
	top := most(writes, func(c SubjectCall) int64 { return c.Unchanged })
	return Finding{
		"unchanged-writes", fmt.Sprintf("Of the subject's %s, %s changed nothing%s; the commonest was %s %s.",
			figure.Counted(all.Count, "write"), figure.Count(all.Unchanged), f.forEach(all.Unchanged), top.Verb, top.Resource),
		"Compare with the cached object before writing, as controllerutil.CreateOrUpdate does, and allow for the server's defaults.",
	}
}

func (f footprint) unscopedWatch() Finding {
	whole := func(r SubjectRequest, resource string) bool {
		return r.Resource == resource && r.AllNamespaces && r.Selects == "" && !r.MetadataOnly
	}
	for _, kind := range []struct {
		resource, name string
		leastBytes     int64
	}{{"secrets", "Secret", 0}, {"configmaps", "ConfigMap", largeCache}} {
		i := slices.IndexFunc(f.Watches, func(w SubjectWatch) bool { return whole(w.SubjectRequest, kind.resource) })
		if i < 0 {
			continue
		}
		listed := most(slices.DeleteFunc(slices.Clone(f.Calls), func(c SubjectCall) bool {
			return c.Verb != "list" || c.Phase != PhaseStartUp || !whole(c.SubjectRequest, kind.resource)
		}), countOf)
		if bytes := f.Watches[i].Bytes + listed.Bytes; bytes >= kind.leastBytes {
			return Finding{
				"unscoped-watch", fmt.Sprintf("The subject watches every %s in the cluster, so its memory grows with other people's; here that brought %s.",
					kind.name, figure.Size(bytes)),
				"Narrow the cache with a label or a namespace in cache.Options.ByObject, or watch with builder.OnlyMetadata.",
			}
		}
	}
	return Finding{}
}

// Pace says how fast the subject worked, in a sentence that follows another. It is empty if that is not known.
func (s *Subject) Pace() string {
	switch {
	case s == nil || s.LoadSeconds <= 0:
		return ""
	case s.FlatCallsPerSecond != nil:
		return fmt.Sprintf(" The subject's busiest client made a flat %s calls a second, as under a limit on its QPS, or with every worker busy.",
			figure.Number.Format(*s.FlatCallsPerSecond))
	}
	return fmt.Sprintf(" The subject made %s calls a second.", figure.Number.Format(float64(s.Work(PhaseLoad))/s.LoadSeconds))
}

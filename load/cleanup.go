package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// cleanupPatience is how long clean-up goes on without deleting anything.
	cleanupPatience = 15 * time.Second
	// censusPatience bounds the last look, which names what is left.
	censusPatience = 5 * time.Second
	// cleanupPasses allows for writes that timed out and landed late.
	cleanupPasses = 4
)

// place is a resource in one namespace, or in all of them.
type place struct {
	resource  resource
	namespace string
}

// labelled is an object that carries a run's ID.
type labelled struct {
	place
	name, uid string
	deleting  bool
}

func (o labelled) String() string {
	if o.namespace == "" {
		return o.resource.String() + "/" + o.name
	}
	return o.resource.String() + "/" + o.name + " in " + o.namespace
}

// Cleanup deletes the session's objects, then the namespaces that it made. It
// does not wait for those to vanish, and never removes a finalizer. The error
// names what is left. Of a shared run, only the host or shard 0 deletes anything.
func (s *Session) Cleanup(ctx context.Context) error {
	defer s.admin.conn.close()
	if s.part.guest {
		return nil
	}
	sleep(ctx, time.Until(s.othersEnd))
	places := s.heartbeat.stop()
	for _, set := range s.sets {
		if set.Existing {
			continue
		}
		// One list for each namespace spares the server a scan of everyone's objects.
		for _, namespace := range set.namespaces {
			places = append(places, place{set.resource, namespace})
		}
	}
	var namespaces []labelled
	for _, name := range s.namespaces {
		namespaces = append(namespaces, labelled{place: place{resource: namespaceResource}, name: name})
	}
	return (&sweep{admin: s.admin, runID: s.id, places: places, namespaces: namespaces}).run(ctx)
}

// Abandon takes the place of Cleanup for a target that is about to be thrown away. It deletes nothing.
func (s *Session) Abandon() {
	s.heartbeat.stop()
	s.admin.conn.close()
}

// sweep removes what one run made.
type sweep struct {
	admin      *admin
	runID      string
	places     []place
	namespaces []labelled

	mu      sync.Mutex
	stalled *time.Timer
	trouble error // the first, as a reason for what is left
}

func (s *sweep) run(outer context.Context) error {
	ctx, cancel := context.WithCancelCause(outer)
	defer cancel(nil)
	s.stalled = time.AfterFunc(cleanupPatience, func() {
		cancel(fmt.Errorf("the server deleted nothing for %s", cleanupPatience))
	})
	defer s.stalled.Stop()

	var left []labelled
	var blind error
	for pass := 0; ; pass++ {
		left, blind = s.look(ctx)
		if pass > 0 && len(left) == 0 && len(s.namespaces) == 0 || pass == cleanupPasses || ctx.Err() != nil {
			break
		}
		standing := slices.DeleteFunc(slices.Clone(left), func(o labelled) bool { return o.deleting })
		if len(standing) == 0 && len(left) > 0 {
			sleep(ctx, backoff(pass)) // finalizers are at work
		}
		s.delete(ctx, standing)
		s.namespaces = s.delete(ctx, s.namespaces)
	}
	if ctx.Err() != nil {
		s.trouble = context.Cause(ctx)
		census, done := context.WithTimeout(context.WithoutCancel(outer), censusPatience)
		defer done()
		left, blind = s.look(census)
	}
	return s.report(append(left, s.namespaces...), blind)
}

func (s *sweep) progressed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalled.Reset(cleanupPatience)
}

// look lists the run's objects. With an error, there may be more.
func (s *sweep) look(ctx context.Context) ([]labelled, error) {
	var found []labelled
	var blind error
	seen := map[string]bool{}
	err := inParallel(ctx, len(s.places), func(i int) error {
		err := listLabelled(ctx, s.admin, s.places[i], s.runID, func(o labelled, _ string, _ time.Duration) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if !seen[o.uid] {
				seen[o.uid] = true
				found = append(found, o)
			}
		})
		if err == nil {
			s.progressed()
			return nil
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		blind = cmp.Or(blind, fmt.Errorf("listing %s: %w", s.places[i].resource, err))
		return nil
	})
	return found, cmp.Or(blind, err)
}

// listLabelled visits the objects of one run, or of any run, with how long ago each last changed.
func listLabelled(ctx context.Context, a *admin, at place, runID string, visit func(o labelled, runID string, idle time.Duration)) error {
	selector := runIDLabel
	if runID != "" {
		selector += "=" + runID
	}
	err := a.list(ctx, at.resource.collection(at.namespace), url.Values{"labelSelector": {selector}}, func(page metadataPage) bool {
		for _, item := range page.Items {
			// An extension server may ignore selectors, so the label is checked here too.
			owner := item.Labels[runIDLabel]
			gone := item.DeletionTimestamp != nil && at.resource.String() == namespaceResource.String()
			if owner == "" || runID != "" && owner != runID || gone {
				continue
			}
			changed := item.CreationTimestamp.Time
			for _, entry := range item.ManagedFields {
				if entry.Time != nil && entry.Time.After(changed) && strings.Contains(entry.Manager, fieldManager) {
					changed = entry.Time.Time
				}
			}
			visit(labelled{place{at.resource, item.Namespace}, item.Name, string(item.UID), item.DeletionTimestamp != nil},
				owner, page.now.Sub(changed))
		}
		return true
	})
	if failedWith(err, CauseNotFound) {
		return nil // the resource itself is gone
	}
	return err
}

// delete returns the objects that it could not delete.
func (s *sweep) delete(ctx context.Context, objects []labelled) []labelled {
	deleted := make([]bool, len(objects))
	_ = inParallel(ctx, len(objects), func(i int) error { // deleted tells the whole story
		o := objects[i]
		err := s.admin.delete(ctx, o.resource.collection(o.namespace)+"/"+o.name, o.uid)
		if deleted[i] = err == nil; deleted[i] {
			s.progressed()
			return nil
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.trouble = cmp.Or(s.trouble, err)
		return nil
	})
	var kept []labelled
	for i, o := range objects {
		if !deleted[i] {
			kept = append(kept, o)
		}
	}
	return kept
}

func (s *sweep) report(left []labelled, blind error) error {
	if len(left) == 0 && blind == nil {
		return nil
	}
	reason := cmp.Or(s.trouble, blind, errors.New("finalizers or grace periods still hold them"))
	lines := []string{fmt.Sprintf("run %s left objects behind: %v", s.runID, reason)}
	byResource := map[string][]labelled{}
	for _, o := range left {
		byResource[o.resource.String()] = append(byResource[o.resource.String()], o)
	}
	for _, name := range slices.Sorted(maps.Keys(byResource)) {
		objects := byResource[name]
		lines = append(lines, fmt.Sprintf("%d %s, such as %s", len(objects), name, objects[0]))
	}
	if blind != nil {
		kinds := map[string]bool{}
		for _, at := range s.places {
			kinds[at.resource.String()] = true
		}
		lines = append(lines, fmt.Sprintf("perhaps %s with the label %s=%s, which could not be listed",
			strings.Join(slices.Sorted(maps.Keys(kinds)), ", "), runIDLabel, s.runID))
	}
	return errors.New(strings.Join(lines, "\n  "))
}

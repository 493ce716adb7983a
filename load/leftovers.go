package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
)

// liveWindow is how recently a run must have shown life to count as still running.
const liveWindow = time.Minute

// Search says where to look for what runs left behind.
type Search struct {
	// RunID narrows the search to one run.
	RunID string
	// Namespace narrows it to one namespace, and to the cluster-scoped objects of the runs found there.
	Namespace string
	// Fallback is searched for the resources that the user may not list across namespaces.
	Fallback string
	// Version goes in the User-Agent.
	Version string
}

// Leftover is what one run has on a server.
type Leftover struct {
	RunID string
	// Idle is the time since the run last made or changed anything, on the server's clock.
	Idle time.Duration
	// Objects counts them by resource.
	Objects map[string]int

	config     *rest.Config
	version    string
	places     map[string]place
	namespaces []labelled
	namespaced bool // whether any of its objects is in a namespace
}

// Live reports whether the run showed life in the last minute.
func (l *Leftover) Live() bool { return l.Idle < liveWindow }

// Remove deletes the run's objects, then its namespaces. The error names what is left.
func (l *Leftover) Remove(ctx context.Context) error {
	a, err := newAdmin(l.config, l.version)
	if err != nil {
		return err
	}
	defer a.conn.close()
	return (&sweep{admin: a, runID: l.RunID, places: slices.Collect(maps.Values(l.places)), namespaces: l.namespaces}).run(ctx)
}

// FindLeftovers lists, by run, every object that carries a run's ID. It changes
// nothing. unsearched names the resources that could not be listed.
func FindLeftovers(ctx context.Context, config *rest.Config, search Search) (found []*Leftover, unsearched []string, err error) {
	if problems := validation.IsValidLabelValue(search.RunID); len(problems) > 0 {
		return nil, nil, fmt.Errorf("%q is not a run ID: %s", search.RunID, problems[0])
	}
	a, err := newAdmin(config, search.Version)
	if err != nil {
		return nil, nil, err
	}
	defer a.conn.close()
	if _, err := contact(ctx, a); err != nil {
		return nil, nil, err
	}
	known, silent, err := discover(ctx, a)
	if err != nil {
		return nil, nil, err
	}
	c := &census{config: config, search: search, runs: map[string]*Leftover{}, seen: map[string]bool{}, unsearched: silent}
	resources := deletable(known)
	if err := inParallel(ctx, len(resources), func(i int) error { c.look(ctx, a, resources[i]); return nil }); err != nil {
		return nil, nil, err
	}
	if c.trouble != nil {
		return nil, nil, c.trouble
	}
	if search.Namespace != "" && search.RunID == "" {
		// Any other run shows its life elsewhere, and would be taken for dead.
		maps.DeleteFunc(c.runs, func(_ string, run *Leftover) bool { return !run.namespaced })
	}
	if len(c.unsearched)-len(silent) == len(resources) {
		return nil, nil, errors.New("you may not list anything here; pass -n with a namespace that you own")
	}
	slices.Sort(c.unsearched)
	return slices.SortedFunc(maps.Values(c.runs), func(a, b *Leftover) int {
		return cmp.Or(cmp.Compare(b.Idle, a.Idle), strings.Compare(a.RunID, b.RunID))
	}), c.unsearched, nil
}

// deletable returns one version of each resource that a run could have made.
func deletable(known catalog) []resource {
	var out []resource
	taken := map[string]bool{"events.events.k8s.io": true} // the same objects as events
	for _, r := range known {
		if !taken[r.String()] && r.supports("list", "delete") {
			taken[r.String()] = true
			out = append(out, r)
		}
	}
	return out
}

// census sorts labelled objects by run.
type census struct {
	config *rest.Config
	search Search

	mu         sync.Mutex
	runs       map[string]*Leftover
	seen       map[string]bool
	unsearched []string
	trouble    error // the first failure that trying again might mend
}

func (c *census) look(ctx context.Context, a *admin, r resource) {
	err := listLabelled(ctx, a, place{r, c.search.Namespace}, c.search.RunID, c.add)
	if failedWith(err, CauseForbidden) && r.Namespaced && c.search.Namespace == "" && c.search.Fallback != "" {
		err = listLabelled(ctx, a, place{r, c.search.Fallback}, c.search.RunID, c.add)
	}
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unsearched = append(c.unsearched, r.String())
		if r.builtIn() && !failedWith(err, CauseForbidden, CauseBadRequest) {
			c.trouble = cmp.Or(c.trouble, fmt.Errorf("listing %s: %w", r, err))
		}
	}
}

func (c *census) add(o labelled, runID string, idle time.Duration) {
	isNamespace := o.resource.String() == namespaceResource.String()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen[o.uid] || isNamespace && c.search.Namespace != "" && o.name != c.search.Namespace {
		return
	}
	c.seen[o.uid] = true
	run := c.runs[runID]
	if run == nil {
		run = &Leftover{
			RunID: runID, Idle: idle, Objects: map[string]int{},
			config: c.config, version: c.search.Version, places: map[string]place{},
		}
		c.runs[runID] = run
	}
	run.Idle = max(min(run.Idle, idle), 0)
	run.Objects[o.resource.String()]++
	run.namespaced = run.namespaced || o.namespace != ""
	if isNamespace {
		run.namespaces = append(run.namespaces, o)
	} else {
		run.places[o.resource.collection(o.namespace)] = o.place
	}
}

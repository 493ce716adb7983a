package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// storageTimeout is how long an extension's resource has to give a first answer.
const storageTimeout = 8 * time.Second

// Inventory is what runs have on a server.
type Inventory struct {
	Objects []Object
	// Unsearched names what could not be listed, with what is broken first.
	Unsearched []string

	// namespace is the one that was searched, if not all. leasesIn is the same for Leases, and nil if they could not be listed.
	namespace string
	leasesIn  *string
}

// Inventory lists, in every resource, the objects of one run or of any. A namespace narrows the search; without
// one, fallback is searched for what may not be listed across namespaces.
func (c *Client) Inventory(ctx context.Context, runID, namespace, fallback string) (*Inventory, error) {
	known, silent, err := c.Discover(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var broken, refused []string
	var listErr error // the first that trying again might mend
	in, resources := &Inventory{namespace: namespace}, known.deletable()
	err = InParallel(ctx, len(resources), func(i int) error {
		r, where := resources[i], namespace
		var found []Object
		err := c.awaitStorage(ctx, r.In(where))
		if err == nil {
			found, err = c.Find(ctx, r.In(where), runID)
		}
		if apierrors.IsForbidden(err) && r.Namespaced && where == "" && fallback != "" {
			where = fallback
			found, err = c.Find(ctx, r.In(where), runID)
		}
		mu.Lock()
		defer mu.Unlock()
		switch in.Objects = append(in.Objects, found...); {
		case err == nil && r.Is(Leases):
			in.leasesIn = &where
		case err == nil:
		case r.BuiltIn() && (IsTransient(err) || apierrors.IsUnauthorized(err)):
			listErr = cmp.Or(listErr, fmt.Errorf("listing %s: %w", r, err))
		case IsTransient(err):
			broken = append(broken, fmt.Sprintf("%s (%v)", r, err))
		default:
			refused = append(refused, r.String())
		}
		return nil
	})
	if err = cmp.Or(err, listErr); err != nil {
		return nil, err
	}
	if len(broken)+len(refused) == len(resources) {
		return nil, errors.New("you may not list anything here; pass -n with a namespace that you own")
	}
	in.Objects = distinct(slices.DeleteFunc(in.Objects, func(o Object) bool { return o.Resource.Is(Namespaces) && namespace != "" && o.Name != namespace }))
	in.Unsearched = slices.Concat(slices.Sorted(slices.Values(broken)), silent, slices.Sorted(slices.Values(refused)))
	return in, nil
}

// awaitStorage keeps one broken extension from holding up the search. With a dead
// conversion webhook, a server says "try again" for ever, which a list would do.
func (c *Client) awaitStorage(ctx context.Context, at Place) error {
	if at.Resource.BuiltIn() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storageTimeout)
	defer cancel()
	_, err := c.ListPage(ctx, at, metav1.ListOptions{ResourceVersion: "0", LabelSelector: RunIDLabel, FieldSelector: "metadata.name=" + Name("none", "none")})
	if err != nil && IsTransient(err) {
		return err
	}
	return nil
}

// deletable returns one version of each resource that a run could have made.
func (c Catalog) deletable() (out []Resource) {
	taken := map[string]bool{"events.events.k8s.io": true} // the same objects as events
	for _, r := range c {
		if !taken[r.String()] && r.Supports("list", "delete") {
			taken[r.String()] = true
			out = append(out, r)
		}
	}
	return out
}

// ShowsState reports whether the search that found one run's objects would also have found the markers by which it shows that
// it is alive or kept. Those are in its first namespace, and are Leases unless it may not make any.
func (in *Inventory) ShowsState(found []Object) bool {
	id := found[0].RunID
	if strings.HasPrefix(in.namespace, Name(id, "")) && in.namespace != Name(id, "0") {
		return false
	}
	return slices.ContainsFunc(found, func(o Object) bool {
		return in.leasesIn != nil && (*in.leasesIn == "" || *in.leasesIn == o.Namespace) || strings.HasPrefix(o.Name, Name(id, AlivePrefix))
	})
}

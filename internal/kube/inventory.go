package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Inventory lists, in every resource, the objects of one run or of any. A namespace narrows the search; without
// one, fallback is searched for what may not be listed across namespaces. unsearched names what could not be listed.
func (c *Client) Inventory(ctx context.Context, runID, namespace, fallback string) (all []Object, unsearched []string, err error) {
	known, silent, err := c.Discover(ctx)
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	var listErr error // the first that trying again might mend
	resources := known.deletable()
	err = InParallel(ctx, len(resources), func(i int) error {
		r := resources[i]
		found, err := c.Find(ctx, r.In(namespace), runID)
		if apierrors.IsForbidden(err) && r.Namespaced && namespace == "" && fallback != "" {
			found, err = c.Find(ctx, r.In(fallback), runID)
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, found...)
		if err != nil {
			unsearched = append(unsearched, r.String())
			if r.BuiltIn() && (IsTransient(err) || apierrors.IsUnauthorized(err)) {
				listErr = cmp.Or(listErr, fmt.Errorf("listing %s: %w", r, err))
			}
		}
		return nil
	})
	if err = cmp.Or(err, listErr); err != nil {
		return nil, nil, err
	}
	if len(unsearched) == len(resources) {
		return nil, nil, errors.New("you may not list anything here; pass -n with a namespace that you own")
	}
	all = slices.DeleteFunc(all, func(o Object) bool { return o.Resource.Is(Namespaces) && namespace != "" && o.Name != namespace })
	return distinct(all), slices.Sorted(slices.Values(append(unsearched, silent...))), nil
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

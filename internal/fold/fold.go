// Package fold groups and adds up the items of slices and maps.
package fold

import (
	"maps"
	"slices"
)

// By splits items by key, in the order in which the keys first appear.
func By[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// Map returns f of each item, and never nil.
func Map[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// AddCounts adds each of from's counts to into's.
func AddCounts[K comparable](into, from map[K]int64) {
	for key, n := range from {
		into[key] += n
	}
}

// Shared returns the entries that all of the maps have. There must be a map.
func Shared[K, V comparable](all []map[K]V) map[K]V {
	shared := maps.Clone(all[0])
	maps.DeleteFunc(shared, func(key K, value V) bool {
		return slices.ContainsFunc(all, func(other map[K]V) bool { return other[key] != value })
	})
	return shared
}

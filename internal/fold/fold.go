// Package fold groups and adds up the items of slices and maps.
package fold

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

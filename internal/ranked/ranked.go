// Package ranked is a heap whose items know their place in it, so that any of them can be removed or moved.
package ranked

import (
	"container/heap"
	"slices"
)

// Item is what a Heap holds. Place points to the item's own note of its index, which is -1 once it has left.
type Item[T any] interface {
	Before(other T) bool
	Place() *int
}

// Heap has its first item at index 0. Only its methods may change it.
type Heap[T Item[T]] []T

// Add puts an item in.
func (h *Heap[T]) Add(item T) { heap.Push((*sorter[T])(h), item) }

// Remove takes out an item that is in the heap, and returns it.
func (h *Heap[T]) Remove(item T) T { return heap.Remove((*sorter[T])(h), *item.Place()).(T) }

// Fix moves an item whose rank has changed.
func (h *Heap[T]) Fix(item T) { heap.Fix((*sorter[T])(h), *item.Place()) }

// sorter implements heap.Interface.
type sorter[T Item[T]] Heap[T]

func (s *sorter[T]) Len() int           { return len(*s) }
func (s *sorter[T]) Less(i, j int) bool { return (*s)[i].Before((*s)[j]) }

func (s *sorter[T]) Swap(i, j int) {
	items := *s
	items[i], items[j] = items[j], items[i]
	*items[i].Place(), *items[j].Place() = i, j
}

func (s *sorter[T]) Push(item any) {
	*item.(T).Place() = len(*s)
	*s = append(*s, item.(T))
}

func (s *sorter[T]) Pop() any {
	n := len(*s) - 1
	last := (*s)[n]
	*s, *last.Place() = slices.Delete(*s, n, n+1), -1
	return last
}

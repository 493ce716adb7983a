// Package recent holds a map of bounded size, for what a run must recall about its latest writes.
package recent

// Capacity is how many keys a Map recalls. A server drops a watcher long before it is that far behind.
const Capacity = 1 << 16

// Map forgets its oldest keys beyond Capacity. The zero value is empty. It is not safe for concurrent use.
type Map[K comparable, V any] struct {
	values map[K]V
	order  []K // a ring, once full
	oldest int
}

// Get returns the zero value for a key that is unknown or forgotten.
func (m *Map[K, V]) Get(key K) V { return m.values[key] }

// Put sets a key's value.
func (m *Map[K, V]) Put(key K, value V) {
	if m.values == nil {
		m.values = map[K]V{}
	}
	if _, known := m.values[key]; !known {
		if len(m.order) < Capacity {
			m.order = append(m.order, key)
		} else {
			delete(m.values, m.order[m.oldest])
			m.order[m.oldest] = key
			m.oldest = (m.oldest + 1) % Capacity
		}
	}
	m.values[key] = value
}

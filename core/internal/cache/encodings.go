package cache

import "sync"

// Encodings remembers the bytes of something that never changes, in each format that was asked for.
type Encodings struct {
	mu    sync.Mutex
	known []encoding
}

// Format names an encoding. Type is for that of an event, which is not the same to every watcher.
type Format struct {
	Name string
	Type Type
}

type encoding struct {
	format Format
	data   []byte
}

// Encoded returns the bytes in the named format, calling encode only for the
// first reader that asks. Nobody may change them.
func (e *Encodings) Encoded(format Format, encode func() ([]byte, error)) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, known := range e.known {
		if known.format == format {
			return known.data, nil
		}
	}
	data, err := encode()
	if err == nil {
		e.known = append(e.known, encoding{format, data})
	}
	return data, err
}

package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// What marks the objects of a run.
const (
	runIDLabel        = "cpload/run-id"
	setLabel          = "cpload/set"
	bucketLabel       = "cpload/bucket"
	stampAnnotation   = "cpload/stamp"
	payloadAnnotation = "cpload/payload"
)

// manifest is an object of any kind, with only its metadata decoded. Copies
// share their maps, so the methods that change one replace the map.
type manifest struct {
	meta   metav1.ObjectMeta
	fields map[string]json.RawMessage // the top level, except metadata and status
}

func parseManifest(data []byte) (manifest, error) {
	var m manifest
	if err := json.Unmarshal(data, &m.fields); err != nil {
		return m, err
	}
	if meta, ok := m.fields["metadata"]; ok {
		if err := json.Unmarshal(meta, &m.meta); err != nil {
			return m, fmt.Errorf("metadata: %w", err)
		}
	}
	m.meta.ManagedFields = nil
	delete(m.fields, "metadata")
	delete(m.fields, "status")
	return m, nil
}

func (m manifest) withField(name string, value json.RawMessage) manifest {
	m.fields = withEntry(m.fields, name, value)
	return m
}

func (m manifest) withAnnotation(key, value string) manifest {
	m.meta.Annotations = withEntry(m.meta.Annotations, key, value)
	return m
}

func withEntry[V any](from map[string]V, key string, value V) map[string]V {
	out := make(map[string]V, len(from)+1)
	maps.Copy(out, from)
	out[key] = value
	return out
}

func (m manifest) json() []byte {
	meta, _ := json.Marshal(&m.meta) // it was decoded from JSON, or holds only strings
	out := append([]byte(`{"metadata":`), meta...)
	for name, value := range m.fields {
		out = append(append(append(append(out, ','), quote(name)...), ':'), value...)
	}
	return append(out, '}')
}

var protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// protobuf works for built-in kinds only.
func (m manifest) protobuf(r resource) ([]byte, error) {
	typed, err := m.typed(r)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = protobufCodec.Encode(typed, &out)
	return out.Bytes(), err
}

func (m manifest) typed(r resource) (runtime.Object, error) {
	typed, err := scheme.Scheme.New(r.gvk())
	if err != nil {
		return nil, err
	}
	return typed, json.Unmarshal(m.json(), typed)
}

func quote(s string) json.RawMessage {
	quoted, _ := json.Marshal(s) // a string always marshals
	return quoted
}

// setAt returns the JSON object with value at path, making the objects on the way.
func setAt(object json.RawMessage, value json.RawMessage, path ...string) (json.RawMessage, error) {
	if len(path) == 0 {
		return value, nil
	}
	var fields map[string]json.RawMessage
	if len(object) > 0 {
		if err := json.Unmarshal(object, &fields); err != nil {
			return nil, fmt.Errorf("%s must be in a mapping", path[0])
		}
	}
	inner, err := setAt(fields[path[0]], value, path[1:]...)
	if err != nil {
		return nil, err
	}
	return json.Marshal(withEntry(fields, path[0], inner))
}

package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func encoded(t testing.TB, object runtime.Object, protobuf bool) []byte {
	var out bytes.Buffer
	err := json.NewEncoder(&out).Encode(object)
	if protobuf {
		out.Reset()
		err = protobufCodec.Encode(object, &out)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestReadingAgreesWithUpstreamsEncoders(t *testing.T) {
	item := corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: "a", ResourceVersion: "42", Generation: 3, DeletionTimestamp: new(metav1.Now()),
			Annotations: map[string]string{"a": `"cpload/stamp":"m.9.9"`, stampAnnotation: "m.1.2", "z": "z"},
		},
		Data: map[string]string{"metadata": strings.Repeat("x", 2*listHead)},
	}
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: "43", Continue: "next"}, Items: []corev1.ConfigMap{item}}
	for _, protobuf := range []bool{false, true} {
		equal(t, "object", readObjectMeta(encoded(t, &item, protobuf)), objectMeta{"a", "42", "m.1.2", true})
		meta, err := readListMeta(bytes.NewReader(encoded(t, list, protobuf)), protobuf)
		equal(t, "list", meta, listMeta{"43", "next"})
		equal(t, "error", err, nil)
	}
}

func TestACustomResourcesListHasItsMetadataLast(t *testing.T) {
	meta, err := readListMeta(strings.NewReader(
		`{"apiVersion":"a/v1","items":[{"metadata":{"continue":"no"}},{}],"kind":"L","metadata":{"continue":"yes","resourceVersion":"7"}}`), false)
	equal(t, "list", meta, listMeta{"7", "yes"})
	equal(t, "error", err, nil)
}

func TestACutOffFrameIsNoEvent(t *testing.T) {
	for stream, protobuf := range map[string]bool{`{"type":"ADDED","object":{"metadata":{"resourceVersion":"1`: false, "\x00\x00\x00\x09abc": true} {
		frames := watchFrames(strings.NewReader(stream), protobuf)
		if frames.Scan() || !errors.Is(frames.Err(), io.ErrUnexpectedEOF) {
			t.Errorf("%q gave %q, %v", stream, frames.Bytes(), frames.Err())
		}
	}
}

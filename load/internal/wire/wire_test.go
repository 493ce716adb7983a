package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	codec "k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/cpload/kubectl-cpload/internal/check"
)

func encoded(t testing.TB, object runtime.Object, protobuf bool) []byte {
	var out bytes.Buffer
	err := json.NewEncoder(&out).Encode(object)
	if protobuf {
		out.Reset()
		err = codec.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(object, &out)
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
			Annotations: map[string]string{"a": `"cpload/stamp":"m.9.9"`, StampAnnotation: "m.1.2", "z": "z"},
		},
		Data: map[string]string{"metadata": strings.Repeat("x", 2*HeadSize)},
	}
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: "43", Continue: "next"}, Items: []corev1.ConfigMap{item}}
	for _, protobuf := range []bool{false, true} {
		check.Equal(t, "object", ReadMeta(encoded(t, &item, protobuf)), Meta{"a", "", "42", "m.1.2", true})
		meta, err := ReadListMeta(bytes.NewReader(encoded(t, list, protobuf)))
		check.Equal(t, "list", meta, ListMeta{"43", "next"})
		check.Equal(t, "error", err, nil)
	}
}

func TestACustomResourcesListHasItsMetadataLast(t *testing.T) {
	meta, err := ReadListMeta(strings.NewReader(
		`{"apiVersion":"a/v1","items":[{"metadata":{"continue":"no"}},{}],"kind":"L","metadata":{"continue":"yes","resourceVersion":"7"}}`))
	check.Equal(t, "list", meta, ListMeta{"7", "yes"})
	check.Equal(t, "error", err, nil)
}

func TestAnItemsMetadataIsNotTakenForTheLists(t *testing.T) {
	items := `{"items":[{"a":"` + strings.Repeat("x", 3*HeadSize) + `","metadata":{"resourceVersion":"1"}}`
	for _, end := range []string{"", "]", "]}", `],"metadata":{"resourceVersion":"7"`} {
		if meta, err := ReadListMeta(strings.NewReader(items + end)); err == nil {
			t.Errorf("a list that ends in %q gave %v", end, meta)
		}
	}
	meta, err := ReadListMeta(iotest.HalfReader(strings.NewReader(items + `], "metadata": {"resourceVersion": "7"}, "kind": "L"}`)))
	check.Equal(t, "list", meta, ListMeta{Version: "7"})
	check.Equal(t, "error", err, nil)
}

func TestABoundIsExact(t *testing.T) {
	for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader, iotest.HalfReader} {
		for text, over := range map[string]bool{"": false, "12345": false, "123456": true} {
			data, err := io.ReadAll(&boundedReader{from: wrap(strings.NewReader(text)), limit: 5})
			if IsOversize(err) != over || !over && string(data) != text {
				t.Errorf("%q gave %q, %v", text, data, err)
			}
		}
	}
}

func TestAListMayBeLongerThanItsLargestItem(t *testing.T) {
	item := `{"a":"` + strings.Repeat("x", 1<<20) + `"}`
	parts := []io.Reader{strings.NewReader(`{"items":[`)}
	for range MaxObject>>20 + 1 {
		parts = append(parts, strings.NewReader(item), strings.NewReader(","))
	}
	meta, err := ReadListMeta(io.MultiReader(append(parts, strings.NewReader(`{}],"metadata":{"continue":"next"}}`))...))
	check.Equal(t, "error", err, nil)
	check.Equal(t, "continue", meta.Continue, "next")
}

// Whatever text an object holds, what is read of it is what upstream's encoders were given.
func FuzzEncodedObjects(f *testing.F) {
	f.Add("a", "42", "m.1.2", "next", "metadata", `"cpload/stamp":"m.9.9"`)
	f.Add(`"}`, `\`, "\n", "<\u2028>", `x"cpload/stamp`, `\"resourceVersion\":{[`)
	f.Fuzz(func(t *testing.T, name, version, stamp, token, key, value string) {
		texts := []string{name, version, stamp, token, key, value}
		if all := strings.Join(texts, " "); !utf8.ValidString(all) || len(all) > HeadSize/2 || version == "" || key == StampAnnotation {
			t.Skip()
		}
		other := map[string]string{key: value}
		item := corev1.ConfigMap{Data: other, ObjectMeta: metav1.ObjectMeta{
			Name: name, GenerateName: value, ResourceVersion: version, Labels: other, Annotations: map[string]string{StampAnnotation: stamp},
		}}
		maps.Copy(item.Annotations, other)
		want := Meta{Name: name, Version: version, Stamp: stamp}
		list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: version, Continue: token}, Items: []corev1.ConfigMap{item}}
		for _, protobuf := range []bool{false, true} {
			object := encoded(t, &item, protobuf)
			check.Equal(t, "object", ReadMeta(object), want)
			framed := metav1.WatchEvent{Type: Modified, Object: runtime.RawExtension{Raw: object}}
			frame, _ := json.Marshal(framed)
			if protobuf {
				frame, _ = framed.Marshal()
			}
			event, err := ReadEvent(frame, protobuf)
			check.Equal(t, "the event's error", err, nil)
			check.Equal(t, "event", event.Meta, want)
			head, err := ReadListMeta(bytes.NewReader(encoded(t, list, protobuf)))
			check.Equal(t, "the list's error", err, nil)
			check.Equal(t, "list", head, ListMeta{Version: version, Continue: token})
		}
	})
}

func FuzzListHeads(f *testing.F) {
	f.Add([]byte(`{"items":[{"metadata":{"continue":"no"}},{}],"kind":"L","metadata":{"continue":"yes","resourceVersion":"7"}}`))
	f.Add(encoded(f, &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: "43", Continue: "next"}}, true))
	f.Fuzz(func(t *testing.T, body []byte) {
		whole, err := ReadListMeta(bytes.NewReader(body))
		dripped, drippedErr := ReadListMeta(iotest.OneByteReader(bytes.NewReader(body)))
		if (err == nil) != (drippedErr == nil) || err == nil && whole != dripped {
			t.Errorf("at once: %q, %v; by the byte: %q, %v", whole, err, dripped, drippedErr)
		}
	})
}

func TestOnlyAWholeObjectHasAKind(t *testing.T) {
	item := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, Data: map[string]string{"a": strings.Repeat("x", 2*HeadSize)}}
	outline := func(body []byte) Outline {
		trimmed := bytes.TrimSpace(body)
		return Outline{Head: body[:min(len(body), HeadSize)], Length: int64(len(body)), Last: trimmed[len(trimmed)-1]}
	}
	for _, protobuf := range []bool{false, true} {
		whole := encoded(t, item, protobuf)
		if kind, err := outline(whole).Kind(); kind != "ConfigMap" || err != nil {
			t.Errorf("protobuf %v: %q, %v", protobuf, kind, err)
		}
		if _, err := outline(whole[:len(whole)-100]).Kind(); !errors.Is(err, errCutOff) {
			t.Errorf("protobuf %v, cut off: %v", protobuf, err)
		}
	}
	for body, fine := range map[string]bool{
		"<html>": false, "ok": false, "{}": false, `{"error":"log in"}`: false, `[{"kind":"Pod"}]`: false,
		`{"apiVersion":"a/v1","items":["` + strings.Repeat("x", HeadSize) + `"],"kind":"L"}`: true,
		`{"page":"` + strings.Repeat("x", HeadSize) + `"}`:                                   false,
	} {
		if _, err := outline([]byte(body)).Kind(); (err == nil) != fine {
			t.Errorf("%.40s: %v", body, err)
		}
	}
}

func FuzzOutline(f *testing.F) {
	f.Add([]byte(`{"kind":"Pod"}`), int64(14))
	f.Add(encoded(f, &corev1.ConfigMap{}, true), int64(9))
	f.Fuzz(func(t *testing.T, head []byte, length int64) {
		if kind, err := (Outline{Head: head, Length: length}).Kind(); err != nil && kind != "" {
			t.Errorf("both %q and %v", kind, err)
		}
		if event, err := ReadEvent(head, length%2 == 0); err == nil && len(event.Object()) > len(head) {
			t.Error("an event's object is longer than its frame")
		}
	})
}

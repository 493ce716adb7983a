package load

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func framed(t testing.TB, kind string, object []byte, protobuf bool) []byte {
	event := metav1.WatchEvent{Type: kind}
	event.Object.Raw = object
	frame, err := json.Marshal(event)
	frame = append(frame, '\n')
	if protobuf {
		frame, err = event.Marshal()
		frame = append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

func FuzzWatchFrames(f *testing.F) {
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "4", Annotations: map[string]string{stampAnnotation: "m.1.2"}}}
	for _, protobuf := range []bool{false, true} {
		gone := encoded(f, &metav1.Status{Status: "Failure", Code: http.StatusGone}, protobuf)
		f.Add(append(framed(f, "ADDED", encoded(f, object, protobuf), protobuf), framed(f, "ERROR", gone, protobuf)...), protobuf)
	}
	f.Fuzz(func(t *testing.T, stream []byte, protobuf bool) {
		read := func(from io.Reader) (all []string, err error) {
			frames := watchFrames(from, protobuf)
			for frames.Scan() {
				all = append(all, string(frames.Bytes()))
				switch event, err := readWatchEvent(frames.Bytes(), protobuf); {
				case err != nil:
				case event.kind == "ERROR":
					if eventFailure(event.status).cause == "" {
						t.Error("an error event has no cause")
					}
				case event.meta.version == "":
					t.Error("an event has no version to resume from")
				default:
					parseStamp(event.meta.stamp)
				}
			}
			return all, frames.Err()
		}
		whole, err := read(bytes.NewReader(stream))
		dripped, drippedErr := read(iotest.OneByteReader(bytes.NewReader(stream)))
		if !slices.Equal(whole, dripped) || (err == nil) != (drippedErr == nil) {
			t.Errorf("at once: %q, %v; by the byte: %q, %v", whole, err, dripped, drippedErr)
		}
		framing := map[bool]int{false: 1, true: 4}[protobuf]
		if used := len(strings.Join(whole, "")) + framing*len(whole); (err == nil) != (used == len(stream)) {
			t.Errorf("the frames hold %d of %d bytes, and the error is %v", used, len(stream), err)
		}
	})
}

// Whatever text an object holds, what is read of it is what upstream's encoders were given.
func FuzzEncodedObjects(f *testing.F) {
	f.Add("a", "42", "m.1.2", "next", "metadata", `"cpload/stamp":"m.9.9"`)
	f.Add(`"}`, `\`, "\n", "<\u2028>", `x"cpload/stamp`, `\"resourceVersion\":{[`)
	f.Fuzz(func(t *testing.T, name, version, stamp, token, key, value string) {
		texts := []string{name, version, stamp, token, key, value}
		if all := strings.Join(texts, " "); !utf8.ValidString(all) || len(all) > listHead/2 || version == "" || key == stampAnnotation {
			t.Skip()
		}
		other := map[string]string{key: value}
		item := corev1.ConfigMap{Data: other, ObjectMeta: metav1.ObjectMeta{
			Name: name, GenerateName: value, ResourceVersion: version, Labels: other, Annotations: map[string]string{stampAnnotation: stamp},
		}}
		maps.Copy(item.Annotations, other)
		want := objectMeta{name: name, version: version, stamp: stamp}
		list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: version, Continue: token}, Items: []corev1.ConfigMap{item}}
		for _, protobuf := range []bool{false, true} {
			object := encoded(t, &item, protobuf)
			equal(t, "object", readObjectMeta(object), want)
			frames := watchFrames(bytes.NewReader(framed(t, "MODIFIED", object, protobuf)), protobuf)
			equal(t, "a frame", frames.Scan(), true)
			event, err := readWatchEvent(frames.Bytes(), protobuf)
			equal(t, "the event's error", err, nil)
			equal(t, "event", event.meta, want)
			head, err := readListMeta(bytes.NewReader(encoded(t, list, protobuf)), protobuf)
			equal(t, "the list's error", err, nil)
			equal(t, "list", head, listMeta{Version: version, Continue: token})
		}
	})
}

func FuzzListHeads(f *testing.F) {
	f.Add([]byte(`{"items":[{"metadata":{"continue":"no"}},{}],"kind":"L","metadata":{"continue":"yes","resourceVersion":"7"}}`), false)
	f.Add(encoded(f, &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: "43", Continue: "next"}}, true), true)
	f.Fuzz(func(t *testing.T, body []byte, protobuf bool) {
		whole, err := readListMeta(bytes.NewReader(body), protobuf)
		dripped, drippedErr := readListMeta(iotest.OneByteReader(bytes.NewReader(body)), protobuf)
		if (err == nil) != (drippedErr == nil) || err == nil && whole != dripped {
			t.Errorf("at once: %q, %v; by the byte: %q, %v", whole, err, dripped, drippedErr)
		}
	})
}

func FuzzErrorBodies(f *testing.F) {
	status := &metav1.Status{Status: "Failure", Message: `admission webhook "w" denied the request`, Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: "DisruptionBudget"}}}}
	f.Add(uint16(429), "1", encoded(f, status, false))
	f.Add(uint16(403), "-1", encoded(f, status, true))
	f.Add(uint16(502), "Fri, 31 Dec 1999 23:59:59 GMT", []byte("<html>token s3cr3t\x1b[2J"))
	f.Fuzz(func(t *testing.T, code uint16, retryAfter string, body []byte) {
		got := responseFailure(int(code), http.Header{"Retry-After": {retryAfter}}, body)
		if got.cause == "" || got.code != int(code) || got.retryAfter < -1 || got.message == "" && http.StatusText(got.code) != "" {
			t.Errorf("got %#v", got)
		}
		// These say that no response came.
		if got.cause == CauseConnection || got.cause == CauseClientTimeout || got.cause == CauseStreamReset {
			t.Errorf("a response has the cause %s", got.cause)
		}
	})
}

func FuzzMetrics(f *testing.F) {
	f.Add("# TYPE x counter\n" + metricCPU + " 1.5\n" + metricRejected + `{priority_level="a\n",reason="b"} 3e2 17` + "\n" + metricWait + "_sum{a=\"b\"} NaN\n")
	f.Add(metricStart + " 1.7e9\n" + metricMemory + "{} +Inf\n" + metricSeats + `{"a.b"="c",} -1` + "\n")
	f.Fuzz(func(t *testing.T, page string) {
		s, err := readScrape(strings.NewReader(page), nil)
		if err != nil {
			return
		}
		for name, samples := range s {
			for _, one := range samples {
				if !(one.value >= 0 && one.value < math.MaxInt64) {
					t.Errorf("%s is %v", name, one.value)
				}
				for _, label := range one.labels {
					if len(label) > maxLabel || !utf8.ValidString(label) {
						t.Errorf("%s has the label %q", name, label)
					}
				}
			}
		}
		again, _ := readScrape(iotest.HalfReader(strings.NewReader(page)), nil)
		if !reflect.DeepEqual(s, again) || !again.follows(s) {
			t.Errorf("the same page gave %v, then %v", s, again)
		}
	})
}

package objects

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/tidwall/sjson"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Write is one attempt to change an object.
type Write struct {
	Verb profiles.Verb
	Object
	Stamp
}

// Answer is how a request about one object went.
type Answer struct {
	client.Reply
	// Version is the object's, if the answer was read.
	Version string
}

var deleteOptions = kube.DeleteOptions("")

// Body returns what a write to an object sends. Only a create or an update can be in protobuf.
func (s *Set) Body(r profiles.Request, o Object, stamp Stamp, asProtobuf bool) (body []byte, err error) {
	switch {
	case r.Verb == profiles.Delete:
		return deleteOptions, nil
	case r.Subresource == profiles.Status:
		body, err = s.statusBody(r, o, stamp)
	case r.Verb == profiles.Patch:
		body = stampPatch(r.PatchType, stamp)
	case r.Verb == profiles.Update:
		body, err = sjson.SetBytes(s.stored[o.N], stampPath, stamp.String())
	default:
		body = s.Manifest(o, stamp)
	}
	if err != nil || !asProtobuf {
		return body, err
	}
	object, err := typed(s.Type, body)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	err = protobufCodec.Encode(object, &encoded)
	return encoded.Bytes(), err
}

var protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// typed works for built-in kinds only.
func typed(r kube.Resource, manifest []byte) (runtime.Object, error) {
	object, err := scheme.Scheme.New(r.GVK())
	if err != nil {
		return nil, err
	}
	return object, json.Unmarshal(manifest, object)
}

func stampPatch(kind profiles.PatchType, stamp Stamp) []byte {
	if kind == profiles.JSONPatch {
		// Every object is made with a stamp, so the annotations exist.
		return []byte(`[{"op":"add","path":"/metadata/annotations/cpload~1stamp","value":"` + stamp.String() + `"}]`)
	}
	return []byte(`{"metadata":{"annotations":{"` + wire.StampAnnotation + `":"` + stamp.String() + `"}}}`)
}

func (s *Set) statusBody(r profiles.Request, o Object, stamp Stamp) ([]byte, error) {
	status := statusFor(s.Type, stamp)
	switch {
	case r.Verb == profiles.Update:
		return sjson.SetRawBytes(s.stored[o.N], "status", []byte(status))
	case r.Verb == profiles.Apply:
		kind := s.Type.GVK()
		return []byte(`{"apiVersion":` + string(quote(kind.GroupVersion().String())) + `,"kind":` + string(quote(kind.Kind)) +
			`,"metadata":{"name":"` + s.NameOf(o) + `"},"status":` + status + `}`), nil
	case r.PatchType == profiles.JSONPatch:
		return []byte(`[{"op":"add","path":"/status","value":` + status + `}]`), nil
	}
	return []byte(`{"status":` + status + `}`), nil
}

// statusFor returns a status that differs for each stamp, and that nothing acts on.
// A write to a status may not change annotations, so the stamp cannot go there.
func statusFor(r kube.Resource, s Stamp) string {
	// A CronJob's status has no text at all. Its times are in whole seconds.
	when := string(quote(time.Unix(1e9+int64(s.ID), 0).UTC().Format(time.RFC3339)))
	if r.String() == "cronjobs.batch" {
		return `{"lastSuccessfulTime":` + when + `}`
	}
	phase := map[string]string{"pods": `"phase":"Pending",`, "namespaces": `"phase":"Active",`}[r.String()]
	return `{` + phase + `"conditions":[{"type":"cpload/Load","status":"True","reason":"Load","message":"` + s.String() +
		`","lastTransitionTime":"2001-01-01T00:00:00Z"}]}`
}

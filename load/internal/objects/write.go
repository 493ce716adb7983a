package objects

import (
	"bytes"
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/variables"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Write is one attempt to change an object.
type Write struct {
	Verb profiles.Verb
	Object
	Stamp Stamp
	// Timed says that it is in a measured stage. Its Stamp says so only if a watcher will find that in the object.
	Timed bool
	// Changes says that the profile means it to change the spec, whether or not it then does.
	Changes bool
	// Ahead is how far chance has put its group's arrivals ahead of their rate.
	Ahead time.Duration
	// Upkeep marks one of the pool's, of whose answer nobody is told.
	Upkeep bool
	// Base is the version that an update was made against, if any.
	Base string
}

// Deletes reports whether the write removes its object.
func (w Write) Deletes() bool {
	return w.Verb == profiles.Delete || w.Verb == profiles.DeleteCollection
}

// Writer makes the bodies for one entry in a group's mix.
type Writer struct {
	set     *Set
	request profiles.Request
	// protobuf holds only for a create or an update.
	protobuf bool
	patch    *variables.Template // nil unless the request is a patch with a fixed form
	// Changes says that its writes are meant to change the spec.
	Changes bool
}

// Writer takes a request that [Spec.Forms] has accepted.
func (s *Set) Writer(r profiles.Request, asProtobuf bool) *Writer {
	return &Writer{s, r, asProtobuf, s.patchOf(r), s.changesSpec(r)}
}

// changesSpec reports whether a request writes something new outside an object's metadata and status.
func (s *Spec) changesSpec(r profiles.Request) (changes bool) {
	body := string(r.Body)
	if r.Verb == profiles.Apply {
		body = string(s.Template)
	}
	gjson.Parse(body).ForEach(func(key, value gjson.Result) bool {
		field := key.Str
		if r.PatchType == profiles.JSONPatch && r.Verb == profiles.Patch {
			field, _, _ = strings.Cut(strings.TrimPrefix(value.Get("path").Str, "/"), "/")
		}
		isNew := r.Verb == profiles.Patch || strings.Contains(value.Raw, variables.WriteNumber)
		changes = isNew && field != "metadata" && field != "status"
		return !changes
	})
	return changes
}

// patchOf returns a patch's body with the stamp added, where the server will store one.
func (s *Spec) patchOf(r profiles.Request) *variables.Template {
	if r.Verb != profiles.Patch || r.Body == "" && r.Subresource == profiles.Status {
		return nil
	}
	empty, path, stamp := "{}", stampPath, string(quote(variable(ownStamp)))
	if r.PatchType == profiles.JSONPatch { // every object is made with a stamp, so the annotations exist
		empty, path, stamp = "[]", "-1", `{"op":"add","path":"/metadata/annotations/cpload~1stamp","value":`+stamp+"}"
	}
	body := s.blueprint.renames.inPatch(cmp.Or(string(r.Body), empty), r.PatchType)
	if r.Subresource == "" {
		body, _ = sjson.SetRaw(body, path, stamp) // the path is plain
	}
	return compile([]byte(body))
}

var deleteOptions = map[bool][]byte{false: kube.DeleteOptions("", false), true: kube.DeleteOptions("", true)}

// tokenRequest asks for the shortest life that a server allows, and for an audience that nobody accepts.
var tokenRequest = []byte(`{"apiVersion":"authentication.k8s.io/v1","kind":"TokenRequest",` +
	`"spec":{"audiences":["cpload-none"],"expirationSeconds":600}}`)

// Body returns what a write sends, and sets its Base.
func (wr *Writer) Body(w *Write) (body []byte, err error) {
	s, r := wr.set, wr.request
	if r.Verb == profiles.Update {
		if body, w.Base, err = s.current(w.Object); err != nil {
			return nil, err
		}
	}
	switch {
	case w.Deletes():
		return deleteOptions[r.DryRun], nil
	case r.Subresource == profiles.Token:
		return tokenRequest, nil
	case r.Unchanged:
		return s.blueprint.fill(s.blueprint.unchanged, s.particulars(w.Object, Stamp{})), nil
	case wr.patch != nil:
		return s.blueprint.fill(wr.patch, s.particulars(w.Object, w.Stamp)), nil
	case r.Subresource == profiles.Status:
		body, err = s.statusBody(r, w, body)
	case r.Verb == profiles.Update:
		body, err = sjson.SetBytes(body, stampPath, w.Stamp.String())
	default:
		body = s.Manifest(w.Object, w.Stamp)
	}
	if err != nil || !wr.protobuf {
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

// typed works for built-in kinds only. As the server does, and unlike encoding/json, it ignores a key in the wrong case.
func typed(r kube.Resource, manifest []byte) (runtime.Object, error) {
	object, err := scheme.Scheme.New(r.GVK())
	if err != nil {
		return nil, err
	}
	return object, json.Unmarshal(manifest, object)
}

func (s *Set) statusBody(r profiles.Request, w *Write, stored []byte) ([]byte, error) {
	status := statusFor(s.Type, w.Stamp)
	if r.Verb == profiles.Update || r.PatchType == profiles.JSONPatch || r.PatchType == profiles.MergePatch {
		status = s.withKeptStatus(w.Object, status)
	}
	switch {
	case r.Verb == profiles.Update:
		return sjson.SetRawBytes(stored, "status", []byte(status))
	case r.Verb == profiles.Apply:
		kind := s.Type.GVK()
		return []byte(`{"apiVersion":` + string(quote(kind.GroupVersion().String())) + `,"kind":` + string(quote(kind.Kind)) +
			`,"metadata":{"name":"` + s.NameOf(w.Object) + `"},"status":` + status + `}`), nil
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
	// The server refuses a status that drops these, once a controller has set them.
	kept := map[string]string{"pods": `"phase":"Pending",`, "namespaces": `"phase":"Active",`, "statefulsets.apps": `"collisionCount":0,`}[r.String()]
	return `{` + kept + `"conditions":[{"type":"cpload/Load","status":"True","reason":"Load","message":"` + s.String() +
		`","lastTransitionTime":"2001-01-01T00:00:00Z"}]}`
}

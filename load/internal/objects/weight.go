package objects

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/profiles"
)

// AsStored returns an object that weighs what one of the set's will under some requests, and is good for nothing else.
// admitted is the answer to a dry run of its create, or nil without one.
func (s *Spec) AsStored(admitted []byte, requests []profiles.Request) []byte {
	made, d := s.Sample(), &draft{json: admitted}
	if admitted == nil {
		d.json = made
		d.put("metadata.uid", strings.Repeat("0", 36))
		d.put("metadata.creationTimestamp", someTime)
		d.addManager(made)
	}
	d.put(versionPath, "1000000")
	for _, f := range s.blueprint.finishes {
		body := s.blueprint.fill(f.body, sampleOf(0))
		if patched, err := s.apply(d.json, profiles.MergePatch, body); err == nil && f.Type != types.ApplyYAMLPatchType {
			d.json = patched
		}
		d.addManager(body)
	}
	if slices.ContainsFunc(requests, func(r profiles.Request) bool { return r.Stores() && r.Verb == profiles.Apply && r.Subresource == "" }) {
		d.addManager(made)
	}
	return d.json
}

const someTime = "2025-01-01T00:00:00Z"

// addManager adds the entry in managedFields of one who has written some fields.
func (d *draft) addManager(written []byte) {
	d.putJSON("metadata.managedFields.-1", `{"manager":"`+kube.FieldManager+`","operation":"Update","apiVersion":"v1","time":"`+someTime+
		`","fieldsType":"FieldsV1","fieldsV1":`+fieldsOf(gjson.ParseBytes(written))+`}`)
}

// fieldsOf is about as long as the server's record of who owns a value. It guesses which lists are owned item by item.
func fieldsOf(value gjson.Result) string {
	var fields []string
	value.ForEach(func(key, inner gjson.Result) bool {
		id := inner.Get("name").Str + inner.Get("type").Str
		switch {
		case value.IsObject() && !slices.Contains([]string{"apiVersion", "kind", "namespace"}, key.Str):
			fields = append(fields, string(quote("f:"+key.Str))+":"+fieldsOf(inner))
		case value.IsArray() && id != "" && !inner.Get("restartCount").Exists():
			fields = append(fields, string(quote(`k:{"name":"`+id+`"}`))+":"+fieldsOf(inner))
		}
		return true
	})
	return "{" + strings.Join(fields, ",") + "}"
}

// EncodedSize returns the bytes of one of the set's objects, given as JSON, in a list.
func (s *Spec) EncodedSize(object []byte, asProtobuf, metadataOnly bool) int {
	if metadataOnly {
		meta, partial := []byte(gjson.GetBytes(object, "metadata").Raw), metav1.ObjectMeta{}
		if asProtobuf && json.Unmarshal(meta, &partial) == nil {
			return partial.Size()
		}
		return len(meta) + len(`{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":},`)
	}
	if asProtobuf {
		if decoded, err := typed(s.Type, object); err == nil {
			if sized, is := decoded.(interface{ Size() int }); is {
				return sized.Size()
			}
		}
	}
	return len(object)
}

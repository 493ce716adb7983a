package kperf

import (
	"cmp"
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cpload/kubectl-cpload/profiles"
)

// entries are labels, annotations or data. A nil value removes its key.
type entries map[string]*string

// mergePatch is all that a merge patch may hold, if it is to carry over.
type mergePatch struct {
	Metadata struct {
		Labels      entries `json:"labels,omitempty"`
		Annotations entries `json:"annotations,omitempty"`
	} `json:"metadata,omitzero"`
	Data entries `json:"data,omitempty"`
}

type operation struct {
	Op    string  `json:"op"`
	Path  string  `json:"path"`
	Value *string `json:"value"`
}

// portableBody returns a body that was written for the user's objects, if any generated object can take it as well.
// That holds for labels, annotations and a ConfigMap's data. Other fields could be missing, or start containers.
func portableBody(text string, patchType profiles.PatchType, hasData bool) (body profiles.Body, fits bool) {
	var patch mergePatch
	var operations []operation
	var whole any = &patch
	if patchType == profiles.JSONPatch {
		whole = &operations
	}
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(text, "null")))
	decoder.DisallowUnknownFields()
	fits = decoder.Decode(whole) == nil && !decoder.More() && (hasData || patch.Data == nil) &&
		patch.Metadata.Labels.plain(true) && patch.Metadata.Annotations.plain(false) && patch.Data.plain(false)
	for i, o := range operations {
		key, isLabel := strings.CutPrefix(o.Path, "/metadata/labels/")
		if !isLabel {
			key = strings.TrimPrefix(o.Path, "/metadata/annotations/")
		}
		fits = fits && key != o.Path && (o.Op == "add" || o.Op == "replace") && o.Value != nil && entries{key: o.Value}.plain(isLabel)
		operations[i].Op = "add" // a generated object has nothing to replace
	}
	compact, _ := json.Marshal(whole) // it holds only text
	if !fits || len(operations)+len(patch.Data)+len(patch.Metadata.Labels)+len(patch.Metadata.Annotations) == 0 {
		return "", fits
	}
	return profiles.Body(compact), true
}

// plain refuses a key with a prefix, which belongs to some controller, and a value that a profile would take for a variable.
func (e entries) plain(areLabels bool) bool {
	for key, value := range e {
		if strings.Contains(key, "/") || len(validation.IsQualifiedName(key)) > 0 ||
			value != nil && (strings.Contains(*value, "$(") || areLabels && len(validation.IsValidLabelValue(*value)) > 0) {
			return false
		}
	}
	return true
}

package objects

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/profiles"
)

// fieldAliases are the selectable fields whose names are not their paths.
var fieldAliases = map[string]string{"source": "source.component", "status.successful": "status.succeeded"}

func fieldPath(field string) string { return cmp.Or(fieldAliases[field], field) }

// VaryingKey returns a label or a field in the selectors whose value differs between the set's objects, or may be
// changed by a patch or a controller. It returns "" if there is none. The name, the namespace and the bucket do not count.
func (s *Spec) VaryingKey(selection profiles.Selection) string {
	varies := func(path string) bool {
		return slices.ContainsFunc(s.States, func(state []byte) bool {
			return gjson.GetBytes(state, path).Raw != gjson.GetBytes(s.States[0], path).Raw
		})
	}
	byLabel, _ := labels.ParseToRequirements(s.blueprint.renames.inSelector(selection.LabelSelector)) // Covers refuses a malformed one
	for _, r := range byLabel {
		if r.Key() != bucketLabel && varies(labelsPath+"."+gjson.Escape(r.Key())) {
			return r.Key()
		}
	}
	if byField, err := fields.ParseSelector(selection.FieldSelector); err == nil {
		for _, r := range byField.Requirements() {
			if path := fieldPath(r.Field); varies(path) || s.controllersSet(path) {
				return r.Field
			}
		}
	}
	return ""
}

// controllersSet reports whether others may fill in a field once an object has been made.
func (s *Spec) controllersSet(path string) bool {
	return s.Controlled && (strings.HasPrefix(path, "status.") || path == "spec.nodeName" && gjson.GetBytes(s.Sample(), path).Str == "")
}

// Covers returns a test of whether a watch's selectors are sure to select an object of a generated set. With a
// [Spec.VaryingKey] none is. Otherwise all but the name, the namespace and the bucket is read from one stored object.
func (s *Set) Covers(selection profiles.Selection) (func(Object) bool, error) {
	byLabel, err := labels.Parse(s.blueprint.renames.inSelector(selection.LabelSelector))
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(selection.FieldSelector)
	if err != nil {
		return nil, err
	}
	if s.VaryingKey(selection) != "" {
		return func(Object) bool { return false }, nil
	}
	sample := gjson.ParseBytes(s.sample)
	if !sample.Exists() {
		sample = gjson.ParseBytes(s.Manifest(Object{Pooled: true}, Stamp{}))
	}

	common := labels.Set{}
	for key, value := range sample.Get("metadata.labels").Map() {
		common[key] = value.Str
	}
	var inBucket [buckets]bool
	for n := range inBucket {
		common[bucketLabel] = strconv.Itoa(n)
		inBucket[n] = byLabel.Matches(common)
	}
	if byField.Empty() {
		return func(o Object) bool { return inBucket[o.N%buckets] }, nil
	}

	shared := fields.Set{}
	for _, requirement := range byField.Requirements() {
		shared[requirement.Field] = sample.Get(fieldPath(requirement.Field)).String()
		// The server omits a false or a zero, and selects on it all the same.
		if shared[requirement.Field] == "" && (requirement.Value == "false" || requirement.Value == "0") {
			shared[requirement.Field] = requirement.Value
		}
	}
	return func(o Object) bool {
		all := maps.Clone(shared)
		all["metadata.name"], all["metadata.namespace"] = s.NameOf(o), s.NamespaceOf(o)
		return inBucket[o.N%buckets] && byField.Matches(all)
	}, nil
}

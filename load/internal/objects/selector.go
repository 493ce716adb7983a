package objects

import (
	"maps"
	"strconv"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/profiles"
)

// fieldAliases are the selectable fields whose names are not their paths.
var fieldAliases = map[string]string{"source": "source.component", "status.successful": "status.succeeded"}

// Covers returns a test of whether a watch's selectors select an object of a
// generated set. The objects differ only in name, namespace and bucket, so the
// rest is read once from a sample as the server stored it.
func (s *Set) Covers(selection profiles.Selection) (func(Object) bool, error) {
	byLabel, err := labels.Parse(s.blueprint.renames.inSelector(selection.LabelSelector))
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(selection.FieldSelector)
	if err != nil {
		return nil, err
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
		path := requirement.Field
		if alias, ok := fieldAliases[path]; ok {
			path = alias
		}
		shared[requirement.Field] = sample.Get(path).String()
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

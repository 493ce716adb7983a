package bench

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// distinguish names two results by the first kind of thing in which they differ: their labels, the server's version,
// the flags and the core's settings, or the context. It returns "" for both if they differ in none.
func distinguish(a, b *Result) (string, string) {
	for _, traits := range []func(*Result) map[string]string{
		func(r *Result) map[string]string { return r.Labels },
		func(r *Result) map[string]string {
			traits := map[string]string{"": cmp.Or(clusterVersion(r), string(r.Target.Kind))}
			maps.Copy(traits, r.Overrides)
			addLeaves(traits, "", gjson.GetBytes(r.Target.Core, "spec"))
			return traits
		},
		func(r *Result) map[string]string { return map[string]string{"context": r.Target.Context} },
	} {
		if ofA, ofB := traits(a), traits(b); !maps.Equal(ofA, ofB) {
			if a.Target.Kind != b.Target.Kind && ofA[""] != "" { // all of a core's settings would differ
				return ofA[""], ofB[""]
			}
			return unlike(ofA, ofB), unlike(ofB, ofA)
		}
	}
	return "", ""
}

// clusterVersion is empty for the core, whose version is only that of its libraries.
func clusterVersion(r *Result) string {
	if r.Target.Kind == Core {
		return ""
	}
	return r.Target.Version
}

// unlike lists the first few of own's entries that other does not share. The entry without a key is shown bare.
func unlike(own, other map[string]string) string {
	const most = 2
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if own[key] != other[key] && len(parts) < most {
			parts = append(parts, strings.TrimPrefix(key+"="+own[key], "="))
		}
	}
	return strings.Join(parts, ", ")
}

// addLeaves adds each value in a JSON object under its path, as in "serviceTime.read". It leaves out lists, which make no short name.
func addLeaves(into map[string]string, path string, v gjson.Result) {
	switch {
	case v.IsObject():
		for key, member := range v.Map() {
			addLeaves(into, strings.TrimPrefix(path+"."+key, "."), member)
		}
	case v.Exists() && !v.IsArray():
		into[path] = v.String()
	}
}

package bench

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/profiles"
)

// setupDifference returns "" for results that are repetitions of each other.
func setupDifference(a, b *Result) string {
	switch {
	case a.Target.Kind != b.Target.Kind || a.Target.Version != b.Target.Version:
		return fmt.Sprintf("their targets are the %s at %s and the %s at %s", a.Target.Kind, a.Target.Version, b.Target.Kind, b.Target.Version)
	case a.Target.Context != b.Target.Context || a.Target.User != b.Target.User:
		return fmt.Sprintf("one ran as %q in the context %q, the other as %q in %q", a.Target.User, a.Target.Context, b.Target.User, b.Target.Context)
	case (a.Target.Namespace == "") != (b.Target.Namespace == ""):
		return "only one of them ran with -n"
	case a.Target.Kind == Core:
		if difference := firstDifference("", gjson.ParseBytes(a.Target.Core), gjson.ParseBytes(b.Target.Core)); difference != "" {
			return "the cores' settings differ in " + difference
		}
	}
	return loadDifference(a.Profile, b.Profile, false)
}

// workDifference returns "" for results of the same load on the same kind of target.
func workDifference(a, b *Result, ignoreLimits bool) string {
	if a.Target.Kind != b.Target.Kind {
		return fmt.Sprintf("one ran on the %s and the other on the %s", a.Target.Kind, b.Target.Kind)
	}
	return loadDifference(a.Profile, b.Profile, ignoreLimits)
}

// loadDifference names the first way in which two profiles would load a server differently, or returns "".
func loadDifference(a, b profiles.Profile, ignoreLimits bool) string {
	spec := func(stored profiles.Profile) gjson.Result {
		p := stored.Redacted() // a stored result may hold its templates whole
		p.Spec.Seed, p.Spec.Thresholds, p.Spec.Verify = 0, nil, false
		for i := range p.Spec.Clients {
			group := &p.Spec.Clients[i]
			if group.Context = ""; ignoreLimits {
				group.QPS, group.Burst = 1, 1
			}
		}
		// A parameter's value already stands wherever it was used, but for templates and bodies.
		data, _ := json.Marshal(p) // it was parsed, so it can be written
		maps.DeleteFunc(p.Spec.Params, func(name string, _ profiles.Param) bool { return !bytes.Contains(data, []byte("$(params."+name+")")) })
		data, _ = json.Marshal(p)
		return gjson.GetBytes(data, "spec")
	}
	difference := firstDifference("spec", spec(a), spec(b))
	if document, _, isDigest := strings.Cut(difference, "."+profiles.DigestKey); isDigest {
		difference = document + ", or in a parameter that stands there"
	}
	if difference == "" {
		return ""
	}
	return "their profiles differ in " + difference
}

// firstDifference returns something like "spec.clients.0.rate (100 and 200)".
func firstDifference(path string, a, b gjson.Result) string {
	if a.Type != gjson.JSON || b.Type != gjson.JSON {
		if a.Type == b.Type && a.String() == b.String() {
			return ""
		}
		return fmt.Sprintf("%s (%.40s and %.40s)", strings.TrimPrefix(path, "."), cmp.Or(a.String(), "nothing"), cmp.Or(b.String(), "nothing"))
	}
	members := func(v gjson.Result) map[string]gjson.Result {
		out := map[string]gjson.Result{}
		v.ForEach(func(key, value gjson.Result) bool { out[key.String()] = value; return true })
		return out
	}
	inA, inB := members(a), members(b)
	keys := maps.Clone(inA)
	maps.Copy(keys, inB)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if difference := firstDifference(path+"."+key, inA[key], inB[key]); difference != "" {
			return difference
		}
	}
	return ""
}

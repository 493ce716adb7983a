package kube

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// Nothing says what an operator makes of a custom resource, so these go by the words that operators use.

// embeddedImage finds one in a manifest, or in a chart's values, that a field holds as text.
var embeddedImage = regexp.MustCompile(`(?m)(^[\s-]*|[{,]\s*)"?image"?\s*:`)

func customHazard(r Resource, object gjson.Result) string {
	if !r.Namespaced {
		return "it is a cluster-scoped custom resource, which can act on every namespace"
	}
	key := findField(object, namesImage)
	return unless(key == "", fmt.Sprintf("its field %.40q names an image or containers, which its operator could run", key))
}

func namesImage(key string, value gjson.Result) bool {
	return strings.Contains(key, "image") && !strings.Contains(key, "imagepull") ||
		strings.HasSuffix(key, "containers") ||
		strings.HasSuffix(key, "container") && value.IsObject() || // as text, it is more often a bucket
		key == "name" && value.Str == "image" || // a parameter
		embeddedImage.MatchString(value.Str)
}

// NeighbourHazard says how a custom resource could harm what others have in its namespace, or returns "".
func NeighbourHazard(r Resource, manifest []byte) string {
	const advice = "; leave out -n to have namespaces made for the run"
	if !r.Custom() {
		return ""
	}
	if strings.HasSuffix(r.Kind, "Policy") {
		return "a policy can act on everything in its namespace" + advice
	}
	key := findField(gjson.ParseBytes(manifest), func(key string, _ gjson.Result) bool {
		return strings.HasSuffix(key, "selector") && key != "nodeselector"
	})
	return unless(key == "", fmt.Sprintf("its field %.40q could select what others have in the namespace", key)+advice)
}

// findField returns the first key that matches, at any depth outside the object's own metadata. match gets it in lower case.
func findField(object gjson.Result, match func(key string, value gjson.Result) bool) (found string) {
	var visit func(key, value gjson.Result) bool
	visit = func(key, value gjson.Result) bool {
		if key.Str != "" && match(strings.ToLower(key.Str), value) {
			found = key.Str
		} else if value.IsObject() || value.IsArray() {
			value.ForEach(visit)
		}
		return found == ""
	}
	object.ForEach(func(key, value gjson.Result) bool { return key.Str == "metadata" || visit(key, value) })
	return found
}

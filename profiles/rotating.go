package profiles

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// withoutRotating returns a copy without the values that may change between runs of one load, and so are in no digest:
// a Secret's data and stringData, the values of env entries, kubectl's last-applied annotation, which repeats both,
// and any parameter that stood in one of them.
//
// Stored results hold profiles in just this form, so a change here would keep them from comparing with new ones.
func (p *Profile) withoutRotating() *Profile {
	q := deepCopy(p)
	hide := func(document string, by func(json.RawMessage) json.RawMessage) string {
		if document == "" || isOutline(document) {
			return document
		}
		hidden := string(by(json.RawMessage(document)))
		uses := map[string]int{}
		for _, name := range variablesOf(document) {
			uses[name]++
		}
		for _, name := range variablesOf(hidden) {
			uses[name]--
		}
		for name := range q.Spec.Params {
			if uses["params."+name] > 0 {
				q.Spec.Params[name] = Param(mustJSON(redacted))
			}
		}
		return hidden
	}
	secrets := map[string]bool{}
	for i := range q.Spec.Objects {
		set := &q.Spec.Objects[i]
		resource, _, _ := strings.Cut(strings.ToLower(set.Resource), ".")
		secrets[set.Name] = resource == "secret" || resource == "secrets" || strings.EqualFold(gjson.Get(string(set.Template), "kind").Str, "secret")
		set.Template = Manifest(hide(string(set.Template), func(value json.RawMessage) json.RawMessage { return redact(value, secrets[set.Name]) }))
	}
	for _, g := range q.Spec.Clients {
		for i, r := range g.Requests {
			g.Requests[i].Body = Body(hide(string(r.Body), func(value json.RawMessage) json.RawMessage {
				if r.PatchType != JSONPatch {
					return redact(value, secrets[r.Objects])
				}
				return mapItems(value, func(operation json.RawMessage) json.RawMessage {
					if path := gjson.GetBytes(operation, "path").Str; secrets[r.Objects] || slices.Contains(strings.Split(path, "/"), "env") {
						return redactEnvEntry(operation) // both have what is to be hidden in "value"
					}
					return redact(operation, false)
				})
			}))
		}
	}
	return q
}

// redact works at every depth, since a custom resource may embed a pod or a Secret.
func redact(value json.RawMessage, secret bool) json.RawMessage {
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) != nil {
		return mapItems(value, func(item json.RawMessage) json.RawMessage { return redact(item, false) })
	}
	for key, child := range object {
		secret = secret || strings.EqualFold(key, "kind") && strings.EqualFold(string(child), `"secret"`)
	}
	for key, child := range object {
		switch name := strings.ToLower(key); {
		case secret && name == "data":
			object[key] = replaceValues(child, base64.StdEncoding.EncodeToString([]byte(redacted)))
		case secret && name == "stringdata", name == "kubectl.kubernetes.io/last-applied-configuration":
			object[key] = replaceValues(child, redacted)
		case name == "env" && child[0] == '[':
			object[key] = mapItems(child, redactEnvEntry)
		case name == "env" && child[0] == '{':
			object[key] = replaceValues(child, redacted)
		default:
			object[key] = redact(child, false)
		}
	}
	return mustJSON(object)
}

func redactEnvEntry(entry json.RawMessage) json.RawMessage {
	var object map[string]json.RawMessage
	if json.Unmarshal(entry, &object) != nil {
		return mustJSON(redacted) // NAME=value, as some custom resources have it
	}
	for key := range object {
		if strings.EqualFold(key, "value") {
			object[key] = mustJSON(redacted)
		}
	}
	return mustJSON(object)
}

// replaceValues keeps an object's keys, and replaces anything else whole.
func replaceValues(value json.RawMessage, with string) json.RawMessage {
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) != nil {
		return mustJSON(with)
	}
	for key := range object {
		object[key] = mustJSON(with)
	}
	return mustJSON(object)
}

// mapItems leaves anything but a list as it is.
func mapItems(value json.RawMessage, f func(json.RawMessage) json.RawMessage) json.RawMessage {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		return value
	}
	for i := range items {
		items[i] = f(items[i])
	}
	return mustJSON(items)
}

func mustJSON[T string | outline | []json.RawMessage | map[string]json.RawMessage](value T) json.RawMessage {
	text, _ := json.Marshal(value) // text, and JSON that was just parsed, always encode
	return text
}

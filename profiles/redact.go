package profiles

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

const redacted = "REDACTED"

// Redacted returns a copy fit for a result file. In templates, it replaces the
// values of a Secret's data and stringData, the values of env entries, and
// kubectl's last-applied annotation, which repeats both.
func (p *Profile) Redacted() *Profile {
	q := deepCopy(p)
	for i := range q.Spec.Objects {
		set := &q.Spec.Objects[i]
		if set.Template != "" {
			resource, _, _ := strings.Cut(strings.ToLower(set.Resource), ".")
			set.Template = Manifest(redact(json.RawMessage(set.Template), resource == "secret" || resource == "secrets"))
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

func mustJSON[T string | []json.RawMessage | map[string]json.RawMessage](value T) json.RawMessage {
	text, _ := json.Marshal(value) // text, and JSON that was just parsed, always encode
	return text
}

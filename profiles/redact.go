package profiles

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/variables"
)

// A profile's own fields say what load was sent, and a result keeps them. Templates, bodies and the namespaces'
// annotations may hold anything at all, so nothing in them is taken to be harmless.

const redacted = "REDACTED"

// DigestKey is the field in which a redacted template or body has its digest.
const DigestKey = "cpload/redacted"

// outline is all that a result keeps of a template or a body. Its fields are in the order that a stored one has.
type outline struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Digest     string `json:"cpload/redacted"`
	Kind       string `json:"kind,omitempty"`
	// Params are the variables of the parameters that stand in it and are shown. The others are in the digest.
	Params []string `json:"params,omitempty"`
}

var (
	amount           = regexp.MustCompile(`^(true|false|-?\d{1,5}(\.\d{1,4})?([kKMGT]i?B?|[mnu]?s|[mh%]|/[smh])?)$`)
	typeName         = regexp.MustCompile(`^(([a-z0-9.-]+/)?v\d\w*|[A-Z][A-Za-z0-9]*)$`)
	manifestFile     = regexp.MustCompile(`^[\w./\\-]+\.(ya?ml|json)$`)
	hiddenAnnotation = regexp.MustCompile(`^(` + redacted + `-[0-9a-f]{4})?$`)
)

// IsAmount reports whether text is too plain to be a secret: true, false, or up to five digits with any unit.
func IsAmount(text string) bool { return amount.MatchString(text) }

// Redacted returns a copy fit for a result, which tells one load from another but cannot be run. Of a template or a body
// it keeps the kind and a digest, and of an annotation a digest. It keeps a parameter's value only where that cannot
// be a secret. Redacting the copy changes nothing more.
func (p *Profile) Redacted() *Profile {
	q := p.withoutRotating()
	hidden := q.hiddenParams()
	for _, document := range q.documents() {
		*document = outlineOf(*document, q.Spec.Params, hidden)
	}
	for key, value := range q.Spec.NamespaceAnnotations {
		if !hiddenAnnotation.MatchString(value) {
			q.Spec.NamespaceAnnotations[key] = redacted + "-" + digest(value)
		}
	}
	for _, name := range hidden {
		q.Spec.Params[name] = Param(mustJSON(redacted))
		// These two are free text, in which Parse has filled the parameter in.
		if value := p.Spec.Params[name].Text(); len(value) > 3 && !IsAmount(value) {
			q.Metadata.Description = strings.ReplaceAll(q.Metadata.Description, value, redacted)
			for _, set := range q.Spec.Objects {
				for i, a := range set.Await {
					if path, wanted, found := strings.Cut(a.For, "}="); found {
						set.Await[i].For = path + "}=" + strings.ReplaceAll(wanted, value, redacted)
					}
				}
			}
		}
	}
	return q
}

// Confidential returns the values that Redacted leaves out, as they are sent, for keeping them out of messages too.
func (p *Profile) Confidential() (values []string) {
	var collect func(key, value gjson.Result) bool
	collect = func(key, value gjson.Result) bool {
		switch {
		case value.Type == gjson.JSON:
			value.ForEach(collect)
		case (key.Str == "kind" || key.Str == "apiVersion") && typeName.MatchString(value.Str):
		default:
			filled := variables.Replace(value.String(), func(name string) (string, bool) {
				if param, is := variables.ParamOf(name); is {
					return p.Spec.Params[param].Text(), true
				}
				return "\x00", variables.IsOurs(name)
			})
			values = append(values, strings.Split(filled, "\x00")...)
		}
		return true
	}
	for _, document := range p.documents() {
		if !isOutline(*document) {
			gjson.Parse(*document).ForEach(collect)
		}
	}
	values = slices.AppendSeq(values, maps.Values(p.Spec.NamespaceAnnotations))
	for _, name := range p.withoutRotating().hiddenParams() {
		values = append(values, p.Spec.Params[name].Text())
	}
	return slices.DeleteFunc(values, func(value string) bool {
		return value == redacted || IsAmount(value) || hiddenAnnotation.MatchString(value)
	})
}

// HasFreeText reports whether the profile has a part that may hold anything at all, or had one before it was redacted.
func (p *Profile) HasFreeText() bool {
	return len(p.documents())+len(p.Spec.NamespaceAnnotations)+len(p.hiddenParams()) > 0
}

// documents returns the templates and bodies.
func (p *Profile) documents() (all []*string) {
	for i := range p.Spec.Objects {
		all = append(all, (*string)(&p.Spec.Objects[i].Template))
	}
	for _, g := range p.Spec.Clients {
		for i := range g.Requests {
			all = append(all, (*string)(&g.Requests[i].Body))
		}
	}
	return slices.DeleteFunc(all, func(document *string) bool { return *document == "" })
}

// hiddenParams names the parameters whose values could be secrets.
func (p *Profile) hiddenParams() (names []string) {
	used, rest := map[string]bool{}, deepCopy(p)
	for _, document := range rest.documents() {
		for _, variable := range variablesOf(*document) {
			used[variable] = true
		}
		*document = ""
	}
	annotations := strings.Join(slices.Collect(maps.Values(p.Spec.NamespaceAnnotations)), "\n")
	rest.Spec.Params, rest.Spec.NamespaceAnnotations = nil, nil
	fields, _ := json.Marshal(rest) // without it, less is shown
	for _, name := range slices.Sorted(maps.Keys(p.Spec.Params)) {
		value := p.Spec.Params[name]
		text, shown := value.Text(), false
		switch {
		case text == redacted:
		case text == "" || IsAmount(text) && (!value.IsText() || strings.Trim(text, "0123456789") != ""): // digits in quotes may be a PIN
			shown = true
		case !used["params."+name] && !strings.Contains(annotations, text):
			// It stands only in fields that are kept, if anywhere.
			shown = !value.IsText() || IsAmount(text) || manifestFile.MatchString(text) ||
				strings.Contains(strings.ToLower(string(fields)), strings.ToLower(strings.Trim(string(mustJSON(text)), `"`)))
		}
		if !shown {
			names = append(names, name)
		}
	}
	return names
}

func isOutline(document string) bool {
	if !strings.Contains(document, DigestKey) {
		return false
	}
	in := json.NewDecoder(strings.NewReader(strings.TrimPrefix(document, "[")))
	in.DisallowUnknownFields()
	var o outline
	return in.Decode(&o) == nil && len(o.Digest) == len(digest(""))
}

func outlineOf(document string, params map[string]Param, hidden []string) string {
	if isOutline(document) {
		return document
	}
	typeField := func(field string) string { return typeName.FindString(gjson.Get(document, field).Str) }
	o := outline{APIVersion: typeField("apiVersion"), Kind: typeField("kind")}
	// One spelling, whether the document came from a profile or from a stored result.
	var tree any
	_ = json.Unmarshal([]byte(document), &tree) // one that is not JSON is never sent
	content, _ := json.Marshal(tree)
	for _, variable := range slices.Compact(slices.Sorted(slices.Values(variablesOf(document)))) {
		if name, is := variables.ParamOf(variable); is && slices.Contains(hidden, name) {
			content = append(content, mustJSON(params[name].Text())...)
		} else if is {
			o.Params = append(o.Params, "$("+variable+")")
		}
	}
	if o.Digest = digest(string(content)); document[0] == '[' {
		return "[" + string(mustJSON(o)) + "]"
	}
	return string(mustJSON(o))
}

// digest is short on purpose. It misses one change in 65,536, and as large a share of all passwords fits it,
// so that a search through them cannot tell which was used.
func digest(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:2])
}

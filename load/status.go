package load

import (
	"net/http"
	"time"

	"github.com/cpload/kubectl-cpload/profiles"
)

// statusFor returns a status that differs for each stamp, and that nothing acts on.
// A write to a status may not change annotations, so the stamp cannot go there.
func statusFor(r resource, s stamp) string {
	// A CronJob's status has no text at all. Its times are in whole seconds.
	when := string(quote(time.Unix(1e9+int64(s.id), 0).UTC().Format(time.RFC3339)))
	if r.String() == "cronjobs.batch" {
		return `{"lastSuccessfulTime":` + when + `}`
	}
	phase := map[string]string{"pods": `"phase":"Pending",`, "namespaces": `"phase":"Active",`}[r.String()]
	return `{` + phase + `"conditions":[{"type":"cpload/Load","status":"True","reason":"Load","message":"` + s.String() +
		`","lastTransitionTime":"2001-01-01T00:00:00Z"}]}`
}

// writeStatus returns the request and, for an update, the object that is still to be encoded into it.
func (op *operation) writeStatus(o object, s stamp) (request, *manifest) {
	r, status := request{method: http.MethodPatch, path: op.path(o), query: op.query}, statusFor(op.set.resource, s)
	switch {
	case op.Verb == profiles.Update:
		r.method = http.MethodPut
		return r, new(op.set.stored[o.n].withField("status", []byte(status)))
	case op.Verb == profiles.Apply:
		kind := op.set.resource.gvk()
		r.body = []byte(`{"apiVersion":` + string(quote(kind.GroupVersion().String())) + `,"kind":` + string(quote(kind.Kind)) +
			`,"metadata":{"name":"` + op.set.name(o) + `"},"status":` + status + `}`)
	case op.PatchType == profiles.JSONPatch:
		r.body = []byte(`[{"op":"add","path":"/status","value":` + status + `}]`)
	default:
		r.body = []byte(`{"status":` + status + `}`)
	}
	return r, nil
}

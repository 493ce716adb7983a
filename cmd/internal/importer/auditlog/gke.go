package auditlog

import (
	"cmp"
	"net/http"
	"strings"
)

// readGKE reads an entry of Cloud Audit Logs. Its methodName is like io.k8s.core.v1.pods.get, and
// its resourceName like core/v1/namespaces/a/pods/b. For a non-resource URL they are like io.k8s.get and readyz.
func (m *members) readGKE(e *Event) (lacks string) {
	payload, operation := m.object(gkePayload), m.object(gkeOperation)
	method, name, at := payload.Get("methodName").Str, payload.Get("resourceName").Str, parseTime(m.text(timestamp))
	e.Form, e.ID = GKE, cmp.Or(operation.Get("id").Str, m.text(gkeInsertID))
	e.Verb = method[strings.LastIndexByte(method, '.')+1:]
	e.User, e.UserAgent = payload.Get("authenticationInfo.principalEmail").Str, payload.Get("requestMetadata.callerSuppliedUserAgent").Str
	if code := payload.Get("status.code").Int(); code != 0 {
		e.Code = cmp.Or(gkeCodes[code], http.StatusInternalServerError)
	}

	rest, core := strings.CutPrefix(name, "core/")
	switch {
	case method == "io.k8s."+e.Verb:
		e.URI = "/" + name
	case core:
		e.URI = "/api/" + rest
	default:
		e.URI = "/apis/" + name
	}
	e.setObjectFromURI()

	// An entry has one time. A long operation has one entry that is its first, and one that is its last.
	first, last := operation.Get("first").Bool(), operation.Get("last").Bool()
	switch e.Stage, e.Half = "ResponseComplete", first != last && e.ID != ""; {
	case e.Half && last:
		e.StageTime = at
	case e.Half:
		e.Stage, e.Received = ResponseStarted, at
	default:
		e.Received = at
	}
	switch {
	case e.Verb == "":
		return "methodName"
	case name == "" && method != "io.k8s."+e.Verb:
		return "resourceName"
	case at.IsZero():
		return "timestamp in RFC 3339 form"
	}
	return ""
}

// gkeCodes has the HTTP status for the gRPC codes that are a client's doing.
var gkeCodes = map[int64]int{
	3: http.StatusBadRequest, 5: http.StatusNotFound, 6: http.StatusConflict, 7: http.StatusForbidden,
	8: http.StatusTooManyRequests, 10: http.StatusConflict, 16: http.StatusUnauthorized,
}

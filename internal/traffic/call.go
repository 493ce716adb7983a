package traffic

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

// Call is what a request asks for, in the words of an audit log.
type Call struct {
	// Verb is the one that RBAC checks: get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	// URI is the path with its query.
	URI string
	// Resource is empty for a non-resource URL.
	Group, Resource, Subresource, Namespace, Name string
}

var methodVerbs = map[string]string{
	http.MethodPost: "create", http.MethodGet: "get", http.MethodHead: "get",
	http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete",
}

// ParseCall reads a request's method and URI as the API server does. The server's own code for that would link a server.
func ParseCall(method, uri string) Call {
	route, rawQuery, _ := strings.Cut(uri, "?")
	t := kube.TargetOf(route)
	if t.Resource == "" {
		return Call{Verb: strings.ToLower(method), URI: uri}
	}
	if t.Verb == "proxy" { // the rest is the path that is passed on
		t.Subresource = ""
	}
	c := Call{cmp.Or(t.Verb, methodVerbs[method]), uri, t.Group, t.Resource, t.Subresource, t.Namespace, t.Name}
	query, _ := url.ParseQuery(rawQuery) // like the server, use the pairs that are well formed
	switch {
	case c.Name != "":
	case c.Verb == "get" && isTrue(query.Get("watch")):
		c.Verb = "watch"
	case c.Verb == "get":
		c.Verb = "list"
	case c.Verb == "delete":
		c.Verb = "deletecollection"
	}
	return c
}

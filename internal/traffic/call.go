package traffic

import (
	"net/http"
	"net/url"
	"strings"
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
	c := Call{Verb: strings.ToLower(method), URI: uri}
	route, rawQuery, _ := strings.Cut(uri, "?")
	parts := strings.Split(strings.Trim(route, "/"), "/")
	switch {
	case len(parts) >= 3 && parts[0] == "api":
		parts = parts[2:]
	case len(parts) >= 4 && parts[0] == "apis":
		c.Group, parts = parts[1], parts[3:]
	default:
		return c
	}
	c.Verb = methodVerbs[method]
	if len(parts) > 1 && (parts[0] == "watch" || parts[0] == "proxy") {
		c.Verb, parts = parts[0], parts[1:]
	}
	if parts[0] == "namespaces" && len(parts) > 1 {
		c.Namespace = parts[1]
		if len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" {
			parts = parts[2:]
		}
	}
	parts = append(parts, "", "")
	c.Resource, c.Name = parts[0], parts[1]
	if c.Verb != "proxy" {
		c.Subresource = parts[2]
	}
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

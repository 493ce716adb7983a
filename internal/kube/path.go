package kube

import (
	"path"
	"strings"
)

// Target is what a request's path refers to. Without a Resource, it is something else, such as /readyz or discovery.
type Target struct {
	Group, Namespace, Resource, Name, Subresource string
	// Verb is "watch" or "proxy" in the old form of those paths, which begins with it.
	Verb string
}

// TargetOf reads a path as the API server does.
func TargetOf(unescaped string) (t Target) {
	parts := strings.Split(path.Clean("/" + unescaped)[1:], "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		t.Group, parts = parts[1], parts[3:]
	default:
		return t
	}
	if parts[0] == "watch" || parts[0] == "proxy" {
		t.Verb, parts = parts[0], parts[1:]
	}
	if len(parts) > 1 && parts[0] == Namespaces.Name {
		t.Namespace = parts[1]
		if len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize" { // which are the namespace's own
			parts = parts[2:]
		}
	}
	parts = append(parts, "", "", "")
	t.Resource, t.Name, t.Subresource = parts[0], parts[1], parts[2]
	return t
}

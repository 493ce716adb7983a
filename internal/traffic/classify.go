package traffic

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/profiles"
)

// Watch is the verb of a watch. The others are a profile's, but for the odd one that no profile has.
const Watch profiles.Verb = "watch"

// Selectivity is all that is kept of a selector.
type Selectivity uint8

// How much a selector lets through.
const (
	Everything Selectivity = iota
	Some
	Single // one object, or one node's
)

// Form is what tells one kind of request from another. It holds no name of an object or a namespace, and no selector.
type Form struct {
	Verb profiles.Verb
	// Resource is as kubectl spells it, such as deployments.apps. Path takes its place for a non-resource URL.
	Resource, Path string
	Subresource    profiles.Subresource
	Read           profiles.Read
	Limit          int32
	Selectivity    Selectivity
	// LaterPage marks a list that continues another.
	LaterPage, DryRun, AllNamespaces, Bookmarks bool
}

// Target is what the request goes to, such as pods/status or /readyz.
func (f Form) Target() string {
	if f.Subresource != "" {
		return f.Resource + "/" + string(f.Subresource)
	}
	return f.Resource + f.Path
}

// ResourceName spells a resource as a Form does. The two views of Events are one resource.
func ResourceName(group, resource string) string {
	if group == "" || group == "events.k8s.io" && resource == "events" {
		return resource
	}
	return resource + "." + group
}

// Classify gives a call's form and, for a watch, the timeout that it asks for.
func Classify(c Call) (Form, time.Duration) {
	route, rawQuery, _ := strings.Cut(c.URI, "?")
	f := Form{Verb: profiles.Verb(c.Verb)}
	if c.Resource == "" {
		f.Path = pathOf(strings.TrimSuffix(route, "/"))
		return f, 0
	}
	query, _ := url.ParseQuery(rawQuery) // like the server, use the pairs that are well formed
	f.Resource, f.Subresource = ResourceName(c.Group, c.Resource), profiles.Subresource(c.Subresource)
	f.DryRun = query.Get("dryRun") != "" && f.Verb != Watch && f.Verb.Class() == profiles.ClassMutating
	switch f.Verb {
	case profiles.Get:
		f.Read = freshness(query)
	case profiles.Patch:
		if query.Has("force") { // the content type is not logged, but only an apply has this
			f.Verb = profiles.Apply
		}
	case profiles.List:
		f.AllNamespaces, f.Selectivity = c.Namespace == "", selectivityOf(c, query)
		f.Limit, f.Read = positive(query.Get("limit")), freshness(query)
		if query.Get("continue") != "" {
			f.LaterPage, f.Read = true, profiles.Consistent
		}
	case Watch:
		f.AllNamespaces, f.Selectivity = c.Namespace == "", selectivityOf(c, query)
		timeout := time.Duration(positive(query.Get("timeoutSeconds"))) * time.Second
		// An informer goes on watching after the initial events, and always sets a timeout.
		if isTrue(query.Get("sendInitialEvents")) && timeout == 0 {
			f.Verb, f.Read = profiles.List, profiles.WatchList
			break
		}
		f.Bookmarks = isTrue(query.Get("allowWatchBookmarks"))
		return f, timeout
	}
	return f, 0
}

// The discovery of an API group and of one of its versions, whichever they are.
const (
	groupPath   = "/apis/*"
	versionPath = "/apis/*/*"
)

// commonPaths are on every server, the core included, and any user who is logged in may get them.
var commonPaths = []string{"/healthz", "/livez", "/readyz", "/version", "/api", "/api/v1", "/apis"}

// pathOf keeps only well-known words of a path, since anybody can ask for any.
func pathOf(route string) string {
	switch rest, ofGroup := strings.CutPrefix(route, "/apis/"); {
	case ofGroup && strings.Count(rest, "/") == 0:
		return groupPath
	case ofGroup && strings.Count(rest, "/") == 1:
		return versionPath
	case route == "/metrics" || slices.Contains(commonPaths, route):
		return route
	}
	for _, tree := range []string{"/openapi/", "/debug/"} {
		if strings.HasPrefix(route, tree) {
			return tree + "*"
		}
	}
	return "/*"
}

func freshness(query url.Values) profiles.Read {
	version, match := query.Get("resourceVersion"), query.Get("resourceVersionMatch")
	exact := match == "Exact" || match == "" && version != "0" && positive(query.Get("limit")) > 0
	if version == "" || exact {
		return profiles.Consistent
	}
	return profiles.Cached
}

func selectivityOf(c Call, query url.Values) Selectivity {
	byField := query.Get("fieldSelector")
	for term := range strings.SplitSeq(byField, ",") {
		if field, value, _ := strings.Cut(term, "="); (field == "metadata.name" || field == "spec.nodeName") && strings.Trim(value, "=") != "" {
			return Single
		}
	}
	if c.Name != "" {
		return Single
	}
	// A selector that only excludes, like the scheduler's for finished pods, keeps nearly all.
	if strings.Count(byField, "=") > strings.Count(byField, "!=") {
		return Some
	}
	requirements, _ := labels.ParseToRequirements(query.Get("labelSelector")) // a malformed one narrows nothing
	for _, r := range requirements {
		wholeSet := r.Key() == "cpload/run-id" || r.Key() == "cpload/set"
		if !wholeSet && !r.Matches(labels.Set{}) {
			return Some
		}
	}
	return Everything
}

func positive(text string) int32 {
	n, _ := strconv.ParseInt(text, 10, 32) // 0 if malformed, the nearest if out of range
	return int32(max(n, 0))
}

// isTrue reads a parameter as the API server does.
func isTrue(text string) bool { return text != "" && text != "0" && !strings.EqualFold(text, "false") }

func (f Form) selection() profiles.Selection {
	selection := profiles.Selection{Scope: profiles.NamespaceScope}
	if f.AllNamespaces {
		selection.Scope = profiles.ClusterScope
	}
	switch f.Selectivity {
	case Some:
		selection.LabelSelector = "cpload/bucket=0"
	case Single:
		selection.FieldSelector = "metadata.name=cpload-none"
	}
	return selection
}

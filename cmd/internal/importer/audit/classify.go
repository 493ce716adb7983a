package audit

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer/auditlog"
	"github.com/cpload/kubectl-cpload/profiles"
)

// reason says why requests are not in the profile.
type reason string

const (
	outsideWindow    reason = "outside --since and --until"
	otherUser        reason = "from users that --user or --exclude-user leaves out"
	loopback         reason = "the API server's requests to itself"
	ownSetup         reason = "set-up and clean-up by kubectl cpload"
	nonResource      reason = "non-resource URLs that not every server offers to every user, such as /metrics"
	otherSubresource reason = "subresources other than status and scale, such as log, exec, binding and token"
	review           reason = "reviews, which store nothing"
	otherVerb        reason = "verbs that a profile cannot send"
	tooVaried        reason = "past the most clients, kinds or forms of request that are told apart; narrow the log with --user or --since"
	quietGroup       reason = "from quieter groups; raise --top to keep them"
	rareShape        reason = "the rarest requests of groups that send many different ones"
	briefWatch       reason = "watches that were open for less than half of the time"
	untimedWatch     reason = "watches whose length the log does not give"
	strayPage        reason = "later pages of lists that are not in the profile"
)

// Two things that a log holds beside the verbs of a profile.
const (
	watch profiles.Verb = "watch"
	page  profiles.Verb = "page"
)

// What carries over from a log. Each value is taken from its list, so that none of an event's text is kept.
var (
	subresources     = []profiles.Subresource{"", profiles.Status, profiles.Scale}
	subresourceVerbs = []profiles.Verb{profiles.Get, profiles.Update, profiles.Patch}
	objectVerbs      = append([]profiles.Verb{profiles.Create, profiles.Delete, profiles.DeleteCollection, profiles.List, watch}, subresourceVerbs...)
	// paths are on every server, the core included, and any user who is logged in may get them.
	paths = []string{"/healthz", "/livez", "/readyz", "/version", "/api", "/api/v1", "/apis"}
)

// portablePath sends the discovery of any API group to one that every server has.
func portablePath(route string) (string, bool) {
	switch rest, ofGroup := strings.CutPrefix(route, "/apis/"); {
	case ofGroup && strings.Count(rest, "/") == 0:
		return "/apis/apps", true
	case ofGroup && strings.Count(rest, "/") == 1:
		return "/apis/apps/v1", true
	}
	return oneOf(paths, route)
}

func oneOf[T ~string](known []T, text string) (T, bool) {
	if at := slices.Index(known, T(text)); at >= 0 {
		return known[at], true
	}
	return "", false
}

// selectivity is all that is kept of a selector.
type selectivity uint8

const (
	everything selectivity = iota
	some
	single // one object, or one node's
)

// shape is what tells one line of a group's requests or watches from another.
type shape struct {
	kind                             *kind // nil for a get of a path
	path                             string
	subresource                      profiles.Subresource
	verb                             profiles.Verb
	read                             profiles.Read
	limit                            int32
	selectivity                      selectivity
	dryRun, allNamespaces, bookmarks bool
}

var reviews = []string{
	"tokenreviews", "selfsubjectreviews", "subjectaccessreviews", "selfsubjectaccessreviews",
	"localsubjectaccessreviews", "selfsubjectrulesreviews",
}

// classify leaves the shape's kind to the caller. The duration is a watch's timeout.
func classify(e *auditlog.Event) (shape, time.Duration, reason) {
	route, rawQuery, _ := strings.Cut(e.URI, "?")
	if e.Resource == "" {
		if path, known := portablePath(strings.TrimSuffix(route, "/")); known && e.Verb == "get" {
			return shape{verb: profiles.Get, path: path}, 0, ""
		}
		return shape{}, 0, nonResource
	}
	query, _ := url.ParseQuery(rawQuery) // like the server, use the pairs that are well formed
	subresource, known := oneOf(subresources, e.Subresource)
	s := shape{subresource: subresource}
	switch {
	case !known:
		return s, 0, otherSubresource
	case strings.HasSuffix(e.Group, ".k8s.io") && slices.Contains(reviews, e.Resource):
		return s, 0, review
	}
	verbs := objectVerbs
	if subresource != "" {
		verbs = subresourceVerbs
	}
	if s.verb, known = oneOf(verbs, e.Verb); !known {
		return s, 0, otherVerb
	}
	s.dryRun = query.Get("dryRun") != "" && s.verb != watch && s.verb.Class() == profiles.ClassMutating
	switch s.verb {
	case profiles.Get:
		s.read = freshness(query)
	case profiles.Update, profiles.Patch:
		if subresource == profiles.Scale { // the only write to it that a profile has
			s.verb = profiles.Patch
		} else if s.verb == profiles.Patch && query.Has("force") { // the content type is not logged, but only an apply has this
			s.verb = profiles.Apply
		}
	case profiles.DeleteCollection:
		if s.dryRun || e.Resource == "namespaces" {
			return s, 0, otherVerb
		}
		s.limit = 1 // a log does not say how many objects went
	case profiles.List:
		s.allNamespaces, s.selectivity = e.Namespace == "", selectivityOf(e, query)
		s.limit, s.read = positive(query.Get("limit")), freshness(query)
		if query.Get("continue") != "" {
			s.verb, s.read = page, profiles.Consistent
		}
	case watch:
		s.allNamespaces, s.selectivity = e.Namespace == "", selectivityOf(e, query)
		timeout := time.Duration(positive(query.Get("timeoutSeconds"))) * time.Second
		// An informer goes on watching after the initial events, and always sets a timeout.
		if isTrue(query.Get("sendInitialEvents")) && timeout == 0 {
			s.verb, s.read = profiles.List, profiles.WatchList
			break
		}
		s.bookmarks = isTrue(query.Get("allowWatchBookmarks"))
		return s, timeout, ""
	}
	return s, 0, ""
}

func freshness(query url.Values) profiles.Read {
	version, match := query.Get("resourceVersion"), query.Get("resourceVersionMatch")
	exact := match == "Exact" || match == "" && version != "0" && positive(query.Get("limit")) > 0
	if version == "" || exact {
		return profiles.Consistent
	}
	return profiles.Cached
}

func selectivityOf(e *auditlog.Event, query url.Values) selectivity {
	byField := query.Get("fieldSelector")
	for term := range strings.SplitSeq(byField, ",") {
		if field, value, _ := strings.Cut(term, "="); (field == "metadata.name" || field == "spec.nodeName") && strings.Trim(value, "=") != "" {
			return single
		}
	}
	if e.Name != "" {
		return single
	}
	// A selector that only excludes, like the scheduler's for finished pods, keeps nearly all.
	if strings.Count(byField, "=") > strings.Count(byField, "!=") {
		return some
	}
	requirements, _ := labels.ParseToRequirements(query.Get("labelSelector")) // a malformed one narrows nothing
	for _, r := range requirements {
		wholeSet := r.Key() == "cpload/run-id" || r.Key() == "cpload/set"
		if !wholeSet && !r.Matches(labels.Set{}) {
			return some
		}
	}
	return everything
}

func positive(text string) int32 {
	n, _ := strconv.ParseInt(text, 10, 32) // 0 if malformed, the nearest if out of range
	return int32(max(n, 0))
}

// isTrue reads a parameter as the API server does.
func isTrue(text string) bool { return text != "" && text != "0" && !strings.EqualFold(text, "false") }

func (s shape) selection() profiles.Selection {
	selection := profiles.Selection{Scope: profiles.NamespaceScope}
	if s.allNamespaces {
		selection.Scope = profiles.ClusterScope
	}
	switch s.selectivity {
	case some:
		selection.LabelSelector = "cpload/bucket=0"
	case single:
		selection.FieldSelector = "metadata.name=cpload-none"
	}
	return selection
}

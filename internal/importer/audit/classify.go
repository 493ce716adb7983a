package audit

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/internal/importer/auditlog"
	"github.com/cpload/kubectl-cpload/profiles"
)

// reason says why requests are not in the profile.
type reason string

const (
	outsideWindow    reason = "outside --since and --until"
	otherUser        reason = "from users that --user or --exclude-user leaves out"
	loopback         reason = "the API server's requests to itself"
	ownSetup         reason = "set-up and clean-up by kubectl cpload"
	nonResource      reason = "non-resource URLs, such as discovery, health and metrics"
	otherSubresource reason = "subresources other than status, such as log, exec, scale, binding and token"
	deleteCollection reason = "deletecollection"
	review           reason = "reviews, which store nothing"
	dryRun           reason = "dry runs, which store nothing"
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

// The verbs in a log that carry over.
var (
	statusVerbs = []profiles.Verb{profiles.Get, profiles.Update, profiles.Patch}
	objectVerbs = []profiles.Verb{profiles.Get, profiles.Update, profiles.Patch, profiles.Create, profiles.Delete, profiles.List, watch}
)

// selectivity is all that is kept of a selector.
type selectivity uint8

const (
	everything selectivity = iota
	some
	single // one object, or one node's
)

// shape is what tells one line of a group's requests or watches from another.
type shape struct {
	kind                             *kind
	verb                             profiles.Verb
	read                             profiles.Read
	limit                            int32
	selectivity                      selectivity
	status, allNamespaces, bookmarks bool
}

var reviews = []string{
	"tokenreviews", "selfsubjectreviews", "subjectaccessreviews", "selfsubjectaccessreviews",
	"localsubjectaccessreviews", "selfsubjectrulesreviews",
}

// classify leaves the shape's kind to the caller. The duration is a watch's timeout.
func classify(e *auditlog.Event) (shape, time.Duration, reason) {
	_, rawQuery, _ := strings.Cut(e.URI, "?")
	query, _ := url.ParseQuery(rawQuery) // like the server, use the pairs that are well formed
	s := shape{status: e.Subresource == "status"}
	switch {
	case e.Resource == "":
		return s, 0, nonResource
	case e.Subresource != "" && !s.status:
		return s, 0, otherSubresource
	case e.Verb == "deletecollection":
		return s, 0, deleteCollection
	case strings.HasSuffix(e.Group, ".k8s.io") && slices.Contains(reviews, e.Resource):
		return s, 0, review
	case query.Get("dryRun") != "":
		return s, 0, dryRun
	}
	verbs := objectVerbs
	if s.status {
		verbs = statusVerbs
	}
	// Taking the verb from the list lets go of the event's text.
	at := slices.Index(verbs, profiles.Verb(e.Verb))
	if at < 0 {
		return s, 0, otherVerb
	}
	switch s.verb = verbs[at]; s.verb {
	case profiles.Get:
		s.read = freshness(query)
	case profiles.Patch:
		// The content type is not logged, but only an apply may have this parameter.
		if query.Has("force") {
			s.verb = profiles.Apply
		}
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

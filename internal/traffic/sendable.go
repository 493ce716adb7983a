package traffic

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Reason says why requests are not in a profile.
type Reason string

// TooVaried is the reason for requests that a Table has no room for.
const TooVaried Reason = "past the most clients, kinds or forms of request that are told apart; narrow the log with --user or --since"

const (
	loopback         Reason = "the API server's requests to itself"
	ownSetup         Reason = "set-up and clean-up by kubectl cpload"
	nonResource      Reason = "non-resource URLs that not every server offers to every user, such as /metrics"
	otherSubresource Reason = "subresources other than status and scale, such as log, exec, binding and token"
	review           Reason = "reviews, which store nothing"
	otherVerb        Reason = "verbs that a profile cannot send"
	quietGroup       Reason = "from quieter groups; raise --top to keep them"
	rareShape        Reason = "the rarest requests of groups that send many different ones"
	briefWatch       Reason = "watches that were open for less than half of the time"
	strayPage        Reason = "later pages of lists that are not in the profile"
)

var (
	subresourceVerbs = []profiles.Verb{profiles.Get, profiles.Update, profiles.Patch, profiles.Apply}
	objectVerbs      = append([]profiles.Verb{profiles.Create, profiles.Delete, profiles.DeleteCollection, profiles.List, Watch}, subresourceVerbs...)
	// portablePaths sends the discovery of any API group to one that every server has.
	portablePaths = map[string]string{groupPath: "/apis/apps", versionPath: "/apis/apps/v1"}
)

// leftOut says why a profile cannot send such requests, or returns "".
func (k Key) leftOut() Reason {
	name, group, _ := strings.Cut(k.Resource, ".")
	switch {
	case k.User == "system:apiserver":
		return loopback
	case k.Who == Who{Agent: "setup", Own: true}:
		return ownSetup
	case k.Resource == "" && k.Verb == profiles.Get && (portablePaths[k.Path] != "" || slices.Contains(commonPaths, k.Path)):
		return ""
	case k.Resource == "":
		return nonResource
	case k.Subresource != "" && k.Subresource != profiles.Status && k.Subresource != profiles.Scale:
		return otherSubresource
	case kube.IsReview(group, name):
		return review
	case !slices.Contains(objectVerbs, k.Verb), k.Subresource != "" && !slices.Contains(subresourceVerbs, k.Verb),
		k.Verb == profiles.DeleteCollection && (k.DryRun || name == "namespaces"):
		return otherVerb
	}
	return ""
}

// sendable is the nearest form that a profile has. k is nil for a path.
func (f Form) sendable(k *kind) Form {
	f.Path = cmp.Or(portablePaths[f.Path], f.Path)
	if f.Subresource == profiles.Scale && f.Verb != profiles.Get {
		f.Verb = profiles.Patch // the only write to it that a profile has
	}
	if f.Verb == profiles.DeleteCollection {
		f.Limit = 1 // no source says how many objects went
	}
	if k != nil && !k.has(f.Subresource) {
		f.Subresource = ""
	}
	return f
}

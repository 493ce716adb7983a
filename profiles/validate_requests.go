package profiles

import (
	"encoding/json"
	"math"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

const (
	// maxBatch keeps the selector that names a deletecollection's objects within a URL.
	maxBatch      = 500
	maxPathLength = 2000
)

func (c *checker) request(path string, r Request) {
	if r.Path == "" {
		c.refers(path+".objects", "set", r.Objects, c.setNames)
	}
	c.require(r.Weight > 0 && r.Weight <= maxWeight, path+".weight", "must be above 0 and at most %g", maxWeight)
	oneOf(c, path+".verb", r.Verb, verbs)
	if !slices.Contains(verbs, r.Verb) {
		return
	}
	only := func(field string, given, applies bool, to string) {
		c.require(applies || !given, path+"."+field, "applies to %s, not to %s; remove it", to, r.Verb)
	}
	reading := r.Verb.Class() == ClassRead
	only("read", r.Read != "", reading, "get and list")
	only("metadataOnly", r.MetadataOnly, reading, "get, list and watches")
	only("limit", r.Limit != 0, r.Verb == List || r.Verb == DeleteCollection, "list and deletecollection")
	only("pages", r.Pages != 0, r.Verb == List, "list")
	only("scope", r.Scope != "", r.Verb == List, "list and watches")
	only("labelSelector", r.LabelSelector != "", r.Verb == List, "list and watches")
	only("fieldSelector", r.FieldSelector != "", r.Verb == List, "list and watches")
	only("patchType", r.PatchType != "", r.Verb == Patch, "patch")
	if r.Expect != "" {
		oneOf(c, path+".expect", r.Expect, refusals)
	}
	only("subresource", r.Subresource == Token, r.Verb == Create, "create, when it is token")
	only("subresource", r.Subresource != "" && r.Subresource != Token, !slices.Contains([]Verb{List, Create, Delete, DeleteCollection}, r.Verb), "get, update, patch and apply")
	if r.Subresource != "" {
		oneOf(c, path+".subresource", r.Subresource, subresources)
	}
	only("path", r.Path != "", r.Verb == Get, "get")
	only("body", r.Body != "", r.Verb == Patch, "patch")
	only("dryRun", r.DryRun, !reading && r.Verb != DeleteCollection, "create, update, patch, apply and delete")
	only("unchanged", r.Unchanged, r.Verb == Apply, "apply")
	if r.Unchanged {
		c.unchanged(path+".unchanged", r)
	}
	only("conditional", r.Conditional, r.Verb == Update, "update")
	if r.Subresource == Scale {
		only("subresource", true, r.Verb == Get || r.Verb == Patch, "get and patch, when it is scale")
	}
	if r.Path != "" {
		c.path(path, r)
		return
	}
	if r.Verb == DeleteCollection {
		between(c, path+".limit", r.Limit, 1, maxBatch)
	}
	if r.Body != "" {
		c.variablesIn(path+".body", string(r.Body))
		c.require(json.Valid([]byte(r.Body)) && (r.Body[0] == '[') == (r.PatchType == JSONPatch), path+".body",
			"must be a list of operations with patchType: json, and otherwise an object")
	}
	if r.Read == WatchList {
		only("read", true, r.Verb == List, "list, when it is watch-list")
		c.require(r.Limit == 0, path+".limit", "does not apply to a watch-list, which has no pages; remove it")
	}
	if reading {
		oneOf(c, path+".read", r.Read, reads)
	}
	if r.Verb == List {
		between(c, path+".limit", r.Limit, 0, math.MaxInt32)
		between(c, path+".pages", r.Pages, 0, math.MaxInt32)
		c.require(r.Pages == 0 || r.Limit != 0, path+".pages", "needs a limit, which is the size of a page")
		c.selection(path, r.Selection)
	}
	if r.Verb == Patch {
		oneOf(c, path+".patchType", r.PatchType, patchTypes)
	}
	set, known := c.sets[r.Objects]
	switch {
	case !known:
	case set.Existing && !reading:
		c.Addf(path+".verb", "%s would write to the existing set %s, which is only ever read; use a generated set", r.Verb, strictyaml.Quote(set.Name))
	case set.Count == 0 && r.Verb != List && (r.Verb != Create || r.Subresource == Token) && !r.UsesPool():
		c.Addf(path+".objects", "%s needs an object, but the set %s has count 0; raise it", r.Verb, strictyaml.Quote(set.Name))
	}
}

// unchanged refuses an apply that would have another request's change to undo.
func (c *checker) unchanged(path string, apply Request) {
	c.require(apply.Subresource == "", path, "excludes subresource; keep one or the other")
	numbered := strings.Contains(string(c.sets[apply.Objects].Template), "$(write.number)")
	undone := slices.ContainsFunc(c.spec.Clients, func(g Group) bool {
		return slices.ContainsFunc(g.Requests, func(r Request) bool {
			return r.Objects == apply.Objects && r.Stores() && r.Subresource != Status && (r.Body != "" || r.Verb == Apply && numbered)
		})
	})
	c.require(!undone, path, "other requests change the fields of %s, and this would change them back; give it a set of its own",
		strictyaml.Quote(apply.Objects))
}

func (c *checker) selection(path string, s Selection) {
	oneOf(c, path+".scope", s.Scope, scopes)
	if _, err := labels.Parse(s.LabelSelector); err != nil {
		c.Addf(path+".labelSelector", "not a selector like app=web,tier!=db: %v", err)
	}
	if _, err := fields.ParseSelector(s.FieldSelector); err != nil {
		c.Addf(path+".fieldSelector", "not a selector like metadata.name=web: %v", err)
	}
}

func (c *checker) path(at string, r Request) {
	c.text(at+".path", r.Path)
	c.require(r.Objects == "" && r.Read == "" && r.Subresource == "" && !r.MetadataOnly, at+".path", "excludes objects, read, subresource and metadataOnly; keep one or the other")
	target, err := url.ParseRequestURI(r.Path)
	switch {
	case len(r.Path) > maxPathLength:
		c.Addf(at+".path", "is longer than the limit of %d characters", maxPathLength)
	case err != nil || target.RequestURI() != r.Path || strings.HasPrefix(r.Path, "//") || strings.ContainsAny(r.Path, " #") || slices.Contains(strings.Split(target.Path, "/"), ".."):
		c.Addf(at+".path", "%s is not a path like /readyz or /api/v1/nodes?limit=1; start it with one slash, and escape it as in a URL", strictyaml.Quote(r.Path))
	case target.Query().Has("watch") || target.Query().Has("follow"):
		c.Addf(at+".path", `a stream is not a request; list a watch under the group's "watches"`)
	}
}

// conditionalUpdates keeps an update that must not conflict apart from those that are meant to.
func (c *checker) conditionalUpdates() {
	conditional := map[string]bool{}
	for i, g := range c.spec.Clients {
		for j, r := range g.Requests {
			if first, seen := conditional[r.Objects]; r.Verb == Update && seen {
				c.require(first == r.Conditional, item(item("spec.clients", i)+".requests", j), "some updates of %s are conditional and some are not; make them alike", strictyaml.Quote(r.Objects))
			} else if r.Verb == Update {
				conditional[r.Objects] = r.Conditional
			}
		}
	}
}

package kperf

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/profiles"
	"github.com/cpload/kubectl-cpload/profiles/compose"
)

// mix gives g the requests that carry over, and returns the part of all shares that they have.
func (c *converter) mix(path string, entries []entry, g *profiles.Group) float64 {
	var all, kept float64
	for i, e := range entries {
		within(c, compose.Item(path, i)+".shares", e.Shares, 0, math.MaxInt32)
		all += float64(e.Shares)
	}
	if all <= 0 {
		c.Addf(path, "needs a request with shares above 0")
		return 0
	}
	for i, e := range entries {
		if len(c.sets) > maxSets {
			c.Addf(path, "go to more than %s sets of objects, the most that a profile can hold", humanize.Comma(maxSets))
			break
		}
		r := &request{converter: c, group: g, path: compose.Item(path, i), shares: float64(e.Shares), part: float64(e.Shares) / all}
		before := len(g.Requests)
		if r.convert(e); len(g.Requests) > before {
			kept += r.shares
		}
	}
	return kept / all
}

// request converts one entry of a spec's requests.
type request struct {
	*converter
	group        *profiles.Group
	path         string
	shares, part float64
}

func (r *request) convert(e entry) {
	type form struct {
		key     string
		given   bool
		convert func()
	}
	given := slices.DeleteFunc([]form{
		{"staleList", e.StaleList != nil, func() { r.list(e.StaleList, profiles.Cached) }},
		{"quorumList", e.QuorumList != nil, func() { r.list(e.QuorumList, profiles.Consistent) }},
		{"watchList", e.WatchList != nil, func() { r.list(e.WatchList, profiles.WatchList) }},
		{"staleGet", e.StaleGet != nil, func() { r.get(e.StaleGet, profiles.Cached) }},
		{"quorumGet", e.QuorumGet != nil, func() { r.get(e.QuorumGet, profiles.Consistent) }},
		{"put", e.Put != nil, func() { r.put(e.Put) }},
		{"patch", e.Patch != nil, func() { r.patch(e.Patch) }},
		{"postDel", e.PostDel != nil, func() { r.postDel(e.PostDel) }},
		{"getPodLog", e.GetPodLog != nil, func() { r.leaveOut("a log comes from a kubelet, not from the control plane") }},
	}, func(f form) bool { return !f.given })
	switch {
	case len(given) > 1:
		r.Addf(r.path+"."+given[1].key, `shares an item with %s; start each request with "- "`, given[0].key)
	case len(given) == 0:
		r.leaveOut("it holds no known kind of request")
	case r.shares == 0:
		r.path += "." + given[0].key
		r.leaveOut("it has no shares, so kperf never sends it")
	default:
		r.path += "." + given[0].key
		given[0].convert()
	}
}

func (r *request) from() string { return fmt.Sprintf("%s (%.3g%% of requests)", r.path, 100*r.part) }

func (r *request) leaveOut(why string) { r.note("", r.from(), "left out: %s", why) }

// differs notes a difference above the request that is added next.
func (r *request) differs(format string, args ...any) {
	group := compose.Item("spec.clients", len(r.profile.Spec.Clients))
	r.note(compose.Item(group+".requests", len(r.group.Requests)), r.from(), format, args...)
}

func (r *request) add(request profiles.Request, part float64) {
	if request.Weight = tidy(r.shares * part); request.Weight > 0 {
		r.group.Requests = append(r.group.Requests, request)
	}
}

// either takes the value of a field that has had two names.
func either[T comparable](r *request, name string, value T, oldName string, old T) T {
	var zero T
	if value != zero && old != zero && value != old {
		r.Addf(r.path+"."+oldName, "is the old name of %s, which has another value; keep one", name)
	}
	return cmp.Or(value, old)
}

func (r *request) list(l *list, read profiles.Read) {
	key, ok := r.target(l.Target)
	if !ok {
		return
	}
	within(r.converter, r.path+".limit", l.Limit, 0, math.MaxInt32)
	selection := profiles.Selection{
		LabelSelector: either(r, "selector", strings.TrimSpace(l.Selector), "seletor", strings.TrimSpace(l.OldSelector)),
		FieldSelector: strings.TrimSpace(l.FieldSelector),
	}
	if _, err := labels.Parse(selection.LabelSelector); err != nil {
		r.Addf(r.path+".selector", "%s is not a selector like app=web,tier!=db", strictyaml.Quote(selection.LabelSelector))
	}
	if _, err := fields.ParseSelector(selection.FieldSelector); err != nil {
		r.Addf(r.path+".fieldSelector", "%s is not a selector like metadata.name=web", strictyaml.Quote(selection.FieldSelector))
	}
	if key.namespace == "" {
		selection.Scope = profiles.ClusterScope
	}
	limit := l.Limit
	if limit > 0 && read == profiles.WatchList {
		r.differs("its limit is left out: a watch-list has no pages")
		limit = 0
	}
	pages := min(limit, 1) // kperf never asks for a second
	r.add(profiles.Request{Verb: profiles.List, Objects: r.existing(key), Read: read, Limit: limit, Pages: pages, Selection: selection}, 1)
}

func (r *request) get(g *get, read profiles.Read) {
	key, ok := r.target(g.Target)
	if !ok {
		return
	}
	name, below, nested := strings.Cut(strings.TrimSpace(g.Name), "/")
	subresource := profiles.Subresource(below)
	key.name = name
	switch {
	case key.name == "" || key.name == "." || key.name == ".." || strings.Contains(key.name, "%") || strings.ContainsFunc(key.name, blank):
		r.Addf(r.path+".name", "must be an object's name, not %s", strictyaml.Quote(g.Name))
	case nested && subresource != profiles.Status && subresource != profiles.Scale:
		r.leaveOut("its name leads to a subresource other than status and scale")
	default:
		r.add(profiles.Request{Verb: profiles.Get, Objects: r.existing(key), Read: read, Subresource: subresource}, 1)
	}
}

func (r *request) put(p *put) {
	within(r.converter, r.path+".keySpaceSize", p.KeySpaceSize, 1, maxObjects)
	size := either(r, "payloadSize", p.PayloadSize, "valueSize", p.ValueSize)
	if set, ok := r.generated(p.Target, p.Name, p.KeySpaceSize, size); ok {
		r.add(profiles.Request{Verb: profiles.Update, Objects: set}, 1)
	}
}

var patchTypes = map[string]profiles.PatchType{
	"json": profiles.JSONPatch, "merge": profiles.MergePatch, "strategic-merge": profiles.StrategicPatch,
}

func (r *request) patch(p *patch) {
	within(r.converter, r.path+".keySpaceSize", p.KeySpaceSize, 0, maxObjects)
	patchType, known := patchTypes[keyword(p.PatchType)]
	if !known {
		r.Addf(r.path+".patchType", "must be json, merge or strategic-merge, not %s", strictyaml.Quote(p.PatchType))
	}
	if set, ok := r.generated(p.Target, p.Name, max(p.KeySpaceSize, 1), 0); ok {
		body, fits := portableBody(p.Body, patchType, keyword(p.Resource) == "configmaps")
		if !fits {
			r.differs("its body is left out, since it could fail on generated objects or make something act on them: each patch changes one annotation")
		} else if body != "" {
			r.differs("each patch also changes an annotation, so it is stored even where kperf's would change nothing")
		}
		r.add(profiles.Request{Verb: profiles.Patch, Objects: set, PatchType: patchType, Body: body}, 1)
	}
}

func (r *request) postDel(p *postDel) {
	within(r.converter, r.path+".deleteRatio", p.DeleteRatio, 0, 0.5)
	set, ok := r.generated(p.Target, "", 0, p.PayloadSize)
	if !ok {
		return
	}
	if p.Pod != "" {
		r.differs("its pod settings are left out: generated pods are never scheduled")
	}
	if p.DeleteRatio < 0.5 {
		r.differs("objects do not pile up as with kperf: those beyond the set's pool are deleted, unmeasured")
	}
	r.add(profiles.Request{Verb: profiles.Create, Objects: set}, 1-p.DeleteRatio)
	r.add(profiles.Request{Verb: profiles.Delete, Objects: set}, p.DeleteRatio)
}

package engine

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/profiles"
)

var (
	methods = map[profiles.Verb]string{
		profiles.Get: http.MethodGet, profiles.List: http.MethodGet, profiles.Create: http.MethodPost, profiles.Update: http.MethodPut,
		profiles.Patch: http.MethodPatch, profiles.Apply: http.MethodPatch, profiles.Delete: http.MethodDelete,
	}
	patchMedia = map[profiles.PatchType]string{
		profiles.MergePatch:     "application/merge-patch+json",
		profiles.StrategicPatch: "application/strategic-merge-patch+json",
		profiles.JSONPatch:      "application/json-patch+json",
	}
)

const applyMedia = "application/apply-patch+yaml"

// operation is what all the requests made from one entry in a group's mix share.
type operation struct {
	profiles.Request
	set    *set
	method string
	// suffix follows the object's or the collection's path: any subresource, and the query.
	// laterSuffix is a list's, after its first page.
	suffix, laterSuffix string
	protobufBody        bool
	kinds               []string
	// measured and unmeasured differ in the User-Agent.
	measured, unmeasured *client.Header
	series               []*record.Series // by stage; nil where it is not measured
}

func (g *group) newOperation(r profiles.Request) *operation {
	e := g.engine
	set := e.sets[r.Objects]
	protobuf, streamed := set.Protobuf(g.Group), r.Read == profiles.WatchList
	op := &operation{Request: r, set: set, method: methods[r.Verb], kinds: set.Kinds(r.Verb == profiles.List)}
	query, contentType := url.Values{}, client.JSON
	switch r.Verb {
	case profiles.Get:
		contentType = ""
	case profiles.List:
		query, contentType = set.Query(r.Selection), ""
		if r.Limit > 0 {
			query.Set("limit", strconv.Itoa(r.Limit))
		}
		op.laterSuffix = "?" + query.Encode() + "&continue="
	case profiles.Create, profiles.Update:
		if op.protobufBody = protobuf; protobuf {
			contentType = client.Protobuf
		}
	case profiles.Patch:
		contentType = patchMedia[r.PatchType]
	case profiles.Apply:
		query, contentType = url.Values{"fieldManager": {kube.FieldManager}, "force": {"true"}}, applyMedia
	case profiles.Delete:
		op.kinds = append(op.kinds, "Status")
	}
	if r.Read == profiles.Cached {
		query.Set("resourceVersion", "0")
	}
	if streamed {
		maps.Copy(query, url.Values{
			"watch": {"true"}, "sendInitialEvents": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersionMatch": {"NotOlderThan"},
		})
	}
	if r.Subresource != "" {
		op.suffix = "/" + string(r.Subresource)
	}
	if len(query) > 0 {
		op.suffix += "?" + query.Encode()
	}

	accept, gzip := client.Accept(protobuf, r.MetadataOnly, r.Verb == profiles.List && !streamed), g.Gzip && !streamed
	op.measured, op.unmeasured = client.NewHeader(g.agent, accept, contentType, gzip), client.NewHeader(e.setupAgent(), accept, contentType, gzip)
	op.series = make([]*record.Series, len(e.stages))
	for i, stage := range e.stages {
		if g.SendsIn(stage.Name) {
			op.series[i] = e.recorder.Series(record.Key{Stage: i, Clients: g.Name, Objects: r.Objects, Verb: r.Verb})
		}
	}
	return op
}

// pathOf is that of a request about one object.
func (op *operation) pathOf(o objects.Object) string {
	if op.Verb == profiles.Create {
		return op.set.PlaceOf(o).Path() + op.suffix
	}
	return op.set.PathOf(o) + op.suffix
}

// listPath is that of a list's first page or, with a token, of a later one.
func (op *operation) listPath(pick uint64, token string) string {
	path := op.set.Scoped(op.Scope, pick).Path()
	if token == "" {
		return path + op.suffix
	}
	return path + op.laterSuffix + url.QueryEscape(token)
}

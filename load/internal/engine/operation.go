package engine

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/load/internal/record"
	"github.com/cpload/kubectl-cpload/profiles"
)

var (
	methods = map[profiles.Verb]string{
		profiles.Get: http.MethodGet, profiles.List: http.MethodGet, profiles.Create: http.MethodPost, profiles.Update: http.MethodPut,
		profiles.Patch: http.MethodPatch, profiles.Apply: http.MethodPatch, profiles.Delete: http.MethodDelete, profiles.DeleteCollection: http.MethodDelete,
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
	set    *set // nil for a get of a path
	writer *objects.Writer
	method string
	// stores says that the request is meant to change what the server has stored.
	stores bool
	// suffix follows the object's or the collection's path: any subresource, and the query.
	// laterSuffix is a list's, after its first page.
	suffix, laterSuffix string
	kinds               []string
	// anyText says that a path's answer need not be a Kubernetes object.
	anyText bool
	// measured and unmeasured differ in the User-Agent.
	measured, unmeasured *client.Header
	series               []*record.Series // by stage; nil where it is not measured
	sampler              sampler
	// parts send the same request for each other document of the object.
	parts []*operation
}

func (g *group) newOperation(r profiles.Request) *operation {
	e := g.engine
	op := &operation{Request: r, set: e.sets[r.Objects], method: methods[r.Verb], series: make([]*record.Series, len(e.stages))}
	for i, stage := range e.stages {
		if g.SendsIn(stage.Name) {
			op.series[i] = e.recorder.Series(record.Key{Stage: i, Clients: g.Name, Objects: r.Subject(), Verb: r.Verb})
		}
	}
	accept, contentType := client.JSON+", */*", ""
	if op.set != nil {
		accept, contentType = op.address(g.Group)
	} else {
		route, _, _ := strings.Cut(r.Path, "?")
		target := kube.TargetOf(route)
		op.anyText = target.Resource == "" || target.Subresource != "" || target.Verb != ""
	}
	op.setHeaders(g, accept, contentType)
	if op.set != nil && r.ReachesParts() {
		for _, spec := range op.set.Parts {
			part := &operation{Request: r, set: e.sets[spec.Name], method: op.method}
			accept, contentType := part.address(g.Group)
			part.setHeaders(g, accept, contentType)
			op.parts = append(op.parts, part)
		}
	}
	return op
}

func (op *operation) setHeaders(g *group, accept, contentType string) {
	op.measured, op.unmeasured = client.NewHeader(g.agent, accept, contentType, g.Gzip), client.NewHeader(g.engine.setupAgent(), accept, contentType, g.Gzip)
}

// address works out the path's suffix and what may come back, and returns the media types.
func (op *operation) address(g profiles.Group) (accept, contentType string) {
	r, set := op.Request, op.set
	op.stores = r.Stores() && !set.Type.IsReview()
	protobuf, streamed := set.Protobuf(g), r.Read == profiles.WatchList
	op.kinds = set.Kinds(r.Verb == profiles.List)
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
		if protobuf && r.Subresource != profiles.Token {
			contentType = client.Protobuf
		}
	case profiles.Patch:
		contentType = patchMedia[r.PatchType]
	case profiles.Apply:
		query, contentType = url.Values{"fieldManager": {kube.FieldManager}, "force": {"true"}}, applyMedia
		if r.Unchanged {
			query.Set("fieldManager", objects.UnchangedManager)
		}
	case profiles.Delete:
		op.kinds = append(op.kinds, "Status")
	case profiles.DeleteCollection:
		op.kinds = nil // a list of any name, or a Status
	}
	if r.Verb.Class() == profiles.ClassMutating {
		op.writer = set.Writer(r, contentType == client.Protobuf)
	}
	if r.DryRun {
		query.Set("dryRun", metav1.DryRunAll)
	}
	switch r.Subresource {
	case profiles.Scale:
		op.kinds = []string{"Scale", "PartialObjectMetadata"}
	case profiles.Token:
		op.kinds = []string{"TokenRequest"}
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
	return client.Accept(protobuf, r.MetadataOnly, r.Verb == profiles.List && !streamed), contentType
}

// pathOf is that of a request about one object.
func (op *operation) pathOf(o objects.Object) string { return op.set.PathOf(o) + op.suffix }

func (op *operation) writePath(batch []objects.Object) string {
	switch {
	case op.Verb == profiles.Create && op.Subresource == "":
		return op.set.PlaceOf(batch[0]).Path() + op.suffix
	case op.Verb == profiles.DeleteCollection:
		return op.set.PlaceOf(batch[0]).Path() + "?" + op.set.Query(objects.Only(batch)).Encode()
	}
	return op.pathOf(batch[0])
}

// listPath is that of a list's first page or, with a token, of a later one.
func (op *operation) listPath(pick uint64, token string) string {
	path := op.set.Scoped(op.Scope, pick).Path()
	if token == "" {
		return path + op.suffix
	}
	return path + op.laterSuffix + url.QueryEscape(token)
}

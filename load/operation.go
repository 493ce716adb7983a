package load

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/cpload/kubectl-cpload/profiles"
)

const fieldManager = "cpload"

var patchMedia = map[profiles.PatchType]string{
	profiles.MergePatch:     "application/merge-patch+json",
	profiles.StrategicPatch: "application/strategic-merge-patch+json",
	profiles.JSONPatch:      "application/json-patch+json",
}

// operation builds the HTTP requests for one entry in a group's mix.
type operation struct {
	profiles.Request
	set      *objectSet
	protobuf bool
	// query is the same for every request; laterQuery is a list's, after its first page.
	query, laterQuery string
	// measured and unmeasured differ in the User-Agent.
	measured, unmeasured http.Header
	series               []*series // by stage; nil where it is not measured
}

func (s *Session) newOperation(group profiles.Group, r profiles.Request) *operation {
	set := s.set(r.Objects)
	op := &operation{Request: r, set: set, protobuf: usesProtobuf(group, set)}

	query := url.Values{}
	contentType := mediaJSON
	switch r.Verb {
	case profiles.Get:
		contentType = ""
	case profiles.List:
		contentType = ""
		query = set.selectors(r.LabelSelector, r.FieldSelector)
		if r.Limit > 0 {
			query.Set("limit", strconv.Itoa(r.Limit))
		}
		op.laterQuery = query.Encode()
	case profiles.Create, profiles.Update:
		if op.protobuf {
			contentType = mediaProtobuf
		}
	case profiles.Patch:
		contentType = patchMedia[r.PatchType]
	case profiles.Apply:
		contentType = "application/apply-patch+yaml"
		query = url.Values{"fieldManager": {fieldManager}, "force": {"true"}}
	}
	if r.Read == profiles.Cached {
		query.Set("resourceVersion", "0")
	}
	streamed := r.Read == profiles.WatchList
	if streamed {
		maps.Copy(query, url.Values{
			"watch": {"true"}, "sendInitialEvents": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersionMatch": {"NotOlderThan"},
		})
	}
	op.query = query.Encode()

	accept := acceptHeader(op.protobuf, r.MetadataOnly, r.Verb == profiles.List && !streamed)
	gzip := s.plan.wantsGzip(group) && !streamed
	op.measured = newHeader(userAgent(s.plan.options.Version, group.Name), accept, contentType, gzip)
	op.unmeasured = newHeader(s.admin.agent, accept, contentType, gzip)
	return op
}

func usesProtobuf(group profiles.Group, set *objectSet) bool {
	return group.ContentType == profiles.Protobuf && set.resource.builtIn()
}

// wantsGzip also honours a kubeconfig's disable-compression.
func (p *Plan) wantsGzip(group profiles.Group) bool {
	return group.Gzip && !p.clientConfig(group, 0).DisableCompression
}

func acceptHeader(protobuf, metadataOnly, list bool) string {
	var form string
	if metadataOnly {
		form = ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
		if list {
			form += "List"
		}
	}
	if protobuf {
		return mediaProtobuf + form + "," + mediaJSON + form
	}
	return mediaJSON + form
}

func (op *operation) header(measured bool) http.Header {
	if measured {
		return op.measured
	}
	return op.unmeasured
}

// list returns the request for a list's first page, or with a token for a later one.
func (op *operation) list(pick uint64, token string) request {
	r := request{
		method: http.MethodGet, query: op.query,
		path: op.set.resource.collection(op.set.scopeNamespace(op.Scope, pick)),
	}
	if token != "" {
		r.query = op.laterQuery + "&continue=" + url.QueryEscape(token)
	}
	return r
}

// scopeNamespace is the namespace of the nth list or watch with a scope.
func (s *objectSet) scopeNamespace(scope profiles.Scope, n uint64) string {
	if scope == profiles.ClusterScope {
		return s.wide
	}
	return s.namespaces[n%uint64(len(s.namespaces))]
}

func (op *operation) path(o object) string {
	if op.Subresource != "" {
		return op.set.path(o) + "/" + string(op.Subresource)
	}
	return op.set.path(o)
}

func (op *operation) get(o object) request {
	return request{method: http.MethodGet, path: op.path(o), query: op.query}
}

func (op *operation) write(o object, s stamp) (request, error) {
	if op.Subresource == profiles.Status {
		r, body := op.writeStatus(o, s)
		if body == nil {
			return r, nil
		}
		return op.encode(r, *body)
	}
	r := request{path: op.set.path(o), query: op.query}
	var body manifest
	switch op.Verb {
	case profiles.Delete:
		r.method, r.body = http.MethodDelete, deleteOptions
		return r, nil
	case profiles.Patch:
		r.method, r.body = http.MethodPatch, stampPatch(op.PatchType, s)
		return r, nil
	case profiles.Apply:
		r.method, r.body = http.MethodPatch, op.set.manifest(o).withAnnotation(stampAnnotation, s.String()).json()
		return r, nil
	case profiles.Create:
		r.method, r.path, body = http.MethodPost, op.set.collection(o), op.set.manifest(o)
	default:
		r.method, body = http.MethodPut, op.set.stored[o.n]
	}
	return op.encode(r, body.withAnnotation(stampAnnotation, s.String()))
}

func (op *operation) encode(r request, body manifest) (request, error) {
	if !op.protobuf {
		r.body = body.json()
		return r, nil
	}
	var err error
	r.body, err = body.protobuf(op.set.resource)
	return r, err
}

func stampPatch(kind profiles.PatchType, s stamp) []byte {
	if kind == profiles.JSONPatch {
		// Set-up gives every object a stamp, so the annotations exist.
		return []byte(`[{"op":"add","path":"/metadata/annotations/cpload~1stamp","value":"` + s.String() + `"}]`)
	}
	return []byte(`{"metadata":{"annotations":{"` + stampAnnotation + `":"` + s.String() + `"}}}`)
}

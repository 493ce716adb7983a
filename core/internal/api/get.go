package api

import (
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// getter answers a plain get without upstream's two main costs: its tracing, and encoding
// the same object again. Anything else, such as a table or a bad request, is upstream's.
func getter(resource *registry.Resource, scope *handlers.RequestScope) http.Handler {
	upstream, version := handlers.GetResource(resource.Storage(), scope), scope.Kind.GroupVersion()
	compact, _ := runtime.SerializerInfoForMediaType(scope.Serializer.SupportedMediaTypes(), runtime.ContentTypeJSON)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		query := req.URL.Query()
		wanted, format, err := negotiation.NegotiateOutputMediaType(req, scope.Serializer, scope)
		if err != nil || wanted.Convert != nil || query.Has("export") {
			upstream(w, req)
			return
		}
		info, _ := request.RequestInfoFrom(req.Context())
		found, err := resource.Find(req.Context(), info.Namespace, info.Name, query.Get("resourceVersion"))
		if err == nil && format.Serializer == compact.Serializer {
			if parts, shared := found.JSON(); shared && len(parts[0])+len(parts[1])+len(parts[2]) <= gzipAbove {
				w.Header().Set("Content-Type", runtime.ContentTypeJSON)
				for _, part := range parts {
					_, _ = w.Write(part) // the client has gone
				}
				return
			}
		}
		var obj runtime.Object
		if err == nil {
			obj, err = found.Object()
		}
		if err != nil {
			responsewriters.ErrorNegotiated(err, scope.Serializer, version, w, req)
			return
		}
		responsewriters.WriteObjectNegotiated(scope.Serializer, scope, version, w, req, http.StatusOK, obj, false)
	})
}

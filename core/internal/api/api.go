// Package api is the HTTP face of the core: authentication, routing, discovery
// and the self-reviews. The verbs are served by kube-apiserver's own handlers,
// so negotiation, patches, field management and errors are upstream's.
//
// Whoever has the token may do anything, as anyone.
package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/util/flowcontrol"
	"k8s.io/client-go/applyconfigurations"

	"github.com/cpload/kubectl-cpload/core/internal/flow"
	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// The defaults of kube-apiserver.
const (
	requestTimeout  = time.Minute
	minWatchTimeout = 30 * time.Minute
	maxBodyBytes    = 3 << 20
)

// Options configure a Handler.
type Options struct {
	Scheme *runtime.Scheme // from NewScheme
	// Token is the users', and LoopbackToken the core's own.
	Token, LoopbackToken string
	// TokenOwner is the registry's, for the tokens of service accounts.
	TokenOwner  func(token string, audiences []string) (user.Info, []string)
	Flow        flow.Filter
	ServiceTime ServiceTime
	// Admission returns the admission control of one write.
	Admission func(*http.Request) admission.Interface
	// FlowDump, if not nil, serves flow control's list of requests.
	FlowDump http.Handler
	// Metrics is what /metrics serves.
	Metrics *prometheus.Registry
	// Ready returns why the core cannot serve, or nil.
	Ready func(context.Context) error
}

// Handler serves the API. Resources may be installed while it does.
type Handler struct {
	http.Handler
	options Options
	codecs  serializer.CodecFactory
	types   typeConverter

	mu        sync.RWMutex
	endpoints map[route]*endpoint

	extensions atomic.Pointer[Extensions]

	// catalog describes the endpoints. It is built when first asked for.
	catalog atomic.Pointer[func() catalog]
	drain   drain
	meter   *meter
}

type route struct {
	schema.GroupVersionResource
	subresource string
}

// endpoint is one resource or subresource.
type endpoint struct {
	discovery metav1.APIResource
	kind      *registry.Kind          // nil for what is not stored
	verbs     map[string]http.Handler // by RequestInfo.Verb
}

// NewScheme returns the Go types of all that the API reads and writes.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(registry.AddToScheme, authorizationv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, fmt.Errorf("register the API types: %w", err)
	}
	return scheme, nil
}

// New returns a handler that serves discovery and the self-reviews.
func New(options Options) *Handler {
	h := &Handler{
		options: options,
		codecs: serializer.NewCodecFactory(options.Scheme,
			serializer.WithStreamingCollectionEncodingToJSON(), serializer.WithStreamingCollectionEncodingToProtobuf()),
		types: lazyTypes(options.Scheme, applyconfigurations.NewTypeConverter),
	}
	h.endpoints = h.reviews()
	h.meter = newMeter(options.Metrics, h.serves)
	h.changed()

	// From the inside out, in kube-apiserver's order.
	next := options.Flow(h.meter.inFlight(http.HandlerFunc(h.route)))
	next = h.meter.requests(h.drain.filter(next))
	next = h.withImpersonation(next)
	next = h.withToken(next)
	next = filters.WithWarningRecorder(next)
	next = filters.WithRequestDeadline(next, nil, nil, flow.LongRunning, h.codecs, requestTimeout)
	next = filters.WithCacheControl(next)
	next = filters.WithRequestInfo(next, &request.RequestInfoFactory{
		APIPrefixes:          sets.NewString("api", "apis"),
		GrouplessAPIPrefixes: sets.NewString("api"),
	})
	next = filters.WithRequestReceivedTimestamp(next)
	h.Handler = filters.WithAuditInit(next)
	return h
}

func (h *Handler) route(w http.ResponseWriter, req *http.Request) {
	if proxy := h.proxyOf(req); proxy != nil {
		flowcontrol.RequestDelegated(req.Context()) // a watch now costs the other server, and frees its seats here
		proxy.ServeHTTP(w, req)
		return
	}
	info, _ := request.RequestInfoFrom(req.Context())
	if info.Verb != "watch" {
		w, req.Body = quietWriter{w}, quietBody{req.Body}
	}
	if !info.IsResourceRequest {
		h.servePath(w, req)
		return
	}
	target := h.endpointOf(routeOf(info))
	if target == nil || !target.has(info) {
		h.refuse(w, req, http.StatusNotFound)
		return
	}
	handler := target.verbs[info.Verb]
	if handler == nil || !target.allows(info) {
		h.refuse(w, req, http.StatusMethodNotAllowed)
		return
	}
	handler.ServeHTTP(w, req)
}

// serves reports whether a resource exists.
func (h *Handler) serves(r route) bool {
	return h.endpointOf(r) != nil || h.delegated().lists(r)
}

func routeOf(info *request.RequestInfo) route {
	return route{schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}, info.Subresource}
}

func (h *Handler) endpointOf(r route) *endpoint {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.endpoints[r]
}

// namesObject goes by the path, since RequestInfo.Name is also set from a field selector.
func namesObject(info *request.RequestInfo) bool { return len(info.Parts) > 1 }

// has reports whether the path fits the endpoint's scope.
func (e *endpoint) has(info *request.RequestInfo) bool {
	switch {
	case len(info.Parts) > 3:
		return false
	case e.discovery.Namespaced:
		return info.Namespace != "" || !namesObject(info)
	default:
		return info.Namespace == "" || info.Resource == "namespaces" && strings.Count(info.Path, "/namespaces/") == 1
	}
}

// allows reports whether the verb fits the path.
func (e *endpoint) allows(info *request.RequestInfo) bool {
	switch info.Verb {
	case "create", "deletecollection":
		return namesObject(info) == (info.Subresource != "") && (info.Namespace != "") == e.discovery.Namespaced
	case "update", "patch":
		return namesObject(info)
	default:
		return true
	}
}

// refuse answers with kube-apiserver's stock status for a code.
func (h *Handler) refuse(w http.ResponseWriter, req *http.Request, code int) {
	h.writeError(w, req, apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false))
}

func (h *Handler) writeError(w http.ResponseWriter, req *http.Request, err error) {
	responsewriters.ErrorNegotiated(err, h.codecs, metav1.Unversioned, w, req)
}

func (h *Handler) write(w http.ResponseWriter, req *http.Request, version schema.GroupVersion, code int, obj runtime.Object) {
	responsewriters.WriteObjectNegotiated(h.codecs, negotiation.DefaultEndpointRestrictions, version, w, req, code, obj, false)
}

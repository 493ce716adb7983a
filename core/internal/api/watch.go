package api

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// watcher writes a plain watch from the request's own goroutine. Upstream's handler needs a second one and a channel,
// which are a large part of an event's cost. It gets the rest: tables, metadata only, WebSockets and bad requests.
func watcher(resource *registry.Resource, scope *handlers.RequestScope) http.Handler {
	upstream := handlers.ListResource(resource.Storage(), resource.Storage(), scope, true, minWatchTimeout)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		info, _ := request.RequestInfoFrom(req.Context())
		options, valid := watchOptions(req, scope)
		wanted, acceptable := negotiation.NegotiateMediaTypeOptions(req.Header.Get("Accept"), scope.Serializer.SupportedMediaTypes(), scope)
		flusher, canFlush := w.(http.Flusher)
		if !valid || !acceptable || !canFlush || wanted.Convert != nil || wanted.Accepted.StreamSerializer == nil || namesObject(info) || req.Header.Get("Upgrade") != "" {
			upstream(w, req)
			return
		}
		timeout := minWatchTimeout + rand.N(minWatchTimeout)
		if seconds := options.TimeoutSeconds; seconds != nil && *seconds != 0 {
			timeout = time.Duration(*seconds) * time.Second
		}
		ctx, cancel := context.WithTimeout(request.WithNamespace(req.Context(), info.Namespace), timeout)
		defer cancel()
		stream, err := resource.Stream(ctx, options)
		if err != nil {
			upstream(w, req) // which meets the same error, and words it
			return
		}
		contentType := wanted.Accepted.MediaType
		if contentType != runtime.ContentTypeJSON {
			contentType += ";stream=watch"
		}
		w.Header().Set("Content-Type", contentType)
		flusher.Flush()
		stream.Run(ctx, &eventWriter{w, flusher, scope, wanted.Accepted})
	})
}

// watchOptions reports whether the query is one that upstream's handler would accept.
func watchOptions(req *http.Request, scope *handlers.RequestScope) (_ *internalversion.ListOptions, valid bool) {
	var options internalversion.ListOptions
	if metascheme.ParameterCodec.DecodeParameters(req.URL.Query(), scope.MetaGroupVersion, &options) != nil {
		return nil, false
	}
	const withWatchList = true
	internalversion.SetListOptionsDefaults(&options, withWatchList)
	valid = len(metavalidation.ValidateListOptions(&options, withWatchList)) == 0
	if options.FieldSelector != nil {
		for _, term := range options.FieldSelector.Requirements() {
			_, _, err := scope.Convertor.ConvertFieldLabel(scope.Kind, term.Field, term.Value)
			valid = valid && err == nil
		}
	}
	return &options, valid
}

// eventWriter is a registry.Sink that writes to a response.
type eventWriter struct {
	io.Writer
	http.Flusher
	scope  *handlers.RequestScope
	format runtime.SerializerInfo
}

func (w *eventWriter) Send(eventType watch.EventType, obj runtime.Object) bool {
	encode := func(obj runtime.Object, out io.Writer) error { return w.encode(eventType, obj, out) }
	if shared, ok := obj.(runtime.CacheableObject); ok {
		return shared.CacheEncode(runtime.Identifier(w.format.MediaType), encode, w.Writer) == nil
	}
	return encode(obj, w.Writer) == nil
}

// encode writes one whole frame.
func (w *eventWriter) encode(eventType watch.EventType, obj runtime.Object, out io.Writer) error {
	serializers, version, stream := w.scope.Serializer, w.scope.Kind.GroupVersion(), w.format.StreamSerializer
	object, err := runtime.Encode(serializers.EncoderForVersion(w.format.Serializer, version), obj)
	if err != nil {
		return err
	}
	event := &metav1.WatchEvent{Type: string(eventType), Object: runtime.RawExtension{Raw: object}}
	frame, err := runtime.Encode(serializers.EncoderForVersion(stream.Serializer, version), event)
	if err == nil {
		_, err = stream.NewFrameWriter(out).Write(frame)
	}
	return err
}

package actor

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// apiObject is a typed or an unstructured object.
type apiObject interface {
	runtime.Object
	metav1.Object
}

// restClient speaks to the set's group and version: in typed objects if the kind is built in, or else in unstructured ones.
func restClient(config *rest.Config, set *Set) (*rest.RESTClient, error) {
	if !scheme.Scheme.Recognizes(set.Kind) {
		return clientFor(dynamic.ConfigFor(config), set, "")
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	return clientFor(config, set, "")
}

// clientFor changes config. The form is the parameters of the media types that it accepts.
func clientFor(config *rest.Config, set *Set, form string) (*rest.RESTClient, error) {
	version := set.Resource.GroupVersion()
	config.GroupVersion, config.APIPath = &version, "/apis"
	if version.Group == "" {
		config.APIPath = "/api"
	}
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON+form
	if set.Protobuf {
		config.ContentType = runtime.ContentTypeProtobuf
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + form + "," + config.AcceptContentTypes
	}
	return rest.RESTClientFor(config)
}

// emptyObject returns what restClient decodes one of the set into.
func emptyObject(set *Set) runtime.Object {
	if typed, err := scheme.Scheme.New(set.Kind); err == nil {
		return typed
	}
	untyped := &unstructured.Unstructured{}
	untyped.SetGroupVersionKind(set.Kind)
	return untyped
}

func emptyList(set *Set) runtime.Object {
	if typed, err := scheme.Scheme.New(set.Kind.GroupVersion().WithKind(set.Kind.Kind + "List")); err == nil {
		return typed
	}
	return &unstructured.UnstructuredList{}
}

// informerOptions is, when zero, a list and then a watch of whole objects, with no resync.
type informerOptions struct {
	watchList, metadataOnly bool
	resync                  time.Duration
	// loading, if not nil, is told when the server begins to send the whole collection, and whether as a stream.
	loading func(streamed bool)
}

// listWatch chooses between list and watch-list for one informer, where client-go's feature gate does for all.
type listWatch struct {
	*cache.ListWatch
	watchList bool
}

// IsWatchListSemanticsUnSupported is what a reflector asks.
func (lw listWatch) IsWatchListSemanticsUnSupported() bool { return !lw.watchList }

// newInformer takes only the selectors from options.
func newInformer(config *rest.Config, set *Set, namespace string, options metav1.ListOptions, o informerOptions) (cache.SharedIndexInformer, error) {
	lister, err := restClient(config, set)
	watcher, example, list := lister, emptyObject(set), emptyList(set)
	if o.metadataOnly && err == nil {
		const form = ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
		example, list = &metav1.PartialObjectMetadata{}, &metav1.PartialObjectMetadataList{}
		if lister, err = clientFor(metadata.ConfigFor(config), set, form+"List"); err == nil {
			watcher, err = clientFor(metadata.ConfigFor(config), set, form)
		}
	}
	if err != nil {
		return nil, err
	}
	get := func(client *rest.RESTClient, asked metav1.ListOptions) *rest.Request {
		asked.LabelSelector, asked.FieldSelector = options.LabelSelector, options.FieldSelector
		return client.Get().NamespaceIfScoped(namespace, namespace != "").Resource(set.Resource.Resource).
			SpecificallyVersionedParams(&asked, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	}
	source := listWatch{watchList: o.watchList, ListWatch: &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, asked metav1.ListOptions) (runtime.Object, error) {
			page := list.DeepCopyObject()
			if err := get(lister, asked).Do(ctx).Into(page); err != nil {
				return nil, err
			}
			if asked.Continue == "" && o.loading != nil {
				o.loading(false)
			}
			return page, nil
		},
		WatchFuncWithContext: func(ctx context.Context, asked metav1.ListOptions) (watch.Interface, error) {
			asked.Watch = true
			stream, err := get(watcher, asked).Watch(ctx)
			if err == nil && asked.SendInitialEvents != nil && o.loading != nil {
				o.loading(true)
			}
			return stream, err
		},
	}}
	return cache.NewSharedIndexInformer(source, example, o.resync, cache.Indexers{}), nil
}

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

// source is what one informer lists and watches. With only the first four, it is a list and then a watch of whole objects.
type source struct {
	config    *rest.Config
	set       *Set
	namespace string
	// selectors gives only those.
	selectors               metav1.ListOptions
	watchList, metadataOnly bool
}

// listWatch chooses between list and watch-list for one informer, where client-go's feature gate does for all.
type listWatch struct {
	*cache.ListWatch
	watchList bool
}

// IsWatchListSemanticsUnSupported is what a reflector asks.
func (lw listWatch) IsWatchListSemanticsUnSupported() bool { return !lw.watchList }

// requests builds the lists and watches of a source as client-go's generated clients do.
type requests struct {
	source
	lister, watcher *rest.RESTClient
	// example and list are empty, and of the types that are decoded.
	example, list runtime.Object
}

func (s source) requests() (r requests, err error) {
	r = requests{source: s, example: emptyObject(s.set), list: emptyList(s.set)}
	if !s.metadataOnly {
		r.lister, err = restClient(s.config, s.set)
		r.watcher = r.lister
		return r, err
	}
	const form = ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
	r.example, r.list = &metav1.PartialObjectMetadata{}, &metav1.PartialObjectMetadataList{}
	if r.lister, err = clientFor(metadata.ConfigFor(s.config), s.set, form+"List"); err == nil {
		r.watcher, err = clientFor(metadata.ConfigFor(s.config), s.set, form)
	}
	return r, err
}

func (r requests) get(client *rest.RESTClient, asked metav1.ListOptions) *rest.Request {
	asked.LabelSelector, asked.FieldSelector = r.selectors.LabelSelector, r.selectors.FieldSelector
	request := client.Get().NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.set.Resource.Resource).
		SpecificallyVersionedParams(&asked, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	// All but the dynamic client say it twice.
	if _, dynamic := r.example.(*unstructured.Unstructured); asked.TimeoutSeconds != nil && !dynamic {
		request.Timeout(time.Duration(*asked.TimeoutSeconds) * time.Second)
	}
	return request
}

func (r requests) page(ctx context.Context, asked metav1.ListOptions) (runtime.Object, error) {
	page := r.list.DeepCopyObject()
	return page, r.get(r.lister, asked).Do(ctx).Into(page)
}

func (r requests) watch(ctx context.Context, asked metav1.ListOptions) (watch.Interface, error) {
	asked.Watch = true
	return r.get(r.watcher, asked).Watch(ctx)
}

// newInformer returns client-go's whole informer, for a behaviour that needs the objects.
func newInformer(s source) (cache.SharedIndexInformer, error) {
	r, err := s.requests()
	if err != nil {
		return nil, err
	}
	from := listWatch{&cache.ListWatch{ListWithContextFunc: r.page, WatchFuncWithContext: r.watch}, s.watchList}
	return cache.NewSharedIndexInformer(from, r.example, 0, cache.Indexers{}), nil
}

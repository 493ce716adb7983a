// Package kube makes the requests that are not measured: discovery, reviews of rights,
// set-up, upkeep and clean-up. It also knows what marks a run's objects, and which
// objects could harm a cluster.
//
// Its requests are retried through overload, are bounded in time and size, and return
// errors that hold no credential. A gateway's 404, 409 or 410 is never taken for the
// server's. It deletes only what is marked as a run's.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/connrotation"

	"github.com/cpload/kubectl-cpload/internal/credentials"
)

const (
	// SetupGroup stands in the User-Agent of every request that is not measured.
	SetupGroup = "setup"
	// SetupHeader marks this package's requests, which the core's stand-in webhooks let through.
	SetupHeader = "Cpload-Setup"
	// ContactTimeout is how long a client's first request may take.
	ContactTimeout = 30 * time.Second

	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// UserAgent names a group of clients to the server.
func UserAgent(version, group string) string {
	return "kubectl-cpload/" + cmp.Or(version, "dev") + " (" + group + ")"
}

// Client is one identity's unmeasured connection to one server.
type Client struct {
	// Server is the address, without any credentials.
	Server string
	// Config and HTTP are for client-go's typed clients. They have no rate limit.
	Config *rest.Config
	HTTP   *http.Client
	// Clock follows the server's.
	Clock *ServerClock

	rest   *rest.RESTClient
	dialer *connrotation.Dialer
}

// Address returns where config leads, without any credentials.
func Address(config *rest.Config) (string, error) {
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return "", errors.New("the server's address is not a URL or a host:port pair") // err would repeat any password in it
	}
	bare := url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path, RawPath: base.RawPath}
	return strings.TrimRight(bare.String(), "/"), nil
}

// OwnConnection returns a copy of config whose connections no other client shares, and the way to close them.
func OwnConnection(config *rest.Config) (*rest.Config, *connrotation.Dialer) {
	config = rest.CopyConfig(config)
	config.Timeout = 0 // it would end watches silently
	dialer := connrotation.NewDialer(DialOf(config))
	config.Dial = dialer.DialContext
	return config, dialer
}

// DialOf returns the function that opens config's connections.
func DialOf(config *rest.Config) connrotation.DialFunc {
	if config.Dial != nil {
		return config.Dial
	}
	return (&net.Dialer{Timeout: 15 * time.Second, KeepAlive: 30 * time.Second}).DialContext
}

// New sends nothing to the server.
func New(config *rest.Config, agent string) (c *Client, err error) {
	c = &Client{Clock: new(ServerClock)}
	if c.Server, err = Address(config); err != nil {
		return nil, err
	}
	config, c.dialer = OwnConnection(config)
	config.Host, config.UserAgent, config.QPS, config.RateLimiter, config.WarningHandler = c.Server, agent, -1, nil, rest.NoWarnings{}
	config.ContentConfig = rest.ContentConfig{ContentType: runtime.ContentTypeJSON}
	credentials.Track(config, func(next http.RoundTripper) http.RoundTripper {
		if config.Transport == nil {
			pingSooner(next)
		}
		return transport{next, c.Clock}
	})
	if c.HTTP, err = rest.HTTPClientFor(config); err != nil {
		return nil, fmt.Errorf("the credentials or TLS settings cannot be used: %w", credentials.HideIn(err))
	}
	c.HTTP = &http.Client{Transport: c.HTTP.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	c.Config = rest.CopyConfig(config)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, c.HTTP)
	return c, err
}

// Close closes the connections. A later request opens another.
func (c *Client) Close() { c.dialer.CloseAll() }

// Request begins one that client-go will not retry by itself.
func (c *Client) Request(method, path string) *rest.Request {
	return c.rest.Verb(method).AbsPath(path).MaxRetries(0).SetHeader("Content-Type", runtime.ContentTypeJSON)
}

// sendOnce sends a request with no retry, and returns the body of its answer.
func sendOnce(ctx context.Context, request *rest.Request) ([]byte, error) {
	answer := request.Do(ctx)
	body, _ := answer.Raw() // Error has more of the server's own words
	if oversize, is := errors.AsType[*http.MaxBytesError](answer.Error()); is {
		return nil, fmt.Errorf("the response is over the limit of %d MiB: %w", oversize.Limit>>20, oversize)
	}
	return body, credentials.HideIn(answer.Error())
}

// send is sendOnce with Retry.
func send(ctx context.Context, request *rest.Request) (body []byte, err error) {
	err = Retry(ctx, func(ctx context.Context) error {
		body, err = sendOnce(ctx, request)
		return err
	})
	return body, err
}

// sendForObject is send for a request whose answer must be a Kubernetes object.
func sendForObject(ctx context.Context, request *rest.Request) (body []byte, err error) {
	err = Retry(ctx, func(ctx context.Context) error {
		if body, err = sendOnce(ctx, request); err != nil {
			return err
		}
		return checkKind(body)
	})
	return body, err
}

// Get returns what is at a path.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	return send(ctx, c.Request(http.MethodGet, path))
}

// Create returns the stored object. Names hold the run's ID, so one that already
// exists was made by an earlier try whose answer was lost.
func (c *Client) Create(ctx context.Context, at Place, name string, object []byte) ([]byte, error) {
	stored, err := sendForObject(ctx, c.Request(http.MethodPost, at.Path()).Param("fieldManager", FieldManager).Body(object))
	if apierrors.IsAlreadyExists(err) {
		return c.Get(ctx, at.Path()+"/"+name)
	}
	return stored, err
}

// Patch says how an object is patched, and by which field manager.
type Patch struct {
	Type                 types.PatchType
	Subresource, Manager string
}

// Patch returns the stored object. An apply is forced.
func (c *Client) Patch(ctx context.Context, object string, how Patch, body []byte) ([]byte, error) {
	request := c.Request(http.MethodPatch, object).Suffix(how.Subresource).SetHeader("Content-Type", string(how.Type))
	if how.Type == types.ApplyYAMLPatchType {
		request.Param("force", "true")
	}
	return sendForObject(ctx, request.Param("fieldManager", how.Manager).Body(body))
}

// DeleteOptions overrides the default of Jobs, which would add a finalizer and orphan their pods.
// With a uid, it spares a namesake.
func DeleteOptions(uid types.UID, dryRun bool) []byte {
	options := metav1.DeleteOptions{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}, PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	if dryRun { // the server ignores the query of a delete that has a body
		options.DryRun = []string{metav1.DryRunAll}
	}
	if uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	body, _ := json.Marshal(options) // it has only strings
	return body
}

// Delete succeeds when the object is gone, or on its way.
func (c *Client) Delete(ctx context.Context, at Place, name string, uid types.UID) error {
	_, err := sendForObject(ctx, c.Request(http.MethodDelete, at.Path()+"/"+name).Body(DeleteOptions(uid, false)))
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// ListPage returns the metadata of one page of a collection.
func (c *Client) ListPage(ctx context.Context, at Place, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	page := new(metav1.PartialObjectMetadataList)
	body, err := sendForObject(ctx, c.Request(http.MethodGet, at.Path()).SetHeader("Accept", acceptMetadataList).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion))
	if err != nil {
		return page, err
	}
	return page, json.Unmarshal(body, page)
}

// Lookup returns the metadata of the object with a name, or nil. It sends a list, since a run need not have the right to get one.
func (c *Client) Lookup(ctx context.Context, at Place, name string) (*metav1.PartialObjectMetadata, error) {
	page, err := c.ListPage(ctx, at, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil {
		return nil, err
	}
	for _, item := range page.Items {
		if item.Name == name {
			return &item, nil
		}
	}
	return nil, nil
}

var errEnough = errors.New("the rest of the list is not needed")

// List visits the metadata of a collection's objects, a page at a time, until visit returns false.
func (c *Client) List(ctx context.Context, at Place, options metav1.ListOptions, visit func(*metav1.PartialObjectMetadata) bool) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.ListPage(ctx, at, options)
	})
	pages.PageBufferSize = 0
	err := pages.EachListItem(ctx, options, func(item runtime.Object) error {
		if !visit(item.(*metav1.PartialObjectMetadata)) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// Version makes a first request, and says plainly why it failed.
func (c *Client) Version(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, ContactTimeout)
	defer cancel()
	var info version.Info
	body, err := c.Get(ctx, "/version")
	if err == nil && (json.Unmarshal(body, &info) != nil || info.GitVersion == "") {
		return "", fmt.Errorf("%s does not answer as a Kubernetes API server does; check the context, and whether a proxy wants you to log in", c.Server)
	}
	return info.GitVersion, ExplainContact(c.Server, err)
}

// ExplainContact adds the way out to the error of a first request.
func ExplainContact(server string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsUnauthorized(err) || IsCredentialFailure(err):
		return fmt.Errorf("%s does not accept these credentials: %w; log in again, or choose another context", server, err)
	case errors.Is(err, ErrGateway):
		return fmt.Errorf("%s does not lead to an API server: %w; check the context, and the gateway's route", server, err)
	case statusCode(err) == 0:
		return fmt.Errorf("cannot reach %s: %w; check the context and your network", server, err)
	}
	return fmt.Errorf("%s refused to give its version: %w", server, err)
}

// Probe asks for a path, which may have a query, and hangs up once the answer has begun.
func (c *Client) Probe(ctx context.Context, path string) error {
	return Retry(ctx, func(ctx context.Context) error {
		body, err := c.rest.Get().MaxRetries(0).RequestURI(path).Stream(ctx)
		if err != nil {
			return err
		}
		return body.Close()
	})
}

// ClusterID returns text that is the same at every replica of a cluster, and differs at any other cluster.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	if body, err := c.Get(ctx, Namespaces.In("").Path()+"/"+metav1.NamespaceSystem); err == nil {
		return gjson.GetBytes(body, "metadata.uid").Str, nil
	}
	// Anyone may see the UID of the FlowSchema that they fall under.
	ctx, cancel := context.WithTimeout(ctx, ContactTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Server+"/api", nil)
	if err != nil {
		return "", err
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return "", credentials.HideIn(err)
	}
	defer response.Body.Close()
	if uid := response.Header.Get(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID); uid != "" {
		return uid, nil
	}
	return "", fmt.Errorf("cannot tell which cluster %s belongs to; ask for the right to get the namespace kube-system", c.Server)
}

package profiles

// Verb is what a request does.
type Verb string

// The verbs.
const (
	Get    Verb = "get"
	List   Verb = "list"
	Create Verb = "create"
	Update Verb = "update"
	Patch  Verb = "patch"
	Apply  Verb = "apply"
	Delete Verb = "delete"
	// DeleteCollection deletes Limit of the pool's objects in one request.
	DeleteCollection Verb = "deletecollection"
)

// Class divides verbs as the API server's inflight limits do.
type Class string

// The classes.
const (
	ClassRead     Class = "read"
	ClassMutating Class = "mutating"
)

// Class returns the class that v belongs to.
func (v Verb) Class() Class {
	if v == Get || v == List {
		return ClassRead
	}
	return ClassMutating
}

// Arrivals is how an open loop spaces its requests.
type Arrivals string

// The spacings.
const (
	Poisson Arrivals = "poisson"
	Uniform Arrivals = "uniform"
)

// ContentType is the encoding on the wire.
type ContentType string

// The encodings.
const (
	JSON     ContentType = "json"
	Protobuf ContentType = "protobuf"
)

// Read is how fresh a read must be.
type Read string

// A cached read sends resourceVersion=0. A watch-list is a consistent list that
// comes as a watch, and ends with its initial events.
const (
	Consistent Read = "consistent"
	Cached     Read = "cached"
	WatchList  Read = "watch-list"
)

// Subresource is a part of an object that has a path of its own.
type Subresource string

// The subresources that a profile can use.
const (
	Status Subresource = "status"
	Scale  Subresource = "scale"
	// Token is a ServiceAccount's. A create of it issues a token, and stores nothing.
	Token Subresource = "token"
)

// Scope is how far a list or a watch reaches.
type Scope string

// The scopes.
const (
	NamespaceScope Scope = "namespace"
	ClusterScope   Scope = "cluster"
)

// PatchType is the format of a patch.
type PatchType string

// The patch formats.
const (
	MergePatch     PatchType = "merge"
	StrategicPatch PatchType = "strategic"
	JSONPatch      PatchType = "json"
)

// Shape is how much a generated object is like one in a real cluster. Empty is the least that a server accepts.
type Shape string

// Realistic has the fields, the status and the field managers of an object in use.
const Realistic Shape = "realistic"

// Refusal is a cause of failure, as results name it, that the server itself gives as its answer.
type Refusal string

// Preset names a ready set of thresholds.
type Preset string

// UpstreamSLO is Kubernetes' API latency objective: a p99 of at most 1 s for a
// single object and 30 s for a list, for each built-in resource and verb.
const UpstreamSLO Preset = "upstream-slo"

// Bytes is a size, written like 1Ki.
type Bytes int64

// Rate is a number of requests a second.
type Rate float64

// Percent is a share from 0 to 100, written like 1%.
type Percent float64

// Manifest is a Kubernetes object as compact JSON. Empty means none.
type Manifest string

// Body is a patch as compact JSON: a list for a JSON patch, and otherwise an object. Empty means none.
type Body string

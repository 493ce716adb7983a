package profiles

import (
	"errors"
	"time"
)

// APIVersion is the apiVersion of every document that cpload reads or writes.
const APIVersion = "cpload/v1"

// ErrUnfit marks an error that a change to the profile would mend, such as a
// resource that the server does not have.
var ErrUnfit = errors.New("the profile does not fit the target")

// Profile describes a load. Parse returns one with every default filled in, so
// that a zero in it means zero.
type Profile struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Metadata   Metadata `yaml:"metadata"`
	Spec       Spec     `yaml:"spec"`
}

// Metadata names a profile.
type Metadata struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description,omitempty"`
	// Source is set in a clone of a cluster. It changes nothing that is sent.
	Source *SourceCluster `yaml:"source,omitempty"`
}

// SourceCluster is what was measured of the cluster that a profile was imported from. A zero may be a figure that was not known.
type SourceCluster struct {
	Objects            int     `yaml:"objects,omitempty"`
	RequestsPerSecond  float64 `yaml:"requestsPerSecond,omitempty"`
	ListBytesPerSecond float64 `yaml:"listBytesPerSecond,omitempty"`
	EventsPerSecond    float64 `yaml:"eventsPerSecond,omitempty"`
	CPUs               float64 `yaml:"cpus,omitempty"`
	MemoryBytes        int64   `yaml:"memoryBytes,omitempty"`
}

// Spec is the body of a profile.
type Spec struct {
	// Params are the values of $(params.NAME). Parse has put them in every field but templates and bodies.
	Params     map[string]Param `yaml:"params,omitempty"`
	Seed       int64            `yaml:"seed" default:"1"`
	Namespaces int              `yaml:"namespaces" default:"1"`
	// NamespaceLabels and NamespaceAnnotations go on the namespaces that a run makes.
	NamespaceLabels      map[string]string `yaml:"namespaceLabels,omitempty"`
	NamespaceAnnotations map[string]string `yaml:"namespaceAnnotations,omitempty"`
	// Verify has every run check its own traffic, as --verify does.
	Verify  bool        `yaml:"verify,omitempty"`
	Objects []ObjectSet `yaml:"objects"`
	// Duration is shorthand for one measured stage named "main". Parse expands
	// it into Stages and leaves it zero.
	Duration   time.Duration `yaml:"duration,omitempty"`
	Stages     []Stage       `yaml:"stages,omitempty"`
	Drain      time.Duration `yaml:"drain" default:"10s"`
	Clients    []Group       `yaml:"clients"`
	Thresholds []Threshold   `yaml:"thresholds,omitempty"`
}

// ObjectSet is a named set of objects of one resource.
type ObjectSet struct {
	Name string `yaml:"name"`
	// Resource is any spelling that kubectl accepts. Empty means the template's kind.
	Resource string `yaml:"resource,omitempty"`
	// Count is how many objects are made, or at most how many existing ones gets
	// are spread over.
	Count    int      `yaml:"count" default:"1"`
	Size     Bytes    `yaml:"size,omitempty"`
	Template Manifest `yaml:"template,omitempty"`
	// TemplateFile is shorthand for the Template in that file, relative to the profile. Parse reads it and leaves it empty.
	TemplateFile string `yaml:"templateFile,omitempty"`
	// PartOf makes the set one more document of each object of another set. Parse makes such sets of a template of several documents.
	PartOf string `yaml:"partOf,omitempty"`
	// Shape takes the place of a Template.
	Shape Shape `yaml:"shape,omitempty"`
	// KeepStatus gives the standing objects the template's status.
	KeepStatus bool `yaml:"keepStatus,omitempty"`
	// KeepKeys are the template's labels and annotations that a run leaves under their own names.
	KeepKeys []string `yaml:"keepKeys,omitempty"`
	// Await times each write until the object has got somewhere.
	Await []Await `yaml:"await,omitempty"`
	// Pool is the capacity of the pool that creates and deletes work on. Zero
	// sizes it from the rates.
	Pool     int  `yaml:"pool,omitempty"`
	Existing bool `yaml:"existing,omitempty"`
	// Namespace narrows an existing set.
	Namespace string `yaml:"namespace,omitempty"`
	// Names are the objects of an existing set that gets go to. Empty means any that are found.
	Names []string `yaml:"names,omitempty"`
}

// Stage is a stretch of the run. The load starts at Scale times the groups'
// rates and concurrencies, and moves in a straight line to RampTo if that is set.
type Stage struct {
	Name     string        `yaml:"name"`
	Duration time.Duration `yaml:"duration"`
	Measure  bool          `yaml:"measure" default:"true"`
	Scale    float64       `yaml:"scale" default:"1"`
	RampTo   *float64      `yaml:"rampTo,omitempty"`
}

// Group is a population of alike clients. One with requests has either a Rate
// (open loop) or a Concurrency (closed loop).
type Group struct {
	Name        string `yaml:"name"`
	Count       int    `yaml:"count" default:"1"`
	QPS         Rate   `yaml:"qps"` // negative is unlimited; never zero
	Burst       int    `yaml:"burst"`
	Rate        Rate   `yaml:"rate,omitempty"`
	Concurrency int    `yaml:"concurrency,omitempty"`
	// Total, if above 0, is the most requests that the group offers.
	Total       int           `yaml:"total,omitempty"`
	Arrivals    Arrivals      `yaml:"arrivals" default:"poisson"`
	Retries     int           `yaml:"retries"`
	Timeout     time.Duration `yaml:"timeout" default:"60s"`
	ContentType ContentType   `yaml:"contentType" default:"json"`
	Gzip        bool          `yaml:"gzip" default:"true"`
	HTTP2       bool          `yaml:"http2" default:"true"`
	As          *Identity     `yaml:"as,omitempty"`
	Context     string        `yaml:"context,omitempty"`
	// Endpoint pins the clients to one of the run's replicas, counted from 0.
	Endpoint *int      `yaml:"endpoint,omitempty"`
	Requests []Request `yaml:"requests,omitempty"`
	Watches  []Watch   `yaml:"watches,omitempty"`
	// Stages names the stages in which the group sends its requests. Empty means all.
	Stages []string `yaml:"stages,omitempty"`

	Informers  *Informers  `yaml:"informers,omitempty"`
	Controller *Controller `yaml:"controller,omitempty"`
	Election   *Election   `yaml:"election,omitempty"`
	Fight      *Fight      `yaml:"fight,omitempty"`
	NodeAgent  *NodeAgent  `yaml:"nodeAgent,omitempty"`
	Discovery  *Discovery  `yaml:"discovery,omitempty"`
}

// Identity is whom a group impersonates. "{n}" stands for the client's number, from 0.
type Identity struct {
	User   string   `yaml:"user" bare:"true"`
	Groups []string `yaml:"groups,omitempty"`
}

// Selection says which of a set's objects a list or a watch covers, and in what form.
type Selection struct {
	Scope         Scope  `yaml:"scope,omitempty"`
	LabelSelector string `yaml:"labelSelector,omitempty"`
	FieldSelector string `yaml:"fieldSelector,omitempty"`
	MetadataOnly  bool   `yaml:"metadataOnly,omitempty"`
}

// Request is one kind of request in a group's mix. Fields that do not apply to
// the verb are zero.
type Request struct {
	Verb        Verb        `yaml:"verb"`
	Objects     string      `yaml:"objects,omitempty"`
	Weight      float64     `yaml:"weight" default:"1"`
	Read        Read        `yaml:"read,omitempty"`        // get and list
	Limit       int         `yaml:"limit,omitempty"`       // list, and deletecollection
	Pages       int         `yaml:"pages,omitempty"`       // list: the most that are read; 0 is all
	PatchType   PatchType   `yaml:"patchType,omitempty"`   // patch
	Subresource Subresource `yaml:"subresource,omitempty"` // get, create, update, patch and apply
	Selection   `yaml:",inline"`
	// Path takes the place of Objects in a get.
	Path string `yaml:"path,omitempty"`
	// Body is what a patch changes, beside the stamp.
	Body Body `yaml:"body,omitempty"`
	// DryRun has the server admit a write and store nothing.
	DryRun bool `yaml:"dryRun,omitempty"`
	// Unchanged has an apply repeat what the object already holds.
	Unchanged bool `yaml:"unchanged,omitempty"`
	// Expect makes that refusal the request's success, and any other answer a failure.
	Expect Refusal `yaml:"expect,omitempty"`
	// Conditional has updates carry the latest version known, without waiting for each other, so that they contend.
	Conditional bool `yaml:"conditional,omitempty"`
}

// Subject is the set that the request goes to, or else its path.
func (r Request) Subject() string { return r.Objects + r.Path }

// Stores reports whether the request is meant to change what the server has stored.
func (r Request) Stores() bool {
	return r.Verb.Class() == ClassMutating && !r.DryRun && !r.Unchanged && r.Subresource != Token
}

// UsesPool reports whether the request works on a set's pool, and leaves its standing objects alone.
func (r Request) UsesPool() bool {
	return r.Stores() && (r.Verb == Create || r.Verb == Delete || r.Verb == DeleteCollection)
}

// Watch is Count standing watches for each client of a group.
type Watch struct {
	Objects   string `yaml:"objects"`
	Count     int    `yaml:"count" default:"1"`
	Bookmarks bool   `yaml:"bookmarks" default:"true"`
	// Timeout has the server end each stream after that long, as informers do. The watcher then resumes.
	Timeout   time.Duration `yaml:"timeout,omitempty"`
	Selection `yaml:",inline"`
}

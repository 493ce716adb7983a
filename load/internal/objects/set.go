package objects

import (
	"net/url"
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Spec is a set of objects, resolved against the server. Its Pool is the capacity that is really
// used, and its Namespace the one that it keeps to, if any, whether the profile or -n named it.
type Spec struct {
	profiles.ObjectSet
	Index int
	Type  kube.Resource
	// Spread is how many namespaces the objects are dealt among, and at least 1.
	Spread int
	// Params and Others are what its variables may name.
	Params map[string]profiles.Param
	Others map[string]*Spec
	// Contended says that its updates carry a version, and do not wait for each other.
	Contended bool
	// Verbs are those of the requests that go to the set, less the creates and deletes that are dry runs. Watched leaves out behaviours' watches.
	Verbs   map[profiles.Verb]bool
	Watched bool
	// Unstamped says that some writes to its standing objects leave no stamp in them: those to a subresource, and a behaviour's.
	Unstamped bool

	// Reapplied says that it gets applies that change nothing, which are not among the Verbs.
	Reapplied bool
	// AllowUnsafe leaves in the template what could start its containers.
	AllowUnsafe bool
	// RolloutsHeld keeps changes to a workload's pod template from leaving revisions behind.
	RolloutsHeld bool
	// Least is what a container must ask for, by its namespace's limit ranges.
	Least corev1.ResourceList

	// Nodes, if above 0, binds pod n to node n % Nodes of the Group. AsNodes makes the objects those nodes.
	Group, Nodes int
	AsNodes      bool
	// States stand for all that its objects can become. The plan sets them from [Spec.Forms].
	States [][]byte
	// Controlled says that a scheduler, a kubelet or an operator may change the objects.
	Controlled bool

	// Parts are the sets of its objects' other documents, and Whole is the set that it is a part of.
	Parts []*Spec
	Whole *Spec

	// namesake is the first of its kin whose template has the same name, if that is another set.
	namesake  *Spec
	blueprint *blueprint // nil for an existing set
	// group is that of a set of definitions, as its template has it.
	group string
}

// Generated reports whether a run stores objects of the set, and so must remove them.
func (s *Spec) Generated() bool { return !s.Existing && !s.Type.IsReview() }

// PoolSeed is how many objects the pool starts with.
func (s *Spec) PoolSeed() int {
	if s.Verbs[profiles.Delete] || s.Verbs[profiles.DeleteCollection] {
		return (s.Pool + 1) / 2
	}
	return 0
}

// Exclusive reports whether updates must carry a version, so that each object can take only one write at a time.
func (s *Spec) Exclusive() bool {
	return s.Verbs[profiles.Update] && !s.Contended && !s.Type.UnconditionalUpdate()
}

// Protobuf reports whether a group speaks protobuf to the set.
func (s *Spec) Protobuf(group profiles.Group) bool {
	return group.ContentType == profiles.Protobuf && s.Type.BuiltIn()
}

// Object identifies one object of a set: the nth of the standing ones, or the nth made for the pool.
type Object struct {
	N      int
	Pooled bool
}

// Existing is an object that a run only reads.
type Existing struct{ Namespace, Name string }

// Set is one run's instance of a Spec.
type Set struct {
	*Spec
	RunID string
	// Namespaces is where the objects are: one empty name for a cluster-scoped resource.
	Namespaces []string
	// Found holds an existing set's objects.
	Found []Existing
	// Version is where watches start.
	Version string
	// Writers is this process among those that change standing objects.
	Writers shard.Part
	// Spares is the pool, or nil if this process neither creates nor deletes.
	Spares *Pool
	// Stocked, if set, is told of each object that [Set.Make] has made for the pool.
	Stocked func(o Object, uid string)

	prefix string
	known
}

// NewSet takes the namespaces that the run makes.
func NewSet(spec *Spec, runID string, namespaces []string, writers shard.Part) *Set {
	s := &Set{Spec: spec, RunID: runID, Namespaces: namespaces, Writers: writers, prefix: spec.prefix(runID)}
	if spec.Namespace != "" || !spec.Type.Namespaced {
		s.Namespaces = []string{spec.Namespace}
	}
	if spec.Verbs[profiles.Update] {
		s.stored = make([]storedObject, spec.Count)
	}
	if spec.Exclusive() {
		s.free = make(chan int, spec.Count)
		for n := range spec.Count {
			if writers.Owns(n) {
				s.free <- n
			}
		}
	}
	return s
}

// NameOf returns an object's name.
func (s *Set) NameOf(o Object) string {
	if s.Existing {
		return s.Found[o.N].Name
	}
	return s.prefix + numberOf(o) + s.suffix(o.N)
}

// Prefix begins the name of each of a generated set's objects.
func (s *Set) Prefix() string { return s.prefix }

func numberOf(o Object) string {
	if o.Pooled {
		return "p" + strconv.Itoa(o.N)
	}
	return strconv.Itoa(o.N)
}

// Parse is the inverse of NameOf, for a generated set.
func (s *Set) Parse(name string) (Object, bool) {
	number, ours := strings.CutPrefix(kube.Stem(name), s.prefix)
	number, pooled := strings.CutPrefix(number, "p")
	n, err := strconv.Atoi(number)
	plain := number == "0" || number >= "1" // with no sign or leading zero
	return Object{n, pooled}, ours && err == nil && plain && (pooled || n < s.Count)
}

// NamespaceOf returns an object's namespace.
func (s *Set) NamespaceOf(o Object) string {
	if s.Existing {
		return s.Found[o.N].Namespace
	}
	if o.Pooled && s.Verbs[profiles.DeleteCollection] { // which reaches into one namespace
		return s.Namespaces[0]
	}
	return s.Namespaces[o.N%len(s.Namespaces)]
}

// KeyOf returns an object's namespace/name, or its name if it has no namespace.
func (s *Set) KeyOf(o Object) string { return path.Join(s.NamespaceOf(o), s.NameOf(o)) }

// PlaceOf returns an object's collection.
func (s *Set) PlaceOf(o Object) kube.Place { return s.Type.In(s.NamespaceOf(o)) }

// PathOf returns an object's escaped path.
func (s *Set) PathOf(o Object) string {
	if s.Existing || s.group != "" {
		return s.PlaceOf(o).Path() + "/" + url.PathEscape(s.NameOf(o))
	}
	return s.PlaceOf(o).Path() + "/" + s.prefix + numberOf(o) // which spares each request the allocation of a name
}

// Scoped returns what the nth list or watch with a scope covers.
func (s *Set) Scoped(scope profiles.Scope, n uint64) kube.Place {
	if scope == profiles.ClusterScope {
		return s.Type.In(s.Namespace)
	}
	return s.Type.In(s.Namespaces[n%uint64(len(s.Namespaces))])
}

// Pick returns a standing object.
func (s *Set) Pick(random uint64) Object {
	count := s.Count
	if s.Existing {
		count = len(s.Found)
	}
	return Object{N: int(random % uint64(count))}
}

// Manifest returns an object as it is created.
func (s *Set) Manifest(o Object, stamp Stamp) []byte {
	return s.blueprint.make(s.particulars(o, stamp))
}

func (s *Set) particulars(o Object, stamp Stamp) particulars {
	return particulars{s.NameOf(o), s.NamespaceOf(o), s.RunID, strconv.Itoa(s.Index), o.N, o.Pooled, stamp}
}

// Only returns the selection of exactly these pooled objects.
func Only(batch []Object) profiles.Selection {
	return profiles.Selection{LabelSelector: numberLabel + " in (" + strings.Join(fold.Map(batch, numberOf), ",") + ")"}
}

// Unselected returns an object of the set's kind that carries the run's ID, but that the set's selectors leave out.
func (s *Set) Unselected(name string) []byte {
	return s.blueprint.make(particulars{name: name, namespace: s.Namespaces[0], runID: s.RunID, set: "none"})
}

// Select returns the selectors of the set, narrowed by the user's.
func (s *Set) Select(selection profiles.Selection) metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: selection.LabelSelector, FieldSelector: selection.FieldSelector}
	if !s.Existing {
		options.LabelSelector = strings.TrimSuffix(kube.RunIDLabel+"="+s.RunID+","+setLabel+"="+strconv.Itoa(s.Index)+","+s.blueprint.renames.inSelector(options.LabelSelector), ",")
	}
	return options
}

// Query is Select as a query.
func (s *Set) Query(selection profiles.Selection) url.Values {
	options := s.Select(selection)
	query, _ := metav1.ParameterCodec.EncodeParameters(&options, metav1.SchemeGroupVersion) // it has only strings
	return query
}

// Kinds returns those that a response about the set may have. A custom resource may call its lists anything.
func (s *Set) Kinds(list bool) []string {
	switch {
	case !list:
		return []string{s.Type.Kind, "PartialObjectMetadata"}
	case s.Type.BuiltIn():
		return []string{s.Type.Kind + "List", "PartialObjectMetadataList"}
	}
	return nil
}

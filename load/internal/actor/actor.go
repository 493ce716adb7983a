package actor

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Behaviour is one thing that all of a group's clients do.
type Behaviour struct {
	// Kind is its key in a profile.
	Kind string
	// Makes is the sets that it needs beyond the profile's. The engine makes and removes them.
	Makes []Implied
	Uses  []Use
	// Rate is the requests a second that it sends by the clock, over all clients.
	Rate float64
	// Watches is how many it keeps open, over all clients.
	Watches int
	Caches  []Caches
	// Follow, which may be nil, is called before the load. What it returns is told of every write to its set, and is Env.Ledger.
	Follow func(env *Env) (*Ledger, error)
	// Drains lets its clients send requests, unmeasured, until Env.Draining ends.
	Drains bool
	// Run begins with the load, and ctx ends with it. It returns, with its goroutines ended, once nothing that it
	// times is under way, or soon after Env.Draining ends. An error stops the whole run: it is not for a failed request.
	Run func(ctx context.Context, env *Env) error
}

// Caches are alike informers, each of which starts with a list and goes on to watch.
type Caches struct {
	Objects string
	profiles.Selection
	// Only, if above 0, is how many of the selection's objects each one covers.
	Only      int
	PerClient int
	// Decoded is how many of the group's decode their objects.
	Decoded   int
	StartRate profiles.Rate
	Restarts  int
}

// wholeCaches are those of a group whose clients each hold all of a set.
func wholeCaches(g profiles.Group, set string) []Caches {
	return []Caches{{Objects: set, Selection: profiles.Selection{Scope: profiles.ClusterScope}, PerClient: 1, Decoded: g.Count}}
}

// Implied is a set of objects that a behaviour has to itself.
type Implied struct {
	profiles.ObjectSet
	// Nodes, if above 0, binds object n of a set of pods to the node NodeName(n % Nodes).
	Nodes int
	// AsNodes names object n NodeName(n), and has the set made only where Nodes can do no harm.
	AsNodes bool
}

// Use is the API verbs, "watch" among them, that a behaviour's clients send to a set.
type Use struct {
	Objects, Subresource string
	Verbs                []string
	// Scope is how far its lists and watches reach. Empty is the cluster.
	Scope profiles.Scope
	// WriteRate is its writes a second over all clients, or infinite if only their QPS bounds them.
	WriteRate float64
}

// Of returns a valid group's behaviours.
func Of(g profiles.Group) []Behaviour {
	var all []Behaviour
	add := func(has bool, describe func(profiles.Group) Behaviour) {
		if has {
			all = append(all, describe(g))
		}
	}
	add(g.Informers != nil, informers)
	add(g.Controller != nil, controller)
	add(g.Election != nil, election)
	add(g.Fight != nil, fight)
	add(g.NodeAgent != nil, nodeAgent)
	add(g.Discovery != nil, discovery)
	return all
}

// Env is what the engine gives a behaviour.
type Env struct {
	// Start is when the load began.
	Start time.Time
	// Draining ends when the drain does. What has not ended by then is unfinished.
	Draining context.Context
	Clock    *objects.Clock
	Ledger   *Ledger
	// Clients holds, by number, those of the group's Size clients that are in this process. An election or a fight has all.
	Clients map[int]Client
	Size    int
	// Sets holds the profile's sets and the implied ones, by name. One that was not made is absent.
	Sets map[string]*Set
	// Setup is the user's own identity, with no limit. Nothing sent with it is measured.
	Setup *rest.Config
	// Seed is for whatever the behaviour spreads out at random.
	Seed uint64
	// NodeName names the group's nth node, which no real one is called.
	NodeName func(n int) string
	// Measured reports whether load was offered at a moment, in a measured stage.
	Measured func(time.Time) bool
	Figures
}

// Measuring is Measured for the present.
func (e *Env) Measuring() bool { return e.Measured(time.Now()) }

// drain is called once the load has ended. It returns when nothing is under way, or the drain is over.
func (e *Env) drain(underWay func() bool) {
	pause.While(e.Draining, 10*time.Millisecond, underWay)
}

// Client is one simulated client, with its own identity, connection and token bucket.
type Client interface {
	// Config is for client-go. Each request waits for a token, and counts in the series
	// of objects; watches take none, and count under the group's watches. A request
	// whose context ends before it is sent is withdrawn; once sent, it is measured to its end.
	Config(objects string) *rest.Config
	// Disconnect closes the connection once its requests are answered, so that the next pays for a new one.
	Disconnect()
}

// Set is a session's objects of one resource.
type Set struct {
	Source   *objects.Set
	Resource schema.GroupVersionResource
	Kind     schema.GroupVersionKind
	// Protobuf says that the group asked for it, and that the kind has that form.
	Protobuf bool
	// Count is the standing objects, which are numbered from 0. It is 0 in an existing set.
	Count int
	// Object gives the place of the nth, and Number is its inverse; pooled objects have none.
	Object func(n int) (namespace, name string)
	Number func(name string) (n int, standing bool)
	// Manifest is the nth object as set-up sent it, in JSON.
	Manifest func(n int) []byte
	// Finish gives the nth object, once it has been created, what else set-up gave it.
	Finish func(ctx context.Context, n int) error
	// Select returns what the nth list or watch with a selection covers. It adds the run's own labels.
	Select func(selection profiles.Selection, n int) (namespace string, options metav1.ListOptions)
}

// Figures collects what a behaviour measures. It is safe for concurrent use, and
// records in every stage. Names are in lowerCamelCase, and are part of the result file.
type Figures interface {
	// Count adds n, Peak keeps the highest n, and Time adds a sample.
	Count(name string, n int64)
	Peak(name string, n int64)
	Time(name string, d time.Duration)
	// Unfinished counts n of a timing that failed or never ended, which are slower than any limit.
	Unfinished(name string, n int64)
	// Uncounted counts n of a timing of which it is not known whether they should have ended, or how soon.
	Uncounted(name string, n int64, reason string)
	// Manager notes the name of a field manager.
	Manager(name string)
	// Event marks the present moment on the run's timeline.
	Event(kind, text string)
	// Warn keeps the first message for each code.
	Warn(code, message string)
}

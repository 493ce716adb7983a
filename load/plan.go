package load

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/load/internal/actor"
	"github.com/cpload/kubectl-cpload/load/internal/plan"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Options adjust how a profile is run: its Namespace, AllowUnsafe, Keep, Reuse, Endpoints, Verify and so on.
type Options = plan.Options

// Forecast is what a load will make the server send, and the memory that the generator needs.
type Forecast = plan.Forecast

// Lists are the alike lists of one group, in a Forecast.
type Lists = plan.Lists

// Plan is a profile that has been checked against a server. Its fields say what
// running it will do.
type Plan struct {
	// Server is the address, without any credentials.
	Server        string
	ServerVersion string
	// Endpoints are those of the options, as the result will name them.
	Endpoints []string
	// User is empty if the server does not say.
	User string
	// Namespaces is how many the run makes.
	Namespaces int
	Sets       []PlannedSet
	Clients    int
	// Watches leaves out those of the Behaviours.
	Watches    int
	Behaviours []PlannedBehaviour
	// PeakRate is the open loops' requests a second at their height, and
	// PeakConcurrency the closed loops' requests in flight.
	PeakRate        float64
	PeakConcurrency int
	// UpkeepRate is the unmeasured requests a second that pools add to PeakRate
	// when creates and deletes do not balance.
	UpkeepRate float64
	// StoredBytes estimates the objects at their most, and WrittenBytes all that
	// is written to storage. UnboundedWrites says that a closed loop without a QPS
	// limit adds as much as the server will take.
	StoredBytes, WrittenBytes int64
	UnboundedWrites           bool
	Forecast                  Forecast
	Notes                     []result.Warning

	// Profile is the one that really runs. It differs from the given one where the
	// configuration rules something out, as disable-compression does gzip.
	Profile *profiles.Profile

	checked *plan.Plan
}

// PlannedBehaviour is one thing that a group's clients do beside their mix of requests.
type PlannedBehaviour struct {
	Clients, Kind string
	Watches       int
}

// PlannedSet is what a plan does about one set of objects.
type PlannedSet struct {
	Name, Resource string
	Existing       bool
	ClusterScoped  bool
	// Count is the objects made before the load, and Pool the capacity for creates and deletes.
	Count, Pool int
	// Held is the most objects, beyond the pool, that can have been created and still be awaited.
	Held int
	// Bytes estimates one object.
	Bytes int64
}

// Prepare checks that the server can be reached, has the profile's resources and
// grants every right that the run needs. It stores nothing there.
func Prepare(ctx context.Context, config *rest.Config, profile *profiles.Profile, options Options) (*Plan, error) {
	c, err := plan.New(ctx, config, profile, options)
	if err != nil {
		return nil, err
	}
	p := &Plan{
		Server: c.Server, ServerVersion: c.ServerVersion, User: c.User, Namespaces: c.Namespaces, Clients: c.Clients, Watches: c.Watches,
		PeakRate: c.PeakRate, PeakConcurrency: int(profile.PeakConcurrency()), UpkeepRate: c.UpkeepRate,
		StoredBytes: c.StoredBytes, WrittenBytes: c.WrittenBytes, UnboundedWrites: c.UnboundedWrites,
		Forecast: c.Forecast, Endpoints: c.Endpoints, Notes: c.Notes, Profile: c.Profile, checked: c,
	}
	for _, set := range c.Sets {
		if set.Type.IsReview() { // nothing is made or read
			continue
		}
		planned := PlannedSet{Name: set.Name, Resource: set.Type.String(), Existing: set.Existing, ClusterScoped: !set.Type.Namespaced}
		if !set.Existing {
			planned.Count, planned.Pool, planned.Held, planned.Bytes = set.Count, set.Pool, c.Held(set), plan.ObjectBytes(set)
		}
		p.Sets = append(p.Sets, planned)
	}
	for _, group := range profile.Spec.Clients {
		for _, b := range actor.Of(group) {
			p.Behaviours = append(p.Behaviours, PlannedBehaviour{Clients: group.Name, Kind: b.Kind, Watches: b.Watches})
		}
	}
	return p, nil
}

// CheckDescriptors says whether this process may open as many connections as its part
// of the plan is sure to need. [Session.Run] checks the same before it makes anything.
func (p *Plan) CheckDescriptors() error { return p.checked.CheckDescriptors(p.checked.Part()) }

// CheckDivision returns what to know before count processes share the plan, or why they cannot.
func (p *Plan) CheckDivision(count int) ([]result.Warning, error) {
	return p.checked.CheckDivision(count)
}

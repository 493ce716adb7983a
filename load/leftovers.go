package load

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/fixture"
)

// Search says where to look for what runs left behind.
type Search struct {
	// RunID narrows the search to one run.
	RunID string
	// Namespace narrows it to one namespace, and to the cluster-scoped objects of the runs found there.
	Namespace string
	// Fallback is searched for the resources that the user may not list across namespaces.
	Fallback string
	// Version goes in the User-Agent.
	Version string
}

// Leftover is what one run has on a server.
type Leftover struct {
	RunID string
	// Idle is the time since the run last made or changed anything, on the server's clock.
	Idle time.Duration
	// Kept says that the run left them on purpose, for others to reuse.
	Kept bool
	// Partial says that the search could not see the place where the run would show that it is live or kept.
	Partial bool
	// Objects counts them by resource, and Namespaces names those among them.
	Objects    map[string]int
	Namespaces []string
	// Stuck has the run's namespaces that were deleted and do not go away, by the reason. Remove can do nothing for those.
	Stuck map[string][]string

	client *kube.Client
	found  []kube.Object
}

// Live reports whether the run showed life in the last minute.
func (l *Leftover) Live() bool { return l.Idle < fixture.LiveWindow }

// Remove deletes the run's objects, then its namespaces. The error names what is left.
func (l *Leftover) Remove(ctx context.Context) error {
	defer l.client.Close()
	var places []kube.Place
	var namespaces []kube.Object
	for _, same := range fold.By(l.found, kube.Object.Path) {
		if same[0].Resource.Is(kube.Namespaces) {
			namespaces = same
		} else {
			places = append(places, *same[0].Place)
		}
	}
	return l.client.Remove(ctx, kube.Removal{RunID: l.RunID, Places: places, Named: namespaces})
}

// FindLeftovers lists, by run, every object that has a run's ID as its label and in its name. It changes
// nothing. unsearched names the resources that could not be listed.
func FindLeftovers(ctx context.Context, config *rest.Config, search Search) (found []*Leftover, unsearched []string, err error) {
	if problems := validation.IsValidLabelValue(search.RunID); len(problems) > 0 {
		return nil, nil, fmt.Errorf("%q is not a run ID: %s", search.RunID, problems[0])
	}
	client, err := kube.New(config, kube.UserAgent(search.Version, kube.SetupGroup))
	if err != nil {
		return nil, nil, err
	}
	defer client.Close()
	if _, err := client.Version(ctx); err != nil {
		return nil, nil, err
	}
	inventory, err := client.Inventory(ctx, search.RunID, search.Namespace, search.Fallback)
	if err != nil {
		return nil, nil, err
	}
	for _, objects := range fold.By(inventory.Objects, func(o kube.Object) string { return o.RunID }) {
		// With -n, a run that has nothing in that namespace shows its life elsewhere, and would be taken for dead.
		if search.Namespace != "" && search.RunID == "" && !slices.ContainsFunc(objects, func(o kube.Object) bool { return o.Namespace != "" }) {
			continue
		}
		run := newLeftover(client, objects)
		run.Partial = !inventory.ShowsState(objects)
		found = append(found, run)
	}
	found = addStuck(ctx, client, search, found)
	slices.SortFunc(found, func(a, b *Leftover) int {
		return cmp.Or(cmp.Compare(b.Idle, a.Idle), strings.Compare(a.RunID, b.RunID))
	})
	return found, inventory.Unsearched, nil
}

func newLeftover(client *kube.Client, objects []kube.Object) *Leftover {
	run := &Leftover{RunID: objects[0].RunID, Idle: objects[0].Idle, Objects: map[string]int{}, client: client, found: objects}
	for _, o := range objects {
		run.Idle, run.Kept = min(run.Idle, o.Idle), run.Kept || kube.Stem(o.Name) == kube.KeptName(o.RunID)
		if run.Objects[o.Resource.String()]++; o.Resource.Is(kube.Namespaces) {
			run.Namespaces = append(run.Namespaces, o.Name)
		}
	}
	return run
}

func addStuck(ctx context.Context, client *kube.Client, search Search, found []*Leftover) []*Leftover {
	namespaces, _ := client.Terminating(ctx, search.RunID) // if they cannot be listed, the inventory has said so
	for _, namespace := range namespaces {
		if !namespace.Failed && namespace.Since < fixture.LiveWindow || search.Namespace != "" && search.Namespace != namespace.Name {
			continue
		}
		i := slices.IndexFunc(found, func(run *Leftover) bool { return run.RunID == namespace.RunID })
		if i < 0 {
			i, found = len(found), append(found, &Leftover{RunID: namespace.RunID, Idle: namespace.Since, client: client})
		}
		if found[i].Stuck == nil {
			found[i].Stuck = map[string][]string{}
		}
		reason := cmp.Or(namespace.Obstacle, "the namespace controller has not taken them up")
		found[i].Stuck[reason] = append(found[i].Stuck[reason], namespace.Name)
	}
	return found
}

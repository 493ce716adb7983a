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
)

// liveWindow is how recently a run must have shown life to count as still running.
const liveWindow = time.Minute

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
	// Objects counts them by resource.
	Objects map[string]int

	client *kube.Client
	found  []kube.Object
}

// Live reports whether the run showed life in the last minute.
func (l *Leftover) Live() bool { return l.Idle < liveWindow }

// Remove deletes the run's objects, then its namespaces. The error names what is left.
func (l *Leftover) Remove(ctx context.Context) error {
	defer l.client.Close()
	var places []kube.Place
	var namespaces []kube.Object
	for _, same := range fold.By(l.found, kube.Object.Path) {
		if same[0].Resource.Is(kube.Namespaces) {
			namespaces = same
		} else {
			places = append(places, same[0].Place)
		}
	}
	return l.client.Remove(ctx, kube.Removal{RunID: l.RunID, Places: places, Named: namespaces})
}

// FindLeftovers lists, by run, every object that carries a run's ID. It changes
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
	all, unsearched, err := client.Inventory(ctx, search.RunID, search.Namespace, search.Fallback)
	for _, objects := range fold.By(all, func(o kube.Object) string { return o.RunID }) {
		// With -n, a run that has nothing in that namespace shows its life elsewhere, and would be taken for dead.
		if search.Namespace != "" && search.RunID == "" && !slices.ContainsFunc(objects, func(o kube.Object) bool { return o.Namespace != "" }) {
			continue
		}
		run := &Leftover{RunID: objects[0].RunID, Idle: objects[0].Idle, Objects: map[string]int{}, client: client, found: objects}
		for _, o := range objects {
			run.Idle, run.Kept = min(run.Idle, o.Idle), run.Kept || o.Name == kube.KeptName(o.RunID)
			run.Objects[o.Resource.String()]++
		}
		found = append(found, run)
	}
	slices.SortFunc(found, func(a, b *Leftover) int {
		return cmp.Or(cmp.Compare(b.Idle, a.Idle), strings.Compare(a.RunID, b.RunID))
	})
	return found, unsearched, err
}

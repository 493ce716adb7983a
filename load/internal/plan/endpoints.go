package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// checkEndpoints makes sure that every endpoint is a replica of the server that the plan names.
func (p *Plan) checkEndpoints(ctx context.Context, c *kube.Client) (err error) {
	if len(p.Endpoints) > profiles.MaxEndpoints {
		return fmt.Errorf("a run may have at most %d endpoints", profiles.MaxEndpoints)
	}
	if p.Endpoints, err = kube.TidyEndpoints(p.Endpoints, p.Server); err != nil {
		return fmt.Errorf("%w: %w", profiles.ErrUnfit, err)
	}
	clients := make([]int, len(p.Endpoints))
	for _, group := range p.Profile.Spec.Clients {
		if pin := group.Endpoint; pin != nil && *pin >= len(p.Endpoints) {
			return fmt.Errorf("%w: clients %q use endpoint %d, counted from 0, but the run has %s; name each replica with --endpoint",
				profiles.ErrUnfit, group.Name, *pin, figure.Counted(len(p.Endpoints), "endpoint"))
		}
		for n := 0; n < min(group.Count, len(p.Endpoints)); n++ {
			clients[p.EndpointOf(group, n)]++
		}
	}
	if len(p.Endpoints) == 0 {
		return nil
	}
	if i := slices.Index(clients, 0); i >= 0 {
		p.note(result.WarnIdleEndpoint, "no client is dealt to %s; raise a group's count, or pin a group to it with endpoint: %d", p.Endpoints[i], i)
	}
	p.serverNames = make([]string, len(p.Endpoints))
	cluster, err := c.ClusterID(ctx)
	for i := 0; i < len(p.Endpoints) && err == nil; i++ {
		err = p.checkEndpoint(ctx, i, cluster)
	}
	return err
}

func (p *Plan) checkEndpoint(ctx context.Context, i int, cluster string) error {
	c, version, err := kube.ReachReplica(ctx, p.Config, p.Endpoints[i], cluster, p.Connect)
	if errors.Is(err, kube.ErrOtherCluster) {
		return fmt.Errorf("%w: %w; compare two clusters with ab", profiles.ErrUnfit, err)
	}
	if err != nil {
		return err
	}
	defer c.Close()
	p.serverNames[i] = c.Config.ServerName
	if version != p.ServerVersion {
		p.note("mixed-versions", "%s runs %s, and %s runs %s", c.Server, version, p.Server, p.ServerVersion)
	}
	return nil
}

// EndpointOf returns the endpoint of a group's nth client, or 0 if the run has none.
// The clients that are not pinned are dealt in turn, from the first group to the last.
func (p *Plan) EndpointOf(group profiles.Group, n int) int {
	if group.Endpoint != nil {
		return *group.Endpoint
	}
	for _, earlier := range p.Profile.Spec.Clients {
		if earlier.Name == group.Name || len(p.Endpoints) == 0 {
			break
		}
		if earlier.Endpoint == nil {
			n += earlier.Count
		}
	}
	return n % max(len(p.Endpoints), 1)
}

// At returns config as it leads to an endpoint, or as it is if the run has none.
func (p *Plan) At(endpoint int, config *rest.Config) *rest.Config {
	if len(p.Endpoints) == 0 {
		return config
	}
	config = rest.CopyConfig(config)
	config.Host, config.ServerName = p.Endpoints[endpoint], cmp.Or(config.ServerName, p.serverNames[endpoint])
	return config
}

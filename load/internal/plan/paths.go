package plan

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/profiles"
)

// pathGet is a group's get of a path, as the server will understand it.
type pathGet struct {
	group profiles.Group
	path  string
	// route is the path without its query.
	route string
	kube.Target
	expect profiles.Refusal
}

func (p *Plan) pathGets() (gets []pathGet) {
	for _, group := range p.Profile.Spec.Clients {
		for _, r := range group.Requests {
			if target, err := url.ParseRequestURI(r.Path); err == nil {
				gets = append(gets, pathGet{group, r.Path, path.Clean(target.Path), kube.TargetOf(target.Path), r.Expect})
			}
		}
	}
	return gets
}

// hazard says how the get could do more than read the API, or returns "".
func (g pathGet) hazard() string {
	switch {
	case g.Verb == "proxy" || slices.Contains([]string{"proxy", "exec", "attach", "portforward"}, g.Subresource):
		return "the server passes it on to a workload or a node, which may act on it"
	case strings.HasPrefix(g.route, "/debug/"):
		return "profiling slows the server for everyone"
	}
	return ""
}

// checkPaths tries each path once, and reads no more than the start of its answer.
func (p *Plan) checkPaths(ctx context.Context, _ *kube.Client) error {
	if p.Hosted() { // its host has
		return nil
	}
	for _, get := range p.pathGets() {
		if get.Verb == "watch" {
			return fmt.Errorf(`%w: %s is a stream, not a request; list a watch under the group's "watches"`, profiles.ErrUnfit, get.path)
		}
		if get.hazard() != "" || get.expect != "" { // nobody has confirmed it yet, or it is meant to fail
			continue
		}
		c, err := p.Connect(p.ClientConfig(get.group, 0))
		if err != nil {
			return err
		}
		err = c.Probe(ctx, get.path)
		c.Close()
		switch {
		case apierrors.IsNotFound(err):
			return fmt.Errorf("%w: the server has nothing at %s; `kubectl get --raw /` lists its paths", profiles.ErrUnfit, get.path)
		case errors.Is(err, kube.ErrGateway):
			return fmt.Errorf("%s does not reach the server: %w; check the gateway's routes", get.path, err)
		case apierrors.IsForbidden(err):
			return fmt.Errorf("clients %q may not get %s: %w", get.group.Name, get.path, err)
		}
	}
	return nil
}

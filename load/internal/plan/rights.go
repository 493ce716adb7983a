package plan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/internal/objects"
	"github.com/cpload/kubectl-cpload/profiles"
)

// maxIdentitiesChecked bounds the reviews for a group whose clients are all different users.
const maxIdentitiesChecked = 32

// ownUses is the one list of what the run's own identity does with a set: the unmeasured work, and
// the uses of the groups that have no other. A guest is a shard that leaves the standing objects to another process.
func (p *Plan) ownUses(set *objects.Spec, guest bool) (uses []use) {
	add := func(needed bool, verbs ...string) {
		for _, verb := range verbs {
			if needed {
				uses = append(uses, use{verb: verb})
			}
		}
	}
	add(!set.Type.IsReview() && (len(set.Names) == 0 || set.Watched), "list")
	add(len(set.Await) > 0, "watch")
	if guest {
		add(!set.Existing && (set.Watched || set.Verbs[profiles.Update] || set.Pool > 0), "get")
		add(set.Pool > 0, "create", "delete")
		add(set.Nodes > 0, "create") // to replace the pods that a cluster collects
	} else {
		add(set.Generated(), "create", "delete")
		for _, subresource := range set.Finishes() {
			if p.Reuse == "" || subresource == "" {
				uses = append(uses, use{verb: "patch", subresource: subresource})
			}
		}
		add(set.Versioned() || p.Reuse != "" && set.Generated(), "get")
	}
	for _, u := range p.uses[set] {
		if u.group.As == nil && u.group.Context == "" {
			uses = append(uses, u)
		}
	}
	return uses
}

func (p *Plan) isGuest() bool { return p.Shard != nil && p.Shard.Index > 0 }

func (p *Plan) ownRights() (needed kube.Rights) {
	guest := p.isGuest()
	if p.Namespaces > 0 && !guest && p.Reuse == "" {
		needed.Add(kube.Namespaces.In(""), "", "create", "delete")
	}
	for _, set := range p.Sets {
		for _, u := range p.ownUses(set, guest) {
			if u.needsRight() {
				needed.Add(set.Type.In(set.Namespace), u.subresource, u.verb)
			}
		}
	}
	return needed
}

// checkRights asks the server about every right that the run needs, and names all that are missing.
func (p *Plan) checkRights(ctx context.Context, c *kube.Client) error {
	if p.Hosted() { // its rights are in each of the run's namespaces, and its host has checked them
		return nil
	}
	user := "you"
	if p.User != "" {
		user = fmt.Sprintf("you (%s)", p.User)
	}
	missing, err := c.Missing(ctx, user, p.ownRights())
	if errors.Is(err, kube.ErrNoReview) {
		p.note("rights-unchecked", "the server does not say what you may do, so missing rights will show only during the run")
		return nil
	}
	if err != nil {
		return fmt.Errorf("asking what you may do: %w", err)
	}
	advice := "ask for them, or change the profile"
	if p.Namespace == "" && len(missing) > 0 {
		advice = "ask for them, or pass -n NAMESPACE to run inside one namespace that you own"
	}
	for i := range p.Profile.Spec.Clients {
		group := &p.Profile.Spec.Clients[i]
		lines, err := p.checkGroupRights(ctx, user, group)
		if err != nil {
			return fmt.Errorf("asking what clients %q may do: %w", group.Name, err)
		}
		missing = append(missing, lines...)
	}
	if len(missing) > 0 {
		return errors.New("rights are missing:\n  " + strings.Join(missing, "\n  ") + "\n" + advice)
	}
	var lease kube.Rights
	lease.Add(kube.Leases.In(p.Namespace), "", "create", "list", "delete")
	missing, err = c.Missing(ctx, user, lease)
	p.MayLease = err == nil && len(missing) == 0
	return nil
}

// checkGroupRights stops at the first of a group's identities that lacks something.
func (p *Plan) checkGroupRights(ctx context.Context, user string, group *profiles.Group) ([]string, error) {
	if group.As == nil && group.Context == "" {
		return nil, nil
	}
	var needed kube.Rights
	for _, set := range p.Sets {
		for _, u := range p.uses[set] {
			if u.group == group && u.needsRight() {
				needed.Add(set.Type.In(set.Namespace), u.subresource, u.verb)
			}
		}
	}
	checks := 1
	if group.As != nil && strings.Contains(group.As.User+strings.Join(group.As.Groups, ""), "{n}") {
		checks = min(group.Count, maxIdentitiesChecked)
	}
	for i := range checks {
		config := p.ClientConfig(*group, i*(group.Count-1)/max(checks-1, 1))
		who := fmt.Sprintf("the user %s of clients %q", config.Impersonate.UserName, group.Name)
		if group.Context != "" {
			who = fmt.Sprintf("the context %s of clients %q", group.Context, group.Name)
		}
		c, err := p.Connect(config)
		if err != nil {
			return nil, err
		}
		missing, err := c.Missing(ctx, who, needed)
		c.Close()
		switch {
		case apierrors.IsForbidden(err) && kube.Says(err, "cannot impersonate") && !p.mayImpersonateFor(ctx, config, needed):
			return []string{fmt.Sprintf("%s may not impersonate %s: %v", user, who, err)}, nil
		case errors.Is(err, kube.ErrNoReview): // an anonymous user may not ask, nor one who is impersonated only for the load
			p.note("rights-unchecked", "the server does not say what %s may do, so missing rights will show only during the run", who)
			return nil, nil
		case err != nil || len(missing) > 0:
			return missing, err
		}
	}
	return nil, nil
}

// mayImpersonateFor asks as the user behind config, and not as the one whom it impersonates.
func (p *Plan) mayImpersonateFor(ctx context.Context, config *rest.Config, needed kube.Rights) bool {
	own := rest.CopyConfig(config)
	own.Impersonate = rest.ImpersonationConfig{}
	c, err := p.Connect(own)
	if err != nil {
		return false
	}
	defer c.Close()
	return c.MayImpersonateFor(ctx, config.Impersonate, needed)
}

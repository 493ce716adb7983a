package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/profiles"
)

// maxIdentitiesChecked bounds the reviews for a group whose clients are all different users.
const maxIdentitiesChecked = 32

// right is leave to use one verb on one resource. No namespace means all of them.
type right struct{ verb, group, resource, subresource, namespace string }

func (r right) String() string {
	text := r.verb + " " + strings.TrimSuffix(r.resource+"."+r.group, ".")
	if r.subresource != "" {
		text += "/" + r.subresource
	}
	if r.namespace == "" {
		return text + " cluster-wide"
	}
	return text + " in the namespace " + r.namespace
}

type rights []right

func (rs *rights) add(r resource, namespace string, verbs ...string) {
	rs.addPart(r, "", namespace, verbs...)
}

func (rs *rights) addPart(r resource, subresource, namespace string, verbs ...string) {
	for _, verb := range verbs {
		if one := (right{verb, r.Group, r.Name, subresource, namespace}); !slices.Contains(*rs, one) {
			*rs = append(*rs, one)
		}
	}
}

// ownRights is what set-up, upkeep and clean-up need, and the groups that run as the user.
func (p *Plan) ownRights() rights {
	var needed rights
	if p.Namespaces > 0 {
		needed.add(namespaceResource, "", "create", "delete")
	}
	for _, set := range p.sets {
		namespace := p.fixedNamespace(set)
		if len(set.spec.Names) == 0 || set.watched {
			needed.add(set.resource, namespace, "list")
		}
		if !set.Existing {
			needed.add(set.resource, namespace, "create", "delete")
		}
		if set.exclusive() {
			needed.add(set.resource, namespace, "get")
		}
	}
	for _, group := range p.profile.Spec.Clients {
		if group.As == nil && group.Context == "" {
			p.addGroupRights(&needed, group)
		}
	}
	return needed
}

func (p *Plan) addGroupRights(needed *rights, group profiles.Group) {
	for _, r := range group.Requests {
		set := p.set(r.Objects)
		needed.addPart(set.resource, string(r.Subresource), p.fixedNamespace(set), apiVerb(r))
	}
	for _, w := range group.Watches {
		set := p.set(w.Objects)
		needed.add(set.resource, p.fixedNamespace(set), "watch", "list")
	}
	for _, set := range p.sets {
		for _, use := range usesOf(group, set.Name) {
			needed.addPart(set.resource, use.Subresource, p.fixedNamespace(set), use.Verbs...)
		}
	}
}

// checkRights asks the server about every right that the run needs, and names all that are missing.
func (p *Plan) checkRights(ctx context.Context, a *admin) error {
	if hosted(p.options.Shard) { // its rights are in each of the run's namespaces, and its host has checked them
		return nil
	}
	user := "you"
	if p.User != "" {
		user = fmt.Sprintf("you (%s)", p.User)
	}
	denied, err := deniedOf(ctx, a, p.ownRights())
	if failedWith(err, CauseNotFound, CauseForbidden) {
		p.note("rights-unchecked", "the server does not say what you may do, so missing rights will show only during the run")
		return nil
	}
	if err != nil {
		return fmt.Errorf("asking what you may do: %w", err)
	}
	missing := describeDenied(user, denied)
	advice := "ask for them, or change the profile"
	if p.options.Namespace == "" && len(denied) > 0 {
		advice = "ask for them, or pass -n NAMESPACE to run inside one namespace that you own"
	}
	for _, group := range p.profile.Spec.Clients {
		lines, err := p.checkGroupRights(ctx, user, group)
		if err != nil {
			return fmt.Errorf("asking what clients %q may do: %w", group.Name, err)
		}
		missing = append(missing, lines...)
	}
	if len(missing) > 0 {
		return errors.New("rights are missing:\n  " + strings.Join(missing, "\n  ") + "\n" + advice)
	}

	var lease rights
	lease.add(leaseResource, p.options.Namespace, "create", "list", "delete")
	denied, err = deniedOf(ctx, a, lease)
	p.leases = err == nil && len(denied) == 0
	return nil
}

// checkGroupRights stops at the first of a group's identities that lacks something.
func (p *Plan) checkGroupRights(ctx context.Context, user string, group profiles.Group) ([]string, error) {
	if group.As == nil && group.Context == "" {
		return nil, nil
	}
	var needed rights
	p.addGroupRights(&needed, group)
	checks := 1
	if group.As != nil && strings.Contains(group.As.User+strings.Join(group.As.Groups, ""), "{n}") {
		checks = min(group.Count, maxIdentitiesChecked)
	}
	for i := range checks {
		config := p.clientConfig(group, i*(group.Count-1)/max(checks-1, 1))
		who := fmt.Sprintf("the user %s of clients %q", config.Impersonate.UserName, group.Name)
		if group.Context != "" {
			who = fmt.Sprintf("the context %s of clients %q", group.Context, group.Name)
		}
		a, err := newAdmin(config, p.options.Version)
		if err != nil {
			return nil, err
		}
		denied, err := deniedOf(ctx, a, needed)
		a.conn.close()
		if failedWith(err, CauseForbidden) && group.As != nil {
			return []string{fmt.Sprintf("%s may not impersonate %s: %v", user, who, err)}, nil
		}
		if err != nil || len(denied) > 0 {
			return describeDenied(who, denied), err
		}
	}
	return nil, nil
}

func describeDenied(who string, denied rights) []string {
	slices.SortStableFunc(denied, func(a, b right) int { return strings.Compare(a.resource, b.resource) })
	var lines []string
	for _, r := range denied {
		lines = append(lines, who+" may not "+r.String())
	}
	return lines
}

// deniedOf returns the rights that a's identity lacks, in the order given.
func deniedOf(ctx context.Context, a *admin, needed rights) (rights, error) {
	allowed := make([]bool, len(needed))
	err := inParallel(ctx, len(needed), func(i int) error {
		r := needed[i]
		question := authorizationv1.SelfSubjectAccessReview{
			TypeMeta: metav1.TypeMeta{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"},
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: r.verb, Group: r.group, Resource: r.resource, Subresource: r.subresource, Namespace: r.namespace,
			}},
		}
		err := review(ctx, a, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &question)
		allowed[i] = question.Status.Allowed
		return err
	})
	if err != nil {
		return nil, err
	}
	var denied rights
	for i, r := range needed {
		if !allowed[i] {
			denied = append(denied, r)
		}
	}
	return denied, nil
}

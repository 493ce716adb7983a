package kube

import (
	"context"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"
)

// From Kubernetes 1.36, leave to impersonate can be constrained to some verbs on some resources. It then
// covers the load, but neither a review of rights nor a first request for the version.

// IsConstrained reports that a server with constrained impersonation refused to let one request be sent as another user.
func IsConstrained(err error) bool { return Says(err, "cannot impersonate-on:") }

// MayImpersonateFor reports whether constrained impersonation lets the client's identity use some rights as another.
func (c *Client) MayImpersonateFor(ctx context.Context, as rest.ImpersonationConfig, needed Rights) bool {
	for mode, identity := range impersonationModes(as) {
		var asked Rights
		for _, r := range identity {
			r.Verb, r.Group = "impersonate:"+mode, authenticationv1.GroupName
			asked = append(asked, r)
		}
		for _, r := range needed {
			r.Verb = "impersonate-on:" + mode + ":" + r.Verb
			asked = append(asked, r)
		}
		if missing, err := c.Missing(ctx, "", asked); err == nil && len(missing) == 0 {
			return true
		}
	}
	return false
}

// impersonationModes returns those that can grant an identity, each with what it must be granted on.
func impersonationModes(as rest.ImpersonationConfig) map[string]Rights {
	if account, is := strings.CutPrefix(as.UserName, "system:serviceaccount:"); is {
		namespace, name, _ := strings.Cut(account, ":")
		return map[string]Rights{"serviceaccount": {{Resource: "serviceaccounts", Namespace: namespace, Name: name}}}
	}
	if node, is := strings.CutPrefix(as.UserName, "system:node:"); is {
		return map[string]Rights{"arbitrary-node": {{Resource: "nodes", Name: node}}, "associated-node": {{Resource: "nodes"}}}
	}
	identity := Rights{{Resource: "users", Name: as.UserName}}
	for _, group := range as.Groups {
		identity = append(identity, Right{Resource: "groups", Name: group})
	}
	return map[string]Rights{"user-info": identity}
}

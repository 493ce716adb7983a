package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrNoReview marks a server that does not say what an identity may do.
var ErrNoReview = errors.New("the server does not say what is allowed")

// Right is leave to use one verb on one resource. No namespace means all of them, and so does no name.
type Right struct{ Verb, Group, Resource, Subresource, Namespace, Name string }

func (r Right) String() string {
	text := r.Verb + " " + strings.TrimSuffix(r.Resource+"."+r.Group, ".")
	if r.Subresource != "" {
		text += "/" + r.Subresource
	}
	if r.Name != "" {
		text += " " + r.Name
	}
	if r.Namespace == "" {
		return text + " cluster-wide"
	}
	return text + " in the namespace " + r.Namespace
}

// Rights has no right twice.
type Rights []Right

// Add adds the verbs on a place's objects or, if one is named, on their subresource.
func (rs *Rights) Add(at Place, subresource string, verbs ...string) {
	for _, verb := range verbs {
		if one := (Right{verb, at.Resource.Group, at.Resource.Name, subresource, at.Namespace, ""}); !slices.Contains(*rs, one) {
			*rs = append(*rs, one)
		}
	}
}

// Missing returns a line, like "WHO may not get pods cluster-wide", for each right that the client's identity lacks.
func (c *Client) Missing(ctx context.Context, who string, needed Rights) ([]string, error) {
	needed = slices.SortedStableFunc(slices.Values(needed), func(a, b Right) int { return strings.Compare(a.Resource, b.Resource) })
	lines := make([]string, len(needed))
	err := InParallel(ctx, len(needed), func(i int) error {
		r := needed[i]
		question := authorizationv1.SelfSubjectAccessReview{
			TypeMeta: metav1.TypeMeta{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"},
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: r.Verb, Group: r.Group, Resource: r.Resource, Subresource: r.Subresource, Namespace: r.Namespace, Name: r.Name,
			}},
		}
		err := review(ctx, c, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &question)
		if !question.Status.Allowed {
			lines[i] = who + " may not " + r.String()
		}
		return err
	})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || errors.Is(err, ErrGateway) {
		err = fmt.Errorf("%w: %w", ErrNoReview, err)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" }), nil
}

// User returns who the server takes the client for. Servers before 1.28 do not say.
func (c *Client) User(ctx context.Context) string {
	self := authenticationv1.SelfSubjectReview{TypeMeta: metav1.TypeMeta{APIVersion: "authentication.k8s.io/v1", Kind: "SelfSubjectReview"}}
	_ = review(ctx, c, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &self) // nothing depends on the name
	return self.Status.UserInfo.Username
}

// review posts a question, and reads the answer into it.
func review[T any](ctx context.Context, c *Client, path string, question *T) error {
	body, err := json.Marshal(question)
	if err == nil {
		body, err = send(ctx, c.Request(http.MethodPost, path).Body(body))
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, question)
}

package api

import (
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apiserver/pkg/authentication/user"
)

// delegatedReviews are what an extension server asks about its callers.
func (h *Handler) delegatedReviews() map[route]*endpoint {
	who, may := authenticationv1.SchemeGroupVersion, authorizationv1.SchemeGroupVersion
	return map[route]*endpoint{
		{GroupVersionResource: who.WithResource("tokenreviews")}:         reviewEndpoint(h, who.WithKind("TokenReview"), h.reviewToken),
		{GroupVersionResource: may.WithResource("subjectaccessreviews")}: reviewEndpoint(h, may.WithKind("SubjectAccessReview"), allowKnown),
	}
}

func (h *Handler) reviewToken(review *authenticationv1.TokenReview, _ user.Info) {
	review.Status = authenticationv1.TokenReviewStatus{Error: "invalid bearer token"}
	wanted := review.Spec.Audiences
	if len(wanted) == 0 {
		wanted = ownAudience
	}
	if owner, audiences := h.ownerOf(review.Spec.Token, wanted); owner != nil {
		review.Status = authenticationv1.TokenReviewStatus{
			Authenticated: true, Audiences: audiences,
			User: authenticationv1.UserInfo{Username: owner.GetName(), UID: owner.GetUID(), Groups: owner.GetGroups()},
		}
	}
}

// allowKnown refuses only strangers, to whom an extension server's own port would otherwise be open.
func allowKnown(review *authorizationv1.SubjectAccessReview, _ user.Info) {
	review.Status = authorizationv1.SubjectAccessReviewStatus{Allowed: true}
	if review.Spec.User == user.Anonymous || slices.Contains(review.Spec.Groups, user.AllUnauthenticated) {
		review.Status = authorizationv1.SubjectAccessReviewStatus{Reason: "the core allows nothing to anonymous callers"}
	}
}

package api

import (
	"io"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// reviews are what a client asks about itself, and what an extension server asks about its callers.
func (h *Handler) reviews() map[route]*endpoint {
	who, may := authenticationv1.SchemeGroupVersion, authorizationv1.SchemeGroupVersion
	return map[route]*endpoint{
		{GroupVersionResource: who.WithResource("selfsubjectreviews")}:       reviewEndpoint(h, who.WithKind("SelfSubjectReview"), identify),
		{GroupVersionResource: may.WithResource("selfsubjectaccessreviews")}: reviewEndpoint(h, may.WithKind("SelfSubjectAccessReview"), allow),
		{GroupVersionResource: who.WithResource("tokenreviews")}:             reviewEndpoint(h, who.WithKind("TokenReview"), h.reviewToken),
		{GroupVersionResource: may.WithResource("subjectaccessreviews")}:     reviewEndpoint(h, may.WithKind("SubjectAccessReview"), allowKnown),
	}
}

func identify(review *authenticationv1.SelfSubjectReview, caller user.Info) {
	extra := map[string]authenticationv1.ExtraValue{}
	for key, values := range caller.GetExtra() {
		extra[key] = values
	}
	review.CreationTimestamp = metav1.Now()
	review.Status.UserInfo = authenticationv1.UserInfo{Username: caller.GetName(), UID: caller.GetUID(), Groups: caller.GetGroups(), Extra: extra}
}

func allow(review *authorizationv1.SelfSubjectAccessReview, _ user.Info) {
	review.Status = authorizationv1.SubjectAccessReviewStatus{Allowed: true}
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

// reviewEndpoint serves a kind that is posted, answered and never stored.
func reviewEndpoint[T any, P interface {
	*T
	runtime.Object
}](h *Handler, kind schema.GroupVersionKind, answer func(P, user.Info)) *endpoint {
	create := func(w http.ResponseWriter, req *http.Request) {
		review := P(new(T))
		if err := h.decodeBody(req, kind, review); err != nil {
			h.writeError(w, req, err)
			return
		}
		caller, _ := request.UserFrom(req.Context())
		answer(review, caller)
		h.write(w, req, kind.GroupVersion(), http.StatusCreated, review)
	}
	singular := strings.ToLower(kind.Kind)
	return &endpoint{
		discovery: metav1.APIResource{Name: singular + "s", SingularName: singular, Kind: kind.Kind, Verbs: []string{"create"}},
		verbs:     map[string]http.Handler{"create": http.HandlerFunc(create)},
	}
}

func (h *Handler) decodeBody(req *http.Request, kind schema.GroupVersionKind, into runtime.Object) error {
	format, err := negotiation.NegotiateInputSerializer(req, false, h.codecs)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(req.Body, maxBodyBytes))
	if err != nil {
		return err
	}
	decoded, actual, err := format.Serializer.Decode(body, &kind, into)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if decoded != into {
		return apierrors.NewBadRequest("the body is a " + actual.Kind + ", not a " + kind.Kind)
	}
	return nil
}

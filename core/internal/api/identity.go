package api

import (
	"crypto/subtle"
	"io"
	"net/http"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// tokenUser is not in system:masters, which flow control would exempt.
var tokenUser = &user.DefaultInfo{Name: "cpload", Groups: []string{user.AllAuthenticated}}

// loopbackUser is the core itself, under the name that kube-apiserver has for itself.
var loopbackUser user.Info = &user.DefaultInfo{Name: user.APIServerUser, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}

var ownAudience = []string{registry.TokenAudience}

// authenticate returns nil for a stranger.
func (h *Handler) authenticate(req *http.Request) user.Info {
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") {
		return nil
	}
	owner, _ := h.ownerOf(token, ownAudience)
	return owner
}

// ownerOf returns whose token it is, or nil, and for which of the audiences. The core's own tokens name none.
func (h *Handler) ownerOf(token string, audiences []string) (user.Info, []string) {
	is := func(want string) bool {
		return want != "" && subtle.ConstantTimeCompare([]byte(token), []byte(want)) == 1
	}
	switch {
	case is(h.options.Token):
		return tokenUser, nil
	case is(h.options.LoopbackToken):
		return loopbackUser, nil
	default:
		return h.options.TokenOwner(token, audiences)
	}
}

func (h *Handler) withToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		caller := h.authenticate(req)
		if caller == nil {
			h.writeError(quietWriter{w}, req, apierrors.NewUnauthorized("Unauthorized"))
			return
		}
		req.Header.Del("Authorization")
		next.ServeHTTP(w, req.WithContext(request.WithUser(req.Context(), caller)))
	})
}

// withImpersonation spares a request that impersonates nobody the cost of upstream's filter.
func (h *Handler) withImpersonation(next http.Handler) http.Handler {
	impersonate := impersonation.WithImpersonation(next, authorizerfactory.NewAlwaysAllowAuthorizer(), h.codecs)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		for name := range req.Header {
			if strings.HasPrefix(name, "Impersonate-") {
				impersonate.ServeHTTP(w, req)
				return
			}
		}
		next.ServeHTTP(w, req)
	})
}

func (h *Handler) reviews() map[route]*endpoint {
	who, may := authenticationv1.SchemeGroupVersion, authorizationv1.SchemeGroupVersion
	return map[route]*endpoint{
		{GroupVersionResource: who.WithResource("selfsubjectreviews")}:       reviewEndpoint(h, who.WithKind("SelfSubjectReview"), identify),
		{GroupVersionResource: may.WithResource("selfsubjectaccessreviews")}: reviewEndpoint(h, may.WithKind("SelfSubjectAccessReview"), allow),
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

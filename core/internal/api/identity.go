package api

import (
	"crypto/subtle"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"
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

package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
)

// TokenAudience is the issuer of service accounts' tokens, and the audience of those that are for the API itself.
const TokenAudience = "https://kubernetes.default.svc"

var tokenAction = Action{"token", authenticationv1.SchemeGroupVersion.WithKind("TokenRequest"), issueToken}

// tokenClaims name the objects whose deletion ends a token.
type tokenClaims struct {
	jwt.RegisteredClaims
	Account tokenObject  `json:"account"`
	Bound   *tokenObject `json:"bound,omitempty"`
}

type tokenObject struct {
	Resource  string    `json:"resource"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

func (r *Resource) tokenObject(ctx context.Context, name string) (tokenObject, error) {
	obj, _, err := r.read(ctx, name)
	if err != nil {
		return tokenObject{}, err
	}
	return tokenObject{r.name, obj.GetNamespace(), name, obj.GetUID()}, nil
}

func issueToken(ctx context.Context, accounts *Resource, name string, body Object, _ bool) (runtime.Object, error) {
	const leastSeconds, mostSeconds = 600, 1 << 32
	asked := as[*authenticationv1.TokenRequest](body)
	account, err := accounts.tokenObject(ctx, name)
	if err != nil {
		return nil, err
	}
	seconds := *asked.Spec.ExpirationSeconds
	if seconds < leastSeconds || seconds > mostSeconds {
		reason := "may not specify a duration less than 10 minutes"
		if seconds > mostSeconds {
			reason = "may not specify a duration larger than 2^32 seconds"
		}
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: authenticationv1.GroupName, Kind: "TokenRequest"}, "",
			field.ErrorList{field.Invalid(field.NewPath("spec", "expirationSeconds"), seconds, reason)})
	}
	if len(asked.Spec.Audiences) == 0 {
		asked.Spec.Audiences = []string{TokenAudience}
	}
	asked.Name, asked.UID, asked.CreationTimestamp = name, account.UID, metav1.Now()
	expires := asked.CreationTimestamp.Add(time.Duration(seconds) * time.Second)
	claims := tokenClaims{Account: account, RegisteredClaims: jwt.RegisteredClaims{
		Issuer: TokenAudience, Subject: serviceaccount.MakeUsername(account.Namespace, name), Audience: asked.Spec.Audiences, ExpiresAt: jwt.NewNumericDate(expires),
	}}
	if ref := asked.Spec.BoundObjectRef; ref != nil {
		if claims.Bound, err = accounts.registry.boundObject(ctx, ref); err != nil {
			return nil, err
		}
	}
	asked.Status.ExpirationTimestamp = metav1.NewTime(expires)
	asked.Status.Token, err = jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(accounts.registry.tokenKey)
	return asked, err
}

func (r *Registry) boundObject(ctx context.Context, ref *authenticationv1.BoundObjectReference) (*tokenObject, error) {
	if !slices.Contains([]string{"Pod", "Secret", "Node"}, ref.Kind) {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cannot bind token to object of type %s", schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)))
	}
	bound, err := r.resources[strings.ToLower(ref.Kind)+"s"].tokenObject(ctx, ref.Name)
	if err == nil && ref.UID != "" && ref.UID != bound.UID {
		err = apierrors.NewConflict(schema.GroupResource{Resource: ref.Kind}, ref.Name,
			fmt.Errorf("the UID in the bound object reference (%s) does not match the UID in record. The object might have been deleted and then recreated", ref.UID))
	}
	return &bound, err
}

// TokenOwner returns the service account of a token, and those of the audiences that the token is for. It returns nil unless
// this core issued the token for one of them, it has not expired, and the objects that it names still exist.
func (r *Registry) TokenOwner(token string, audiences []string) (user.Info, []string) {
	var claims tokenClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return r.tokenKey, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithAudience(audiences...))
	exists := func(o *tokenObject) bool {
		obj, found := r.cache.Snapshot(o.Resource).Get(cacheKey(o.Namespace, o.Name))
		return found && obj.GetUID() == o.UID
	}
	if err != nil || !exists(&claims.Account) || claims.Bound != nil && !exists(claims.Bound) {
		return nil, nil
	}
	groups := append(serviceaccount.MakeGroupNames(claims.Account.Namespace), user.AllAuthenticated)
	shared := slices.DeleteFunc(claims.Audience, func(audience string) bool { return !slices.Contains(audiences, audience) })
	return &user.DefaultInfo{Name: claims.Subject, UID: string(claims.Account.UID), Groups: groups}, shared
}

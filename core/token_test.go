package core_test

import (
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
)

func TestAServiceAccountsTokenLastsAsLongAsWhatItNames(t *testing.T) {
	const in = "/api/v1/namespaces/default/"
	admin := startCore(t, core.DefaultConfig()).RESTConfig()
	converse(t, admin, exchange{"POST " + in + "serviceaccounts", named("robot"), "201"}, exchange{"POST " + in + "secrets", named("s"), "201"})
	issue := func(spec string) string {
		return regexp.MustCompile(`"token":"([^"]+)"`).FindStringSubmatch(send(t.Context(), admin, "POST "+in+"serviceaccounts/robot/token", `{"spec":{`+spec+`}}`))[1]
	}
	whoIs := func(server *rest.Config, token, want string) {
		t.Helper()
		config := rest.CopyConfig(server)
		config.BearerToken = token
		converse(t, config, exchange{"POST /apis/authentication.k8s.io/v1/selfsubjectreviews", "{}", want})
	}
	const robot = `201.*"system:serviceaccount:default:robot".*\["system:serviceaccounts","system:serviceaccounts:default","system:authenticated"\]`
	plain, bound, foreign := issue(""), issue(`"boundObjectRef":{"kind":"Secret","name":"s"}`), issue(`"audiences":["vault"]`)
	whoIs(admin, plain, robot)
	whoIs(admin, bound, robot)
	whoIs(admin, foreign, "401")
	whoIs(admin, plain[:strings.LastIndexByte(plain, '.')]+bound[strings.LastIndexByte(bound, '.'):], "401")
	review := func(audience, want string) exchange {
		return exchange{"POST /apis/authentication.k8s.io/v1/tokenreviews", `{"spec":{"token":"` + foreign + `","audiences":["` + audience + `"]}}`, want}
	}
	converse(t, admin, review("vault", `201.*"authenticated":true.*robot.*"audiences":\["vault"\]}`), review("other", "201.*invalid bearer token"))

	converse(t, admin, exchange{"DELETE " + in + "secrets/s", "", "200"})
	whoIs(admin, bound, "401")
	whoIs(admin, plain, robot)
	converse(t, admin, exchange{"DELETE " + in + "serviceaccounts/robot", "", "200"}, exchange{"POST " + in + "serviceaccounts", named("robot"), "201"})
	whoIs(admin, plain, "401")
}

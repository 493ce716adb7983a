//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

func TestGetSendsWhatKubectlGetWouldAndNothingElse(t *testing.T) {
	c := newest(t)
	for args, want := range map[string]string{
		"services":                                 "/api/v1/namespaces/default/services?limit=500",
		"svc/kubernetes --cached":                  "/api/v1/namespaces/default/services/kubernetes?resourceVersion=0",
		"ns kube-system":                           "/api/v1/namespaces/kube-system",
		"cm -n kube-system --chunk-size 0":         "/api/v1/namespaces/kube-system/configmaps",
		"deploy -A -l a=b --chunk-size 7":          "/apis/apps/v1/deployments?labelSelector=a%3Db&limit=7",
		"pods -A --field-selector spec.nodeName=n": "/api/v1/pods?fieldSelector=spec.nodeName%3Dn&limit=500",
		"--raw /readyz?verbose":                    "/readyz?verbose",
	} {
		audit := c.Audit(t)
		// Past client-go's burst of 10 at 5 a second, a limit would show.
		r := cpload(t, c.Endpoint, "", strings.Fields("get --yes -o json --rate 100 --duration 200ms "+args)...).Exits(0).Result().Runs[0]
		flawless(t, r)
		equal(t, args+": throttled", r.Totals.Latency.Throttle.MaxMs, 0)
		equalCounts(t, args, countBy(sentBy("get", audit()), func(r cluster.Request) string { return r.RequestURI }), map[string]int{want: 20})
		for _, r := range sentBy("setup", audit()) {
			if r.Verb != "get" && r.Verb != "list" && !strings.HasPrefix(r.ObjectRef.Resource, "selfsubject") {
				t.Errorf("%s: it sent a %s of %s", args, r.Verb, r.RequestURI)
			}
		}
	}
	cpload(t, c.Endpoint, "", "get", "pods").Exits(1).Says("--yes")
	cpload(t, c.Endpoint, "", "get", "--yes", "podz").Exits(2).Says(`did you mean "pods"`)
	cpload(t, c.Endpoint, "", "get", "--yes", "--raw", "/readyzz").Exits(2).Says("nothing at /readyzz")
	cpload(t, c.Endpoint, "", "get", "--yes", "--raw", "/metrics", "--context", cluster.Nobody).Exits(1).Says("may not get /metrics")
	cpload(t, c.Endpoint, "", "get", "--yes", "--raw", "/api/v1/namespaces/default/services/web/proxy/reset").Exits(1).Says("--allow-unsafe")
	cpload(t, c.Endpoint, "", "get", "--yes", "--duration", "200ms", "svc/absent").Exits(4)
}

//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

func TestAnExpectedRefusalIsASuccess(t *testing.T) {
	c := newest(t)
	const spec = `
  duration: 1s
  namespaceLabels: {pod-security.kubernetes.io/enforce: restricted}
  objects:
    - {name: good, resource: pods}
    - {name: bad, count: 0, template: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a}]}}}
  clients: [{name: a, rate: 20, STEADY, %s}]
  thresholds: [{failed: 0%%, rejected: 0%%, p50: 30s, abort: true}]`
	for _, group := range []string{
		"requests: [{verb: create, objects: bad, expect: pod-security}]",
		"requests: [{verb: create, objects: bad, dryRun: true, expect: pod-security}]",
		"as: stranger, requests: [{verb: list, objects: good, expect: forbidden}, {verb: get, path: /metrics, expect: forbidden}]",
	} {
		r := run(t, c.Endpoint, fmt.Sprintf(spec, group))
		flawless(t, r)
		equal(t, "succeeded", r.Totals.Succeeded, 20)
		leavesNothing(t, c, r.ID)
	}
	for set, cause := range map[string]string{"good": "not-refused", "bad": "pod-security"} {
		text := fmt.Sprintf(spec, "requests: [{verb: create, objects: "+set+", expect: policy-denied}]")
		p := start(t, c.Endpoint, strings.Replace(text, ", abort: true", "", 1))
		if p.Wait() == 0 {
			t.Errorf("%s: another answer passed", set)
		}
		r := p.Result().Runs[0]
		equal(t, set+": succeeded", r.Totals.Succeeded, 0)
		equalCounts(t, set+": rejections", r.Totals.Rejections, map[string]int{cause: 20})
		leavesNothing(t, c, r.ID)
	}
}

func TestReviewsAndTokenRequestsRun(t *testing.T) {
	c := newest(t)
	const secret = "c2VjcmV0LXRva2VuLWZvci1yZXZpZXc"
	spec := `
  duration: 1s
  objects:
    - {name: subjectaccessreviews, template: {apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview,
        spec: {user: u$(write.number), resourceAttributes: {verb: get, resource: pods}}}}
    - {name: localsubjectaccessreviews, template: {apiVersion: authorization.k8s.io/v1, kind: LocalSubjectAccessReview,
        spec: {user: u, resourceAttributes: {verb: get, resource: pods, namespace: $(object.namespace)}}}}
    - {name: tokenreviews, count: 0, template: {apiVersion: authentication.k8s.io/v1, kind: TokenReview, spec: {token: ` + secret + `}}}
    - {name: selfsubjectreviews, resource: selfsubjectreviews}
    - {name: serviceaccounts, resource: sa, count: 2}
  clients:`
	want := map[string]int{}
	for _, target := range []string{"subjectaccessreviews/", "localsubjectaccessreviews/", "tokenreviews/", "selfsubjectreviews/", "serviceaccounts/token"} {
		set, subresource, _ := strings.Cut(target, "/")
		if want["create "+target] = 10; subresource != "" {
			subresource = ", subresource: " + subresource
		}
		for _, encoding := range []string{"json", "protobuf"} {
			spec += fmt.Sprintf("\n    - {name: %s-%s, rate: 5, STEADY, contentType: %[2]s, requests: [{verb: create, objects: %[1]s%[3]s}]}",
				set, encoding, subresource)
		}
	}
	audit := c.Audit(t)
	p := start(t, c.Endpoint, spec).Exits(0)
	r := p.Result().Runs[0]
	flawless(t, r)
	leavesNothing(t, c, r.ID)
	sent := countBy(audit(), func(r cluster.Request) string {
		if !strings.HasSuffix(r.UserAgent, "-json)") && !strings.HasSuffix(r.UserAgent, "-protobuf)") {
			return "others"
		}
		return r.Verb + " " + r.ObjectRef.Resource + "/" + r.ObjectRef.Subresource
	})
	delete(sent, "others")
	equalCounts(t, "requests", sent, want)
	for _, token := range []string{secret, "eyJhbGci"} {
		equal(t, "a token is shown", strings.Contains(p.Stdout()+p.Stderr(), token), false)
	}
}

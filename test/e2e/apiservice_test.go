//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
	"github.com/cpload/kubectl-cpload/test/internal/extension"
	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

const (
	wardle = `apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Service, metadata: {name: wardle}, spec: {ports: [{port: 443}]}}
- {apiVersion: v1, kind: Endpoints, metadata: {name: wardle}, subsets: [{addresses: [{ip: 127.0.0.1}], ports: [{port: %s}]}]}
- {apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1alpha1.wardle.example.com}, spec: {
    group: wardle.example.com, version: v1alpha1, groupPriorityMinimum: 1000, versionPriority: 15,
    service: {namespace: default, name: wardle}, insecureSkipTLSVerify: true}}`
	flunder = "apiVersion: wardle.example.com/v1alpha1\nkind: Flunder\nmetadata: {name: %s}"
	// The extension server's own warning comes through the proxy.
	deprecated = `Warning: [^\n]*Flunder is deprecated[^\n]*\n`
)

func TestKubectlAndTheGeneratorReachAnExtensionServer(t *testing.T) {
	s := serve(t)
	backend := extension.Start(t, s.kubeconfig)
	k := newKubectl(t, cluster.Newest, s.kubeconfig)
	k.says(t, "apply -f -", fmt.Sprintf(wardle, backend.Port), `.*v1alpha1.wardle.example.com created`)
	k.says(t, "wait --for=condition=Available --timeout=60s apiservice/v1alpha1.wardle.example.com", "", `\S+ condition met`)
	s.Await("the extension server's storage", func() bool {
		return s.client(t).RESTClient().Get().AbsPath("/apis/wardle.example.com/v1alpha1/flunders").Do(t.Context()).Error() == nil
	})
	k.says(t, "apply -f -", fmt.Sprintf(flunder, "first"), deprecated+`flunder.wardle.example.com/first created`)
	k.says(t, "get flunders", "", deprecated+`NAME .*\nfirst .*`)
	k.says(t, "explain flunders", "", `GROUP: +wardle.example.com.*`)
	sees := k.watch(t, "get flunders --watch")
	sees("^first ")
	k.says(t, "apply --server-side -f -", fmt.Sprintf(flunder, "second"), deprecated+`\S+ serverside-applied`)
	sees("^second ")

	load := func(resource string) {
		t.Helper()
		r := plugin.Start(t, plugin.Command{Args: []string{"run", "-", "--yes", "-o", "json", "--kubeconfig", s.kubeconfig}, Stdin: profile(`
  objects: [{name: set, resource: ` + resource + `, count: 5}]
  duration: 2s
  drain: 5s
  clients:
    - {name: writer, rate: 10, STEADY, requests: [{verb: patch, objects: set}]}
    - {name: reader, rate: 10, STEADY, requests: [{verb: get, objects: set}, {verb: list, objects: set}]}
    - {name: watchers, watches: [{objects: set, count: 3}]}`)}).Exits(0).Result().Runs[0]
		flawless(t, r)
		equal(t, "events of "+resource, watchesOf(t, r, "watchers").Events, 3*20)
	}
	load("flunders")
	k.says(t, "get flunders -A -o name", "", deprecated+`\S+/first\n\S+/second`)

	k.says(t, `patch service wardle -p {"spec":{"type":"ExternalName","externalName":"localhost"}}`, "", `\S+ patched`)
	k.says(t, `patch apiservice v1alpha1.wardle.example.com -p {"spec":{"service":{"port":`+backend.Port+`}}}`, "", `\S+ patched`)
	s.Await("the external name to lead to the server", func() bool {
		return s.client(t).RESTClient().Get().AbsPath("/apis/wardle.example.com/v1alpha1").Do(t.Context()).Error() == nil
	})

	backend.Kill()
	k.says(t, "get --raw /apis/wardle.example.com/v1alpha1/flunders", "", `failed: Error from server \(ServiceUnavailable\).*`)
	k.says(t, "wait --for=condition=Available=false --timeout=60s apiservice/v1alpha1.wardle.example.com", "", `\S+ condition met`)
	k.says(t, "get apiservices", "", `.*default/wardle +False \(FailedDiscoveryCheck\).*`)
	k.says(t, "api-resources", "", `.*\nconfigmaps .*\ndeployments .*\nstorageclasses .*`)
	load("configmaps")
}

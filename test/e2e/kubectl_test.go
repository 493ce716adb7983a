//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/cluster"
)

// kubectl is a real one, with a home of its own.
type kubectl struct{ binary, home, kubeconfig string }

func newKubectl(t *testing.T, version, kubeconfig string) kubectl {
	t.Helper()
	dir, err := cluster.Binaries(version)
	must(t, err)
	return kubectl{filepath.Join(dir, "kubectl"), t.TempDir(), kubeconfig}
}

func (k kubectl) command(t *testing.T, args string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), k.binary, strings.Fields(args)...)
	cmd.Env = []string{"HOME=" + k.home, "KUBECONFIG=" + k.kubeconfig}
	return cmd
}

// says matches all that a command prints, after "failed: " if it fails, against a pattern.
func (k kubectl) says(t *testing.T, args, stdin, pattern string) {
	t.Helper()
	cmd := k.command(t, args)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		out = append([]byte("failed: "), out...)
	}
	if !regexp.MustCompile(`(?s)^` + pattern + `\n?$`).Match(out) {
		t.Errorf("kubectl %s:\n%s\nwant %s", args, out, pattern)
	}
}

// watch starts a command, and returns a function that waits for a line that matches a pattern.
func (k kubectl) watch(t *testing.T, args string) func(pattern string) {
	t.Helper()
	cmd := k.command(t, args+" --request-timeout=60s")
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	lines := bufio.NewScanner(out)
	return func(pattern string) {
		t.Helper()
		for want := regexp.MustCompile(pattern); lines.Scan(); {
			if want.MatchString(lines.Text()) {
				return
			}
		}
		t.Fatalf("kubectl %s ended without a line like %s", args, pattern)
	}
}

const (
	gadgetDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets, shortNames: [gd]},
  versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}},
    schema: {openAPIV3Schema: {type: object, properties: {
      spec: {type: object, properties: {replicas: {type: integer, description: How many.}, minReadySeconds: {type: integer}}},
      status: {type: object, properties: {replicas: {type: integer}}}}}}}]}}`
	gadget     = "apiVersion: example.com/v1\nkind: Gadget\nmetadata: {name: %s}\nspec: {replicas: 1, %s}"
	deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec: {replicas: 1, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}, %s}`
)

func TestKubectlWorksOnTheCore(t *testing.T) {
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			k := newKubectl(t, version, serve(t).kubeconfig)
			k.says(t, "apply -f -", "apiVersion: v1\nkind: List\nitems: ["+gadgetDefinition+"]", `\S+ created`)
			k.says(t, "wait --for=condition=Established crd/gadgets.example.com", "", `\S+ condition met`)
			k.says(t, "api-resources", "", `NAME.*\nconfigmaps +cm +v1 +true.*\ndeployments +deploy +apps/v1.*\ngadgets +gd +example.com/v1 +true +Gadget.*`)
			k.says(t, "explain gadgets.spec.replicas", "", `GROUP.*How many.*`)
			k.says(t, "create namespace other", "", `namespace/other created`)
			k.says(t, "auth whoami", "", `ATTRIBUTE.*cpload.*`)
			for kind, manifest := range map[string]string{"deploy": deployment, "gd": gadget} {
				everydayCommands(t, k, kind, manifest)
			}
			k.says(t, "delete namespace other", "", `namespace "other" deleted`)
			k.says(t, "get deploy,gd -A", "", `No resources found`)
		})
	}
}

func everydayCommands(t *testing.T, k kubectl, kind, manifest string) {
	object := func(name, field string) string { return fmt.Sprintf(manifest, name, field) }
	k.says(t, "create -f -", object("a", ""), `\S+/a created`)
	await := k.watch(t, "get "+kind+" -w --output-watch-events")
	await(`^ADDED +a `)
	for _, step := range [][3]string{
		{"create -f -", object("a", ""), `failed: .*AlreadyExists.*`},
		{"create -f -", object("typo", "replicsa: 1"), `failed: .*unknown field "spec.replicsa".*`},
		{"apply -f -", object("b", "minReadySeconds: 1"), `\S+/b created`},
		{"apply -f -", object("b", "minReadySeconds: 1"), `\S+/b unchanged`},
		{"apply -f -", object("b", ""), `\S+/b configured`},
		{"get KIND b -o jsonpath={.metadata.generation}:{.spec.minReadySeconds}", "", `2:`},
		{"apply --server-side -n other -f -", object("c", "minReadySeconds: 1"), `\S+/c serverside-applied`},
		{"apply --server-side -n other --field-manager rival -f -", object("c", "minReadySeconds: 2"), `failed: .*1 conflict.*minReadySeconds.*`},
		{`patch KIND a --type merge -p {"spec":{"minReadySeconds":7}}`, "", `\S+/a patched`},
		{`patch KIND a --type json -p [{"op":"test","path":"/spec/minReadySeconds","value":7}]`, "", `\S+/a patched \(no change\)`},
		{"label KIND b tier=x", "", `\S+/b labeled`},
		{"get KIND -l tier=x -o name", "", `\S+/b`},
		{"scale KIND a --replicas 3", "", `\S+/a scaled`},
		{"scale KIND a --current-replicas 3 --replicas 4", "", `\S+/a scaled`},
		{"wait KIND/a --for=jsonpath={.spec.replicas}=4", "", `\S+/a condition met`},
		{"get KIND -A --chunk-size 1", "", `NAMESPACE +NAME .*AGE\ndefault +a [^\n]*\ndefault +b [^\n]*\nother +c [^\n]*`},
		{"delete KIND a b", "", `\S+ "a" deleted.*"b" deleted.*`},
		{"get KIND a", "", `failed: .*NotFound.*`},
	} {
		k.says(t, strings.Replace(step[0], "KIND", kind, 1), step[1], step[2])
	}
	await(`^MODIFIED +a `)
	await(`^DELETED +b `)
}

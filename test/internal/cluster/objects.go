//go:build e2e

package cluster

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
)

// CustomGroup is the API group of the kinds that Define makes, at version v1.
const CustomGroup = "e2e.cpload.test"

// Define makes sure that a custom kind with a free-form body is served. Its
// resource is the kind in lower case with an s; scope is Namespaced or Cluster.
func (c *Cluster) Define(t testing.TB, kind, scope string) {
	t.Helper()
	c.define(t, kind, scope, "{}")
}

// DefineWithStatus is Define for a namespaced kind whose status is a subresource, so that only its spec raises its generation.
func (c *Cluster) DefineWithStatus(t testing.TB, kind string) {
	t.Helper()
	c.define(t, kind, "Namespaced", "{status: {}}")
}

func (c *Cluster) define(t testing.TB, kind, scope, subresources string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	client := c.Client.Discovery().RESTClient()
	err := client.Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
		SetHeader("Content-Type", "application/yaml").Body(fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: %[4]s
  names: {kind: %[3]s, plural: %[1]s}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: %[5]s
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, plural, CustomGroup, kind, scope, subresources)).Do(t.Context()).Error()
	if apierrors.IsAlreadyExists(err) {
		return
	}
	must(t, err)
	want := schema.GroupVersionResource{Group: CustomGroup, Version: "v1", Resource: plural}
	must(t, poll(t.Context(), func(ctx context.Context) (bool, error) {
		resources, err := c.listable()
		return err == nil && slices.Contains(resources, want) &&
			client.Get().AbsPath("/apis", CustomGroup, "v1", plural).Do(ctx).Error() == nil, nil
	}))
}

func (c *Cluster) listable() ([]schema.GroupVersionResource, error) {
	lists, err := c.Client.Discovery().ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	var resources []schema.GroupVersionResource
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, r := range list.APIResources {
			// What cannot be deleted is not stored: listing componentstatuses dials other ports.
			if slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete") {
				resources = append(resources, version.WithResource(r.Name))
			}
		}
	}
	return resources, nil
}

// Objects returns, sorted and as resource/namespace/name, everything that a run
// has in the cluster. It goes by name and namespace as well as by label, so it
// finds what a run failed to label. A Terminating namespace is left out; what it
// holds is not.
func (c *Cluster) Objects(t testing.TB, runID string) []string {
	t.Helper()
	var found []string
	c.each(t, func(resource schema.GroupResource, o metav1.ObjectMeta) {
		name := path.Join(resource.Resource, o.Namespace, o.Name)
		ours := o.Labels["cpload/run-id"] == runID || strings.Contains(name, "/cpload-"+runID)
		if ours && (resource.Resource != "namespaces" || o.DeletionTimestamp == nil) {
			found = append(found, name)
		}
	})
	slices.Sort(found)
	return found
}

// Versions returns the resourceVersion of everything in a namespace, by a name such as deployments.apps/web.
func (c *Cluster) Versions(t testing.TB, namespace string) map[string]string {
	t.Helper()
	versions := map[string]string{}
	c.each(t, func(resource schema.GroupResource, o metav1.ObjectMeta) {
		if o.Namespace == namespace {
			versions[resource.String()+"/"+o.Name] = o.ResourceVersion
		}
	})
	return versions
}

func (c *Cluster) each(t testing.TB, visit func(schema.GroupResource, metav1.ObjectMeta)) {
	t.Helper()
	resources, err := c.listable()
	must(t, err)
	client, err := metadata.NewForConfig(c.Config(Admin))
	must(t, err)
	for _, resource := range resources {
		list, err := client.Resource(resource).List(t.Context(), metav1.ListOptions{})
		must(t, err)
		for _, o := range list.Items {
			visit(resource.GroupResource(), o.ObjectMeta)
		}
	}
}

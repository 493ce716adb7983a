package core

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core/internal/api"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/internal/textfile"
)

// ErrManifest marks a file of Config.Manifests that cannot be read or is refused.
var ErrManifest = errors.New("bad manifest")

const maxManifestFile = 256 << 20

type manifest struct {
	place string // such as "flows.yaml, document 2"
	*unstructured.Unstructured
}

func readManifests(paths []string) ([]manifest, error) {
	var all []manifest
	for _, path := range paths {
		data, err := textfile.Read(path, maxManifestFile)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrManifest, err)
		}
		found, err := parseManifests(path, data)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrManifest, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func parseManifests(path string, data []byte) ([]manifest, error) {
	text, strays, err := textfile.Decode(data)
	if err == nil {
		err = strictyaml.CheckAliases(text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// The decoder finds "---" only after a line feed, and would drop every later document.
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(lines), 4096)
	var found []manifest
	for n := 1; ; n++ {
		place := fmt.Sprintf("%s, document %d", path, n)
		var raw runtime.RawExtension
		switch err := decoder.Decode(&raw); {
		case errors.Is(err, io.EOF) && len(found) == 0:
			return nil, fmt.Errorf("%s holds no object", path)
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", place, err)
		case len(raw.Raw) == 0:
			continue
		}
		if err := strays.Check(string(raw.Raw), 1); err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		// The decoder's own error would quote the document, which may be a Secret.
		obj, err := runtime.Decode(unstructured.UnstructuredJSONScheme, raw.Raw)
		if err != nil {
			return nil, fmt.Errorf("%s is not a Kubernetes object: it needs an apiVersion, a kind and metadata.name", place)
		}
		if list, ok := obj.(*unstructured.UnstructuredList); ok {
			for i := range list.Items {
				found = append(found, manifest{fmt.Sprintf("%s, item %d", place, i+1), &list.Items[i]})
			}
		} else if single, ok := obj.(*unstructured.Unstructured); ok {
			found = append(found, manifest{place, single})
		}
	}
}

// applyManifests applies them in order, as kubectl apply --server-side --force-conflicts would.
// It goes on from a definition only when its kind is served.
func (s *Server) applyManifests(ctx context.Context, manifests []manifest, loopback *rest.Config) error {
	config := rest.CopyConfig(loopback)
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return err
	}
	for _, m := range manifests {
		defines := m.GetKind() == "CustomResourceDefinition"
		if defines && s.objects.Builtin(m.GetName()) != nil {
			continue // settings from before the kind was built in
		}
		err := m.apply(ctx, client, s.handler)
		if err == nil && defines {
			err = s.definitions.Await(ctx, m.GetName())
		}
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			// A failed request's URL would only name the port.
			if failed, ok := errors.AsType[*url.Error](err); ok {
				return fmt.Errorf("applying %s: %w", m.place, failed.Err)
			}
			return fmt.Errorf("%w: %s (%s %q): %w", ErrManifest, m.place, m.GetKind(), m.GetName(), err)
		}
	}
	return nil
}

func (m manifest) apply(ctx context.Context, client *rest.RESTClient, handler *api.Handler) error {
	if m.GetName() == "" {
		return errors.New("it needs metadata.name")
	}
	path, served := handler.PathOf(m.GroupVersionKind(), m.GetNamespace(), m.GetName())
	if !served {
		return fmt.Errorf("the core does not serve this kind in %q; for a custom kind, put its definition first", m.GetAPIVersion())
	}
	// What `kubectl get -o yaml` adds belongs to the cluster that it came from.
	for _, field := range []string{"resourceVersion", "uid", "managedFields", "creationTimestamp", "generation"} {
		unstructured.RemoveNestedField(m.Object, "metadata", field)
	}
	body, err := m.MarshalJSON()
	if err != nil {
		return err
	}
	return client.Patch(types.ApplyYAMLPatchType).AbsPath(path).Body(body).
		Param("fieldManager", "cpload-manifests").Param("force", "true").Param("fieldValidation", "Strict").Do(ctx).Error()
}

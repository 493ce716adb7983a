//go:build e2e

package standin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// files is the content of a volume, by path.
type files map[string][]byte

// File returns what a started pod reads at a path of its container.
func (p *Pod) File(path string) ([]byte, error) { return os.ReadFile(filepath.Join(p.root, path)) }

// relocate moves a path in a volume to under the pod's folder, for want of a mount namespace.
func (p *Pod) relocate(value string) string {
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		if value == mount.MountPath || strings.HasPrefix(value, mount.MountPath+"/") {
			return filepath.Join(p.root, value)
		}
	}
	return value
}

func (p *Pod) environment() ([]string, error) {
	container := p.Spec.Containers[0]
	if len(container.EnvFrom) > 0 {
		return nil, errors.New("envFrom is not supported")
	}
	env := []string{"KUBERNETES_SERVICE_HOST=" + p.node.server.Hostname(), "KUBERNETES_SERVICE_PORT=" + p.node.server.Port()}
	for _, variable := range container.Env {
		value := variable.Value
		if variable.ValueFrom != nil {
			var err error
			if value, err = p.field(variable.ValueFrom.FieldRef); err != nil {
				return nil, fmt.Errorf("variable %s: %w", variable.Name, err)
			}
		}
		env = append(env, variable.Name+"="+p.relocate(value))
	}
	return env, nil
}

func (p *Pod) field(ref *corev1.ObjectFieldSelector) (string, error) {
	if ref == nil {
		return "", errors.New("only a fieldRef is supported")
	}
	switch name, key, _ := strings.Cut(strings.TrimSuffix(ref.FieldPath, "']"), "['"); name {
	case "metadata.name":
		return p.Name, nil
	case "metadata.namespace":
		return p.Namespace, nil
	case "metadata.labels":
		return p.Labels[key], nil
	case "metadata.annotations":
		return p.Annotations[key], nil
	}
	return "", fmt.Errorf("the field %s is not supported", ref.FieldPath)
}

func (p *Pod) mountVolumes(ctx context.Context) error {
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		// The server has checked that each mount has its volume.
		volume := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		sources := projections(volume)
		if len(sources) == 0 || mount.SubPath != "" {
			return fmt.Errorf("volume %s: only a whole ConfigMap, Secret or projected volume is supported", volume.Name)
		}
		for _, source := range sources {
			content, err := p.awaitSource(ctx, source)
			if err != nil {
				return fmt.Errorf("volume %s: %w", volume.Name, err)
			}
			if err := content.write(filepath.Join(p.root, mount.MountPath)); err != nil {
				return err
			}
		}
	}
	return os.MkdirAll(p.root, 0o700)
}

func (f files) write(dir string) error {
	for name, data := range f {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o400)); err != nil {
			return err
		}
	}
	return nil
}

func projections(v corev1.Volume) []corev1.VolumeProjection {
	switch {
	case v.Projected != nil:
		return v.Projected.Sources
	case v.ConfigMap != nil:
		return []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: v.ConfigMap.LocalObjectReference, Items: v.ConfigMap.Items}}}
	case v.Secret != nil:
		name := corev1.LocalObjectReference{Name: v.Secret.SecretName}
		return []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: name, Items: v.Secret.Items}}}
	}
	return nil
}

// awaitSource tries again as a kubelet does: a new namespace gets its kube-root-ca.crt a little late.
func (p *Pod) awaitSource(ctx context.Context, source corev1.VolumeProjection) (files, error) {
	for deadline := time.Now().Add(30 * time.Second); ; {
		content, err := p.read(ctx, source)
		if !apierrors.IsNotFound(err) || time.Now().After(deadline) {
			return content, err
		}
		select {
		case <-p.deleted:
			return nil, err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (p *Pod) read(ctx context.Context, source corev1.VolumeProjection) (files, error) {
	api, content := p.node.client.CoreV1(), files{}
	switch {
	case source.ConfigMap != nil:
		found, err := api.ConfigMaps(p.Namespace).Get(ctx, source.ConfigMap.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		maps.Copy(content, found.BinaryData)
		for key, text := range found.Data {
			content[key] = []byte(text)
		}
		return content.only(source.ConfigMap.Items)
	case source.Secret != nil:
		found, err := api.Secrets(p.Namespace).Get(ctx, source.Secret.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return files(found.Data).only(source.Secret.Items)
	case source.ServiceAccountToken != nil:
		want := source.ServiceAccountToken
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			Audiences: strings.Fields(want.Audience), ExpirationSeconds: want.ExpirationSeconds,
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: p.Name, UID: p.UID},
		}}
		granted, err := api.ServiceAccounts(p.Namespace).CreateToken(ctx, p.Spec.ServiceAccountName, request, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		return files{want.Path: []byte(granted.Status.Token)}, nil
	case source.DownwardAPI != nil:
		for _, item := range source.DownwardAPI.Items {
			value, err := p.field(item.FieldRef)
			if err != nil {
				return nil, err
			}
			content[item.Path] = []byte(value)
		}
		return content, nil
	}
	return nil, errors.New("this kind of projection is not supported")
}

// only keeps and renames the keys that items name, if there are any.
func (f files) only(items []corev1.KeyToPath) (files, error) {
	if len(items) == 0 {
		return f, nil
	}
	kept := files{}
	for _, item := range items {
		data, ok := f[item.Key]
		if !ok {
			return nil, fmt.Errorf("there is no key %s", item.Key)
		}
		kept[item.Path] = data
	}
	return kept, nil
}

package traffic

import (
	"slices"

	"github.com/axiomhq/hyperloglog"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/profiles"
)

// guessedSizes is what a typical object holds beyond the generated one, where that is not defaultSize.
var guessedSizes = map[string]profiles.Bytes{
	"pods": 4 << 10, "endpointslices.discovery.k8s.io": 1 << 10, "endpoints": 512, "services": 512, "events": 256,
	"leases.coordination.k8s.io": 0, "serviceaccounts": 0, "namespaces": 0,
}

const defaultSize = 2 << 10

// kind is one resource of the source cluster.
type kind struct {
	schema.GroupResource
	// standIn says that ConfigMaps take its place, since it is not safe to generate.
	standIn bool
	names   distinctCount
}

func newKind(resource schema.GroupResource) *kind {
	return &kind{GroupResource: resource, standIn: !kube.Generable(resource)}
}

func (k *kind) size() profiles.Bytes {
	if size, ok := guessedSizes[k.String()]; ok {
		return size
	}
	return defaultSize
}

// has reports whether what is generated for the kind has a subresource.
func (k *kind) has(subresource profiles.Subresource) bool {
	scales := slices.Contains([]string{"replicationcontrollers", "deployments", "replicasets", "statefulsets"}, k.Resource)
	onlyStatus := slices.Contains([]string{"namespaces", "services", "pods", "daemonsets", "jobs", "cronjobs"}, k.Resource)
	return !k.standIn && (scales || onlyStatus && subresource == profiles.Status)
}

// distinctCount estimates how many different texts it was given, in at most 16 KiB.
type distinctCount struct{ sketch *hyperloglog.Sketch }

func (d *distinctCount) add(text string) {
	if d.sketch == nil {
		d.sketch = hyperloglog.New()
	}
	d.sketch.Insert([]byte(text))
}

func (d *distinctCount) count() int {
	if d.sketch == nil {
		return 0
	}
	return int(d.sketch.Estimate())
}

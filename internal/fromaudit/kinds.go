package fromaudit

import (
	"slices"
	"strings"

	"github.com/axiomhq/hyperloglog"

	"github.com/cpload/kubectl-cpload/profiles"
)

// generable is what is known of a kind that needs no template, harms no cluster, and is served by the core.
type generable struct {
	size   profiles.Bytes // a guess at what a typical object holds beyond the generated one
	status bool
}

const standInSize = 2 << 10

var generables = map[string]generable{
	"configmaps":                      {size: 2 << 10},
	"secrets":                         {size: 2 << 10},
	"events":                          {size: 256},
	"leases.coordination.k8s.io":      {},
	"serviceaccounts":                 {},
	"endpoints":                       {size: 512},
	"endpointslices.discovery.k8s.io": {size: 1 << 10},
	"controllerrevisions.apps":        {size: 2 << 10},
	"namespaces":                      {status: true},
	"services":                        {size: 512, status: true},
	"pods":                            {size: 4 << 10, status: true},
	"deployments.apps":                {size: 2 << 10, status: true},
	"replicasets.apps":                {size: 2 << 10, status: true},
	"statefulsets.apps":               {size: 2 << 10, status: true},
	"daemonsets.apps":                 {size: 2 << 10, status: true},
	"jobs.batch":                      {size: 2 << 10, status: true},
	"cronjobs.batch":                  {size: 2 << 10, status: true},
}

// kind is one resource of the source cluster.
type kind struct {
	generable
	resource, group string
	standIn         bool
	names           distinct
}

func newKind(resource, group string) *kind {
	k := &kind{resource: resource, group: group}
	known, ok := generables[k.String()]
	if k.generable, k.standIn = known, !ok; k.standIn {
		k.size = standInSize
	}
	return k
}

func (k *kind) String() string {
	if k.group == "" {
		return k.resource
	}
	return k.resource + "." + k.group
}

// distinct estimates how many different texts it was given, in at most 16 KiB.
type distinct struct{ sketch *hyperloglog.Sketch }

func (d *distinct) add(text string) {
	if d.sketch == nil {
		d.sketch = hyperloglog.New()
	}
	d.sketch.Insert([]byte(text))
}

func (d *distinct) count() int {
	if d.sketch == nil {
		return 0
	}
	return int(d.sketch.Estimate())
}

// builtIn reports whether the kind's group is Kubernetes' own, so that its name gives nothing away.
func (k *kind) builtIn() bool {
	return slices.Contains([]string{"", "apps", "batch", "policy", "autoscaling"}, k.group) || strings.HasSuffix(k.group, ".k8s.io")
}

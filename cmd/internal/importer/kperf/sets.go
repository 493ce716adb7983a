package kperf

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
	"github.com/cpload/kubectl-cpload/profiles"
)

// setKey tells apart the objects that requests go to.
type setKey struct {
	group, version, resource, namespace, name string
	existing                                  bool
	count                                     int
}

// spelling is the resource as kubectl takes it.
func (k setKey) spelling() string {
	if k.group == "" && k.version == "v1" {
		return k.resource
	}
	return strings.TrimSuffix(k.resource+"."+k.version+"."+k.group, ".")
}

func (r *request) target(t Target) (setKey, bool) {
	k := setKey{group: keyword(t.Group), version: keyword(t.Version), resource: keyword(t.Resource), namespace: keyword(t.Namespace)}
	if k.group == "core" {
		k.group = ""
	}
	if strings.Contains(k.resource, "/") {
		r.leaveOut("it goes to a subresource")
		return k, false
	}
	before := len(r.Problems)
	check := func(field, value, example string, complaints []string) {
		if len(complaints) > 0 {
			r.Addf(r.path+"."+field, "must be a name like %s, not %s", example, strictyaml.Quote(value))
		}
	}
	check("version", k.version, "v1", validation.IsDNS1035Label(k.version))
	check("resource", k.resource, "configmaps", validation.IsDNS1123Label(k.resource))
	if k.group != "" {
		check("group", k.group, "apps", validation.IsDNS1123Subdomain(k.group))
	}
	if k.namespace != "" {
		check("namespace", k.namespace, "default", validation.IsDNS1123Label(k.namespace))
	}
	return k, len(r.Problems) == before
}

// existing returns the set for a read of what the cluster has.
func (r *request) existing(k setKey) string {
	k.existing = true
	if i := slices.Index(r.sets, k); i >= 0 {
		return r.profile.Spec.Objects[i].Name
	}
	set := profiles.ObjectSet{Resource: k.spelling(), Count: 1000, Existing: true, Namespace: k.namespace}
	if k.name != "" {
		set.Names, set.Count = []string{k.name}, 1
	}
	return r.newSet(k, k.resource, set)
}

// generated returns the set that stands in for the objects of a write. A size of 0 fits any set.
func (r *request) generated(t Target, name string, count int, size profiles.Bytes) (string, bool) {
	k, ok := r.target(t)
	if !ok {
		return "", false
	}
	if !kube.Generable(schema.GroupResource{Group: k.group, Resource: k.resource}) {
		r.leaveOut(k.spelling() + " cannot be generated without a risk to the cluster")
		return "", false
	}
	most := profiles.Bytes(250 << 10) // in an annotation
	if k.resource == "configmaps" || k.resource == "secrets" {
		most = 1 << 20
	}
	within(r.converter, r.path+".payloadSize", size, 0, most)
	k.name, k.count = strings.TrimSpace(name), count
	if k.namespace == "" {
		r.differs("writes go to generated objects")
	} else {
		r.differs("writes go to generated objects, which reads of the namespace %s see only with -n %[1]s", k.namespace)
	}
	for i := range r.sets {
		if set := &r.profile.Spec.Objects[i]; r.sets[i] == k && (set.Size == size || min(set.Size, size) == 0) {
			set.Size = max(set.Size, size)
			return set.Name, true
		}
	}
	return r.newSet(k, "generated-"+k.resource, profiles.ObjectSet{Resource: k.spelling(), Count: count, Size: size}), true
}

func (c *converter) newSet(k setKey, name string, set profiles.ObjectSet) string {
	set.Name = c.setNames.Take(name)
	c.sets, c.profile.Spec.Objects = append(c.sets, k), append(c.profile.Spec.Objects, set)
	return set.Name
}

package objects

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"sync"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

//go:embed realistic.yaml
var realisticYAML []byte

var realisticJSON = sync.OnceValue(func() []byte {
	parts, err := yaml.YAMLToJSON(realisticYAML)
	if err != nil {
		panic(err) // it is ours, and tested
	}
	return parts
})

// realistic returns one part of realistic.yaml, as JSON.
func realistic(part string) string { return gjson.GetBytes(realisticJSON(), part).Raw }

// podPaths has where each kind keeps a pod's metadata and spec.
var podPaths = map[string]string{
	"pods": "", "podtemplates": "template.", "cronjobs.batch": "spec.jobTemplate.spec.template.",
	"deployments.apps": "spec.template.", "replicasets.apps": "spec.template.", "replicationcontrollers": "spec.template.",
	"statefulsets.apps": "spec.template.", "daemonsets.apps": "spec.template.", "jobs.batch": "spec.template.",
}

// nodeImages is how many a kubelet reports at most, which a node in use soon reaches.
const nodeImages = 50

// fillOut gives a default template the weight of a real object.
func (s *Spec) fillOut(d *draft) {
	pod, holdsPod := podPaths[s.Type.String()]
	switch {
	case holdsPod:
		d.putJSON(pod+"metadata", realistic("podMetadata"))
		d.merge(pod+"spec", realistic("podSpec"))
	case s.Type.Is(kube.Nodes):
		d.json = []byte(realistic("node"))
	}
}

// checkShape refuses a shape that would make no difference.
func (s *Spec) checkShape() error {
	if _, holdsPod := podPaths[s.Type.String()]; s.Shape != "" && !holdsPod && !s.Type.Is(kube.Nodes) {
		return fmt.Errorf("only pods, workloads and nodes have a shape; give %s a size or a template", s.Type)
	}
	return nil
}

// merge replaces the fields of the object at a path with those of another.
func (d *draft) merge(path, fields string) {
	gjson.Parse(fields).ForEach(func(key, value gjson.Result) bool {
		d.putJSON(path+"."+key.Str, value.Raw)
		return true
	})
}

// laterParts returns what a network plugin and a kubelet would add to a realistic object. Workloads get theirs from real controllers.
func (s *Spec) laterParts() (network, status string) {
	switch {
	case s.Shape == "":
	case s.Type.Is(kube.Pods):
		return realistic("podNetwork"), realistic("podStatus")
	case s.Type.Is(kube.Nodes):
		d := &draft{json: []byte(realistic("nodeStatus"))}
		for i := range nodeImages {
			name := fmt.Sprintf("images.example.invalid/storefront/service-%d", i)
			d.putJSON("status.images.-1", fmt.Sprintf(`{"names":["%s@sha256:%x","%[1]s:1.%[3]d.0"],"sizeBytes":%[4]d}`,
				name, sha256.Sum256([]byte(name)), i, (nodeImages-i)<<22))
		}
		return realistic("nodeNetwork"), string(d.json)
	}
	return "", ""
}

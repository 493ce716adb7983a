package defaults

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func FuzzPullPolicy(f *testing.F) {
	f.Add("host:5000/", "image", "1.0")
	f.Add("", "latest", "latest")
	f.Fuzz(func(t *testing.T, host, name, tag string) {
		pullPolicy(host + name + tag) // any text has a policy
		if strings.Contains(host, "@") || strings.ContainsAny(name+tag, "@:/") || name == "" {
			return
		}
		image := host + "/" + name
		for reference, always := range map[string]bool{
			image: true, image + ":" + tag: tag == "latest", image + "@sha256:0": false, image + ":" + tag + "@sha256:0": tag == "latest",
		} {
			if got := pullPolicy(reference); (got == corev1.PullAlways) != always {
				t.Errorf("%q: %s", reference, got)
			}
		}
	})
}

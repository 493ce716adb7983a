package workers

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

// client is one cluster. Its requests are never part of the load.
type client struct {
	*kube.Client
	kubernetes.Interface
}

func newClient(config *rest.Config, version string) (c *client, err error) {
	c = new(client)
	if c.Client, err = kube.New(config, "cpload-workers/"+version); err == nil {
		c.Interface, err = kubernetes.NewForConfigAndClient(c.Config, c.HTTP)
	}
	return c, err
}

// skew is how far a worker's clock is behind the host's, given the API server's lead
// on each. It is zero unless the readings prove that the clocks differ.
func skew(host, worker kube.Offset) time.Duration {
	least, most := worker.Least-host.Most, worker.Most-host.Least
	if host == (kube.Offset{}) || worker == (kube.Offset{}) || least <= 0 && most >= 0 {
		return 0
	}
	return least + (most-least)/2
}

// brief bounds a text that came from a pod or a server.
func brief(text string) string { return fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " ")) }

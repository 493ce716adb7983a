//go:build e2e

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/child"
)

// SchedulerName is one that the core's stand-in nodes do not answer to.
const SchedulerName = "real"

// RunControllerManager runs the newest kube-controller-manager, with its default controllers, against
// the current context of a kubeconfig until the test ends. Each controller uses its own service account.
func RunControllerManager(t testing.TB, kubeconfig string) {
	t.Helper()
	runComponent(t, "kube-controller-manager", "--kubeconfig="+kubeconfig, "--leader-elect=false", "--use-service-account-credentials",
		"--controller-start-interval=0s", "--kube-api-qps=200", "--kube-api-burst=400")
}

// RunScheduler does the same for kube-scheduler, which takes the pods that ask for it by a name.
func RunScheduler(t testing.TB, kubeconfig, name string) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "scheduler.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q}
profiles: [{schedulerName: %s}]
`, kubeconfig, name), 0o600))
	runComponent(t, "kube-scheduler", "--config="+config)
}

// runComponent opens no port. It fails the test if the program ends by itself.
func runComponent(t testing.TB, name string, args ...string) {
	t.Helper()
	binaries, err := Binaries(Newest)
	must(t, err)
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	if name == "kube-controller-manager" {
		args = append(args, "--flex-volume-plugin-dir="+dir) // which it would otherwise make under /usr
	}
	cmd := exec.Command(filepath.Join(binaries, name), append(args, "--secure-port=0")...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, log, log
	process, err := child.Start(cmd)
	must(t, err)
	t.Cleanup(func() {
		select {
		case <-process.Done():
			t.Errorf("%s exited", name)
		default:
			process.Kill()
		}
		if said, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s:\n%s", name, said[max(0, len(said)-6000):])
		}
	})
}

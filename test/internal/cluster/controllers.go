//go:build e2e

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/cpload/kubectl-cpload/test/internal/child"
)

const restrictedByDefault = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/v1
      kind: PodSecurityConfiguration
      defaults: {enforce: restricted, enforce-version: latest}
`

// startControllers runs the real kube-controller-manager, which listens on no port.
func (c *Cluster) startControllers(ctx context.Context) error {
	kubeconfig := c.path("controllers.kubeconfig")
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"real": {Server: c.URL, CertificateAuthorityData: c.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{Admin: {Token: token(Admin)}},
		Contexts:       map[string]*clientcmdapi.Context{Admin: {Cluster: "real", AuthInfo: Admin}},
		CurrentContext: Admin,
	}, kubeconfig)
	if err != nil {
		return err
	}
	log, err := os.Create(c.path("controllers.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(c.Binaries, "kube-controller-manager"),
		"--kubeconfig="+kubeconfig, "--bind-address=127.0.0.1", "--secure-port=0", "--leader-elect=false",
		"--root-ca-file="+c.path("certs/apiserver.crt"), "--kube-api-qps=200", "--kube-api-burst=400",
		"--controllers=job,serviceaccount,root-ca-cert-publisher,garbagecollector,namespace,ttl-after-finished")
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, log, log
	if c.controllers, err = child.Start(cmd); err != nil {
		return err
	}
	err = poll(ctx, func(ctx context.Context) (bool, error) {
		select {
		case <-c.controllers.Done():
			return false, errors.New("it exited")
		default:
		}
		_, noAccount := c.Client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		_, noCA := c.Client.CoreV1().ConfigMaps("default").Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		return noAccount == nil && noCA == nil, nil
	})
	if err != nil {
		said, _ := os.ReadFile(log.Name()) // only adds to the error
		return fmt.Errorf("kube-controller-manager: %w\n%s", err, said[max(0, len(said)-2000):])
	}
	return nil
}

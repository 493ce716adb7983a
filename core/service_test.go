package core_test

import (
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/cpload/kubectl-cpload/core"
)

func TestNoTwoServicesShareAnAddress(t *testing.T) {
	// A short history makes the core read all Services again, as well as follow their events.
	cfg := core.DefaultConfig()
	cfg.WatchCache.ShardEvents = 2
	services := kubernetes.NewForConfigOrDie(startCore(t, cfg).RESTConfig()).CoreV1().Services("default")
	create := func(ip string, ports int) (*corev1.Service, error) {
		spec := corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, ClusterIP: ip, Ports: make([]corev1.ServicePort, ports)}
		return services.Create(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{GenerateName: "s-"}, Spec: spec}, metav1.CreateOptions{})
	}
	var (
		writers sync.WaitGroup
		winners atomic.Int32
	)
	for range 16 {
		writers.Go(func() {
			if _, err := create("10.96.0.10", 0); err == nil {
				winners.Add(1)
			}
			if _, err := create("", 173); err != nil { // 16 times 173 is the whole range of node ports
				t.Error(err)
			}
		})
	}
	writers.Wait()
	var ips, ports, last = map[string]bool{}, map[int32]bool{}, ""
	for _, s := range must(services.List(t.Context(), metav1.ListOptions{FieldSelector: "spec.type=NodePort"})).Items {
		ips[s.Spec.ClusterIP] = true
		for _, port := range s.Spec.Ports {
			ports[port.NodePort], last = true, s.Name
		}
	}
	if winners.Load() != 1 || len(ips) != 17 || len(ports) != 2768 || !ports[30000] || !ports[32767] {
		t.Errorf("%d Services got one named address; there are %d addresses and %d ports", winners.Load(), len(ips), len(ports))
	}
	if _, err := create("", 1); !apierrors.IsInvalid(err) {
		t.Errorf("with no port left: %v", err)
	}
	if err := services.Delete(t.Context(), last, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	must(create("", 173))
}

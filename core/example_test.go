package core_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/cpload/kubectl-cpload/core"
)

func ExampleStart() {
	ctx := context.Background()
	server, err := core.Start(ctx, core.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	client := kubernetes.NewForConfigOrDie(server.RESTConfig())
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}}
	for range 2 {
		_, err := client.CoreV1().ConfigMaps("default").Create(ctx, settings, metav1.CreateOptions{})
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// configmaps "settings" already exists
}

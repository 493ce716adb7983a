package runner_test

import (
	"net/http"
	"os"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// asSubject makes this binary a subject that watches and polls.
const asSubject = "as-subject"

func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != asSubject {
		m.Run()
		return
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	var client *http.Client
	if err == nil {
		client, err = rest.HTTPClientFor(config)
	}
	if err != nil {
		panic(err)
	}
	for query := "?watch=1"; ; query = "?limit=1" {
		if answer, err := client.Get(config.Host + "/api/v1/configmaps" + query); err == nil {
			answer.Body.Close()
		}
		time.Sleep(200 * time.Millisecond)
	}
}

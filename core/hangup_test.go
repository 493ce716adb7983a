package core_test

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/cpload/kubectl-cpload/core"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

var largeConfigMap = `{"metadata":{"generateName":"c"},"data":{"k":"` + strings.Repeat("x", 200<<10) + `"}}`

func TestLargeResponsesAreCompressed(t *testing.T) {
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	send(t.Context(), config, "POST "+configMaps, largeConfigMap)
	response, err := must(rest.HTTPClientFor(config)).Get(config.Host + configMaps)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !response.Uncompressed || response.ProtoMajor != 2 {
		t.Errorf("got %s over %s, gzipped: %t", response.Status, response.Proto, response.Uncompressed)
	}
}

func TestDiscoveryAndClientsThatHangUpAreNotLogged(t *testing.T) {
	var logged bytes.Buffer
	klog.SetLogger(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&logged))))
	t.Cleanup(klog.ClearLogger)
	server := startCore(t, core.DefaultConfig())
	config := server.RESTConfig()
	send(t.Context(), config, "POST "+configMaps, largeConfigMap)
	converse(t, config, exchange{"GET /apis", "", "200"})
	for patience := range 30 {
		for request, body := range map[string]string{"POST " + configMaps: largeConfigMap, "GET " + configMaps: "", "GET " + configMaps + "?watch=1": ""} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(patience)*200*time.Microsecond)
			send(ctx, config, request, body)
			cancel()
		}
	}
	if err := server.Close(); err != nil {
		t.Error(err)
	}
	for line := range strings.Lines(logged.String()) {
		// Upstream's controller says that it starts and stops.
		if !strings.Contains(line, "apf_controller.go") {
			t.Errorf("logged: %s", line)
		}
	}
}

package core_test

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
)

func TestWatchersThatNeverReadHoldUpNobody(t *testing.T) {
	// At 200 KiB each, that is more than a stream's flow-control window and the core's queue for it take together.
	const events = 80
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	watch := func() *bufio.Scanner {
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, config.Host+configMaps+"?watch=1", nil))
		response := must(must(rest.HTTPClientFor(config)).Do(request)) //nolint:bodyclose // by the cleanup
		t.Cleanup(func() { response.Body.Close() })
		lines := bufio.NewScanner(response.Body)
		lines.Buffer(nil, 1<<20)
		return lines
	}
	var stuck []*bufio.Scanner
	for range 5 {
		stuck = append(stuck, watch())
	}
	reader := watch()
	for n := range events {
		if answer := send(ctx, config, "POST "+configMaps, largeConfigMap); !strings.HasPrefix(answer, "201") {
			t.Fatalf("write %d: %.200s", n, answer)
		}
		if !reader.Scan() || !strings.HasPrefix(reader.Text(), `{"type":"ADDED"`) {
			t.Fatalf("event %d: %.200s, %v", n, reader.Text(), reader.Err())
		}
	}
	for n := range events {
		if !stuck[0].Scan() || !strings.HasPrefix(stuck[0].Text(), `{"type":"ADDED"`) {
			t.Fatalf("a watcher that reads at last lacks event %d: %v", n, stuck[0].Err())
		}
	}
}

func TestARequestOverTheLimitIsRefused(t *testing.T) {
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	body := `{"metadata":{"name":"c"},"data":{"k":"` + strings.Repeat("x", 3<<20) + `"}}`
	if answer := send(t.Context(), config, "POST "+configMaps, body); !strings.HasPrefix(answer, "413") {
		t.Errorf("got %.200s", answer)
	}
}

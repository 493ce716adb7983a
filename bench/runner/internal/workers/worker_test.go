package workers

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

// testWorker talks to a server that answers with each of the codes in turn.
func testWorker(t *testing.T, codes ...int) (*worker, *atomic.Int64) {
	t.Helper()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Audit-Id", "a") // or it would be a gateway's answer
		w.WriteHeader(codes[min(int(requests.Add(1)), len(codes))-1])
	}))
	t.Cleanup(server.Close)
	runner, err := newClient(&rest.Config{Host: server.URL}, "v1")
	if err != nil {
		t.Fatal(err)
	}
	return &worker{pod: &pod{assignment: told}, runner: runner, claim: "mine", say: func(string) {}, started: make(chan struct{})}, &requests
}

func TestDeliveryOutlastsOverloadAndAStop(t *testing.T) {
	w, requests := testWorker(t, http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusCreated)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if err := w.deliver(stopped, nil, errors.New("trouble")); err != nil || requests.Load() != 3 {
		t.Errorf("after %d requests: %v", requests.Load(), err)
	}
}

func TestOnlyOnePodSendsAnIndexsLoad(t *testing.T) {
	start := time.Unix(2e9, 0)
	for name, c := range map[string]struct {
		codes []int
		claim string
		want  error
	}{
		"the first":                       {[]int{http.StatusCreated}, "mine", nil},
		"the second":                      {[]int{http.StatusConflict}, "mine", errDuplicate},
		"the first, whose answer is lost": {[]int{http.StatusGatewayTimeout, http.StatusConflict}, "mine", nil},
		"the second, after an error":      {[]int{http.StatusGatewayTimeout, http.StatusConflict}, "another", errDuplicate},
	} {
		w, _ := testWorker(t, c.codes...)
		word, _ := json.Marshal(control{StartAt: start, Claims: []string{c.claim}})
		w.applyControl(&corev1.ConfigMap{Data: map[string]string{controlKey: string(word)}})
		if got, err := w.awaitStart(t.Context()); !errors.Is(err, c.want) || got.Equal(start) != (c.want == nil) {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
}

package workers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	// fieldManager is how `cleanup` knows a sign of life from someone else's change.
	fieldManager = "cpload"
	// tryPatience bounds one request, and callPatience all the tries of one of the host's.
	tryPatience  = 30 * time.Second
	callPatience = time.Minute
	parallelism  = 8
)

// client is one cluster. Its requests are never part of the load.
type client struct {
	kubernetes.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	clock    *serverClock
	secrets  []string
}

func newClient(config *rest.Config, version string) (*client, error) {
	c := &client{clock: &serverClock{}, secrets: []string{config.BearerToken, config.Password}}
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandler = -1, 0, rest.NoWarnings{}
	config.UserAgent = "cpload-workers/" + version
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return clockReader{next, c.clock} })
	shared, err := rest.HTTPClientFor(config)
	if err == nil {
		c.Interface, err = kubernetes.NewForConfigAndClient(config, shared)
	}
	if err == nil {
		c.dynamic, err = dynamic.NewForConfigAndClient(config, shared)
	}
	if err == nil {
		c.metadata, err = metadata.NewForConfigAndClient(config, shared)
	}
	if err != nil {
		return nil, errors.New("the cluster's address, credentials or TLS settings cannot be used") // err may repeat them
	}
	return c, nil
}

// hide keeps a credential that a server or a proxy echoes out of a message.
func (c *client) hide(err error) error {
	for _, secret := range c.secrets {
		if err != nil && len(secret) >= 6 && strings.Contains(err.Error(), secret) {
			err = errors.New(strings.ReplaceAll(err.Error(), secret, "[redacted]"))
		}
	}
	return err
}

// call repeats a request through overload and broken connections, for callPatience at most.
func (c *client) call(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	return c.insist(ctx, transient, try)
}

// insist repeats a request, for as long as ctx lasts, while its error is one to try again.
func (c *client) insist(ctx context.Context, again func(error) bool, try func(context.Context) error) error {
	var last error
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 4*time.Second) {
		once, cancel := context.WithTimeout(ctx, tryPatience)
		err := try(once)
		cancel()
		if err == nil || !again(err) {
			return c.hide(err)
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !sleep(ctx, pause/2+rand.N(pause)) {
			return c.hide(last)
		}
	}
}

func transient(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return true
	}
	code := status.Status().Code
	return code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code >= http.StatusInternalServerError
}

// offset is the bounds on how far one clock is ahead of another.
type offset struct {
	Least time.Duration `json:"least"`
	Most  time.Duration `json:"most"`
}

// skew is how far a worker's clock is behind the host's, given the API server's lead
// on each. It is zero unless the readings prove that the clocks differ.
func skew(host, worker offset) time.Duration {
	least, most := worker.Least-host.Most, worker.Most-host.Least
	if host == (offset{}) || worker == (offset{}) || least <= 0 && most >= 0 {
		return 0
	}
	return least + (most-least)/2
}

// serverClock narrows the API server's lead on this machine from the Date of its
// answers. A Date has whole seconds, so answers at different times say more.
type serverClock struct {
	mu   sync.Mutex
	lead offset
}

func (c *serverClock) observe(sent, date, received time.Time) {
	seen := offset{date.Sub(received), date.Add(time.Second).Sub(sent)}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Readings that disagree mean that a clock was set, or that another server answered.
	if both := (offset{max(c.lead.Least, seen.Least), min(c.lead.Most, seen.Most)}); c.lead != (offset{}) && both.Least <= both.Most {
		seen = both
	}
	c.lead = seen
}

func (c *serverClock) read() offset {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lead
}

type clockReader struct {
	next  http.RoundTripper
	clock *serverClock
}

func (r clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		r.clock.observe(sent, date, time.Now())
	}
	return response, nil
}

// brief bounds a text that came from a pod or a server.
func brief(text string) string { return fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " ")) }

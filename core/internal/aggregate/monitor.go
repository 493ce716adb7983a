package aggregate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/transport"
	regv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

const (
	checkTimeout = 5 * time.Second
	// A server that answers is checked seldom, since the checks add to the load being measured.
	checkInterval = 10 * time.Second
	// The pause between the checks of one that does not doubles from the first to the last.
	firstRetry, lastRetry = 100 * time.Millisecond, 2 * time.Second
	maxDiscoveryBytes     = 3 << 20
)

// health is the outcome of a check.
type health struct {
	checked, available bool
	resources          []metav1.APIResource // from the last check that passed
}

// monitor checks a backend until it is retired.
func (a *Aggregator) monitor(b *backend) {
	for retry := firstRetry; b.life.Err() == nil; {
		pause, suspect := checkInterval, b.suspect
		if a.check(b) {
			retry = firstRetry
		} else {
			pause, suspect, retry = retry, nil, min(2*retry, lastRetry)
		}
		select {
		case <-b.life.Done():
		case <-time.After(pause):
		case <-suspect:
			time.Sleep(firstRetry) // or a stream of failures would be one of checks
		}
	}
}

// check reports whether the backend is available, and all that says so is stored.
func (a *Aggregator) check(b *backend) bool {
	write := func(do func(context.Context) error) bool {
		ctx, cancel := context.WithTimeout(b.life, checkTimeout)
		defer cancel()
		return do(ctx) == nil
	}
	// A store that refuses writes must not take down a server that already trusts this core.
	announced := write(func(ctx context.Context) error {
		return a.objects.EditConfigMap(ctx, metav1.NamespaceSystem, authenticationMap, b.identity.announce)
	})
	condition := regv1.APIServiceCondition{Type: regv1.Available, Status: regv1.ConditionTrue, Reason: "Passed", Message: "all checks passed"}
	last := b.health.Load()
	resources, err := b.discover()
	if b.life.Err() != nil {
		return false
	}
	if err != nil {
		resources = last.resources
		condition.Status, condition.Reason, condition.Message = regv1.ConditionFalse, "FailedDiscoveryCheck", err.Error()
		if unresolved, ok := errors.AsType[*registry.UnresolvedError](err); ok {
			condition.Reason = unresolved.Reason
		}
	}
	// Serving comes first: a client may act on Available at once.
	if !last.checked || last.available != (err == nil) || !equality.Semantic.DeepEqual(last.resources, resources) {
		a.mu.Lock()
		b.health.Store(&health{checked: true, available: err == nil, resources: resources})
		a.publish()
		a.mu.Unlock()
	}
	stored := write(func(ctx context.Context) error { return a.objects.SetAvailable(ctx, b.service, condition) })
	return err == nil && announced && stored
}

// discover asks the server for its resources, as the user that kube-apiserver checks with.
func (b *backend) discover() ([]metav1.APIResource, error) {
	target, err := b.resolve()
	if err != nil {
		return nil, err
	}
	target.Path = "/apis/" + b.service.Spec.Group + "/" + b.service.Spec.Version
	ctx, cancel := context.WithTimeout(b.life, checkTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	transport.SetAuthProxyHeaders(req, "system:kube-aggregator", "", []string{user.SystemPrivilegedGroup}, nil)
	response, err := b.transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("failing or missing response from %s: %w", target, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("bad status from %s: %d", target, response.StatusCode)
	}
	var list metav1.APIResourceList
	if err := json.NewDecoder(io.LimitReader(response.Body, maxDiscoveryBytes)).Decode(&list); err != nil {
		return nil, fmt.Errorf("%s is not a list of resources: %w", target, err)
	}
	return list.APIResources, nil
}

package workers

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// pollInterval does not divide a second, so that each poll says more about the server's clock.
	pollInterval = 430 * time.Millisecond
	beatInterval = 20 * time.Second
	// shortestToken is the least that a server will issue.
	shortestToken = 10 * time.Minute
)

// Host is one run on a fleet. Call Run once and then, whatever it returned, Cleanup.
type Host struct {
	layout
	*load.Session
	say func(string)
	// madeInTarget and madeInRunner include objects whose creation may have landed.
	madeInTarget, madeInRunner []kube.Object
	launched                   bool
	control                    control
	beats                      sync.WaitGroup
	// alive lasts as long as Run.
	alive  context.Context
	seeded atomic.Bool
}

// NewHost sends nothing to a server. say is given news of the workers.
func (f *Fleet) NewHost(say func(string)) (*Host, error) {
	session, err := f.plan.NewHost(f.Count)
	if err != nil {
		return nil, err
	}
	return &Host{layout: f.layout(session), Session: session, say: say}, nil
}

// Seeded reports whether the profile's objects have been made.
func (h *Host) Seeded() bool { return h.seeded.Load() }

// Run is [load.Session.Run] with the load sent by the workers.
func (h *Host) Run(ctx context.Context, observer load.Observer) (*result.Run, error) {
	alive, stopBeating := context.WithCancel(context.WithoutCancel(ctx))
	defer h.beats.Wait()
	defer stopBeating()
	h.alive = alive
	return h.RunHost(ctx, observer, h)
}

// Start implements [load.Shards].
func (h *Host) Start(ctx context.Context) (time.Time, error) {
	h.seeded.Store(true)
	if err := h.launch(ctx); err != nil {
		return time.Time{}, err
	}
	h.beats.Go(func() { h.beat(h.alive) })
	return h.awaitReady(ctx)
}

func (h *Host) launch(ctx context.Context) error {
	if err := h.target.create(ctx, h.inTarget(), &h.madeInTarget); err != nil {
		return err
	}
	token, err := h.token(ctx)
	if err != nil {
		return err
	}
	objects, err := h.inRunner(h.Profile, secrets{token: token, pull: true})
	if err != nil {
		return err
	}
	job := len(objects) - 1
	if err := h.runner.create(ctx, objects[:job], &h.madeInRunner); err != nil {
		return err
	}
	h.launched = true
	return h.runner.create(ctx, objects[job:], new([]kube.Object))
}

// create makes namespaces first, then the rest, and then bindings, which a server checks against their roles.
func (c *client) create(ctx context.Context, objects []object, made *[]kube.Object) error {
	writing, cancel := pause.Outlasting(ctx, kube.Grace)
	defer cancel()
	turn := func(o object) int {
		return map[string]int{"Namespace": -1, "RoleBinding": 1, "ClusterRoleBinding": 1}[o.kind.Kind]
	}
	for _, same := range fold.By(slices.SortedStableFunc(slices.Values(objects), func(a, b object) int { return turn(a) - turn(b) }), turn) {
		for _, o := range same {
			*made = append(*made, kube.Object{Place: new(o.kind.In(o.GetNamespace())), Name: o.GetName()})
		}
		err := kube.InParallel(ctx, len(same), func(i int) error {
			o := same[i]
			body, err := o.json()
			if err == nil {
				_, err = c.Create(writing, o.kind.In(o.GetNamespace()), o.GetName(), body)
			}
			if err != nil {
				return fmt.Errorf("making the workers' %s: %w", o, err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// token is for pods in another cluster. Deleting its account revokes it.
func (h *Host) token(ctx context.Context) (string, error) {
	if h.Runner == nil {
		return "", nil
	}
	account := h.loadAccount()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(max(h.lifetime(), shortestToken).Seconds()))}}
	var issued *authenticationv1.TokenRequest
	err := kube.Retry(ctx, func(ctx context.Context) (err error) {
		issued, err = h.target.CoreV1().ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, request, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return "", fmt.Errorf("asking the target for the workers' token: %w", err)
	}
	life := time.Until(issued.Status.ExpirationTimestamp.Time) - h.target.Clock.Lead().Least
	if needed := h.Timeout + h.startDelay() + h.loadTime(); life < needed {
		return "", fmt.Errorf("the target's tokens last %s, but the workers may need %s; shorten the run or --worker-timeout", life.Round(time.Second), needed.Round(time.Second))
	}
	return issued.Status.Token, nil
}

// awaitReady waits until every worker is ready, and tells them when to start.
func (h *Host) awaitReady(ctx context.Context) (time.Time, error) {
	h.say(fmt.Sprintf("Waiting for the workers of the Job %s/%s.", h.assignment.Home, h.assignment.jobName()))
	waiting, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	why, said := "the cluster did not answer", ""
	pulls := pullTimer{}
	for began := time.Now(); ; {
		seen, err := h.takeSnapshot(waiting, true)
		switch {
		case err == nil:
			claims, pending, err := seen.readiness()
			if err = cmp.Or(err, pulls.check(seen, time.Now())); err != nil {
				return time.Time{}, fmt.Errorf("%w; no load was sent", err)
			}
			if why = pending; pending == "" {
				h.control = control{StartAt: time.Now().Add(h.startDelay()), Clock: h.runner.Clock.Lead(), Claims: claims}
				return h.control.StartAt, h.announce(ctx)
			}
		case waiting.Err() == nil:
			why = err.Error()
		}
		if why != said && time.Since(began) > 10*time.Second {
			h.say("Still waiting: " + why + ".")
			said, began = why, time.Now()
		}
		if !pause.For(waiting, h.pollInterval()) {
			return time.Time{}, cmp.Or(ctx.Err(), fmt.Errorf("the workers were not ready within %s (--worker-timeout): %s; no load was sent", h.Timeout, why))
		}
	}
}

// pollInterval grows with the lists that a poll reads.
func (h *Host) pollInterval() time.Duration { return pollInterval * time.Duration(1+h.Count/50) }

func (h *Host) announce(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, h.control.StartAt)
	defer cancel()
	if err := h.publish(ctx); err != nil {
		return fmt.Errorf("telling the workers when to start: %w", err)
	}
	return nil
}

func (h *Host) publish(ctx context.Context) error {
	text, err := json.Marshal(h.control)
	if err != nil {
		return err
	}
	return h.patchControl(ctx, controlKey, string(text))
}

func (h *Host) patchControl(ctx context.Context, key, value string) error {
	patch, _ := json.Marshal(map[string]map[string]string{"data": {key: value}}) // strings always marshal
	return kube.Retry(ctx, func(ctx context.Context) error {
		_, err := h.runner.CoreV1().ConfigMaps(h.assignment.Home).Patch(ctx, h.assignment.controlName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
		return err
	})
}

// beat keeps `cleanup` from taking the workers for leftovers.
func (h *Host) beat(ctx context.Context) {
	for pause.For(ctx, beatInterval) {
		_ = h.patchControl(ctx, "alive", time.Now().UTC().Format(time.RFC3339)) // the next may land
	}
}

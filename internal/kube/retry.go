package kube

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/pause"
)

const (
	// Timeout is how long one unmeasured request may take, retries included.
	Timeout = 90 * time.Second
	// Grace is how long a request on the wire may go on after an interruption. A
	// create that is cut off may still land, and after clean-up has looked.
	Grace = 2 * time.Second
	// parallelism bounds what set-up and clean-up have in flight.
	parallelism = 8
	// maxFaults is how often a request is tried again after a fault, as opposed to overload.
	maxFaults = 3
	// routeTimeout is how long a request is tried again while a gateway answers it. One that reloads is back by then.
	routeTimeout = 5 * time.Second
	// maxPause is below the 32 s that Retry-After grows to, which clean-up could not wait for.
	maxPause = 4 * time.Second
)

// Retry repeats a request through overload, through a gateway's brief loss of its route, and through a few faults.
func Retry(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	faults, began := 0, time.Now()
	return RetryWhile(ctx, func(err error) bool {
		if isBusy(err) || errors.Is(err, ErrGateway) && time.Since(began) < routeTimeout {
			return true
		}
		faults++
		return faults <= maxFaults && IsTransient(err) && !errors.Is(err, ErrGateway)
	}, try)
}

// RetryWhile repeats a request, for as long as ctx lasts, while again accepts its error.
func RetryWhile(ctx context.Context, again func(error) bool, try func(context.Context) error) error {
	var last error
	for n := 0; ; n++ {
		once, cancel := context.WithTimeout(ctx, Timeout)
		err := try(once)
		cancel()
		if err == nil || ctx.Err() == nil && !again(err) {
			return credentials.HideIn(err)
		}
		if last == nil || ctx.Err() == nil { // the server's refusal says more than our own time-out
			last = err
		}
		asked, _ := apierrors.SuggestsClientDelay(err)
		wait := pause.Backoff(n)/2 + rand.N(pause.Backoff(n))
		if !pause.For(ctx, min(max(time.Duration(asked)*time.Second, wait), maxPause)) {
			return credentials.HideIn(last)
		}
	}
}

// statusCode is zero for an error that is not the server's answer.
func statusCode(err error) int {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return int(status.Status().Code)
	}
	return 0
}

// Mentions reports whether a message holds any of the phrases. Many of a server's refusals differ in nothing else.
func Mentions(message string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// isBusy reports a state that waiting ends: overload, a new namespace that its controllers
// have not furnished yet, or a quota whose count others are changing.
func isBusy(err error) bool {
	switch statusCode(err) {
	case http.StatusTooManyRequests:
		return !Says(err, "admission webhook ")
	case http.StatusForbidden:
		return Says(err, `/default: serviceaccount "default" not found`, "status unknown for quota")
	case http.StatusConflict:
		return Says(err, QuotaConflict)
	}
	return false
}

// QuotaConflict begins the message of the 409 with which a busy quota refuses a write to something else.
const QuotaConflict = "Operation cannot be fulfilled on resourcequotas "

// IsCredentialFailure reports that a credential plugin failed. client-go gives only this text to tell by.
func IsCredentialFailure(err error) bool { return Says(err, "getting credentials") }

// IsTransient reports whether trying again may help.
func IsTransient(err error) bool {
	code := statusCode(err)
	if code == 0 {
		_, oversize := errors.AsType[*http.MaxBytesError](err)
		return !oversize && !Says(err, "tls: ") && !IsCredentialFailure(err)
	}
	return isBusy(err) || code == http.StatusRequestTimeout || code >= http.StatusInternalServerError
}

// InParallel calls step for 0 to n-1, a few at a time. After an error or the end
// of ctx it starts no more, but lets those under way finish.
func InParallel(ctx context.Context, n int, step func(i int) error) error {
	steps, stopped := errgroup.WithContext(ctx)
	steps.SetLimit(parallelism)
	for i := 0; i < n && stopped.Err() == nil; i++ {
		steps.Go(func() error {
			if stopped.Err() != nil {
				return nil
			}
			return step(i)
		})
	}
	if err := steps.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

package workers

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// ErrUnusableTarget marks a target that pods in another cluster could not use.
var ErrUnusableTarget = errors.New("workers in another cluster cannot use this target")

// Options say what workers run, and where.
type Options struct {
	Count int
	Image string
	// PullSecrets are as ParsePullSecret takes them.
	PullSecrets []string
	CPU, Memory resource.Quantity
	// Timeout is how long the workers have to become ready.
	Timeout time.Duration
	Profile *profiles.Profile
	Load    load.Options
	// Runner is nil when the Job is in the target.
	Target, Runner *rest.Config
}

// Fleet is workers that have been checked against their clusters. It serves any number of runs.
type Fleet struct {
	Options
	// RunnerServer is the address of the Job's cluster, without any credentials.
	RunnerServer string
	// Notes are for the plan.
	Notes []result.Warning

	plan           *load.Plan
	target, runner *client
	// server and authority are how pods in another cluster reach and trust the target.
	server      string
	authority   []byte
	pullSecrets []PullSecret
	// sample is the objects of a run that is never made.
	sample layout
}

// Prepare checks that the user may make the workers. It stores nothing.
func Prepare(ctx context.Context, plan *load.Plan, options Options) (*Fleet, error) {
	f := &Fleet{Options: options, plan: plan, server: plan.Server, RunnerServer: plan.Server}
	session, err := plan.NewHost(f.Count)
	if err != nil {
		return nil, err
	}
	defer session.Abandon()
	f.sample = f.layout(session)
	if f.target, err = newClient(f.Target, f.Load.Version); err != nil {
		return nil, err
	}
	if f.runner = f.target; f.Runner != nil {
		if err := f.useRunner(ctx); err != nil {
			return nil, err
		}
	}
	for _, step := range []func(context.Context) error{f.readPullSecrets, f.checkRights, f.tryOut, f.checkQuotas} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *Fleet) note(code, format string, args ...any) {
	f.Notes = append(f.Notes, result.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

func (f *Fleet) useRunner(ctx context.Context) (err error) {
	switch {
	case f.Target.Proxy != nil:
		return fmt.Errorf("%w: it is reached through a proxy; use a context with an address that pods can reach, or leave out --runner-context", ErrUnusableTarget)
	case f.Target.Insecure || !strings.HasPrefix(f.server, "https://"):
		return fmt.Errorf("%w: their token would go to a server that is not verified; use https with a certificate authority", ErrUnusableTarget)
	}
	if f.authority = f.Target.CAData; len(f.authority) == 0 && f.Target.CAFile != "" {
		if f.authority, err = os.ReadFile(f.Target.CAFile); err != nil {
			return fmt.Errorf("reading the target's certificate authority: %w", err)
		}
	}
	f.authority = certificatesOnly(f.authority)
	if f.runner, err = newClient(f.Runner, f.Load.Version); err != nil {
		return fmt.Errorf("--runner-context: %w", err)
	}
	f.RunnerServer = f.runner.Server
	if _, err := f.runner.Version(ctx); err != nil {
		return fmt.Errorf("--runner-context: %w", err)
	}
	if name := f.Load.Namespace; name != "" {
		if _, err := f.runner.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return fmt.Errorf("the namespace %q does not exist in the cluster of --runner-context; create it there too, or leave out -n", name)
		}
	}
	return nil
}

// certificatesOnly drops any key that shares a file with the certificates.
func certificatesOnly(bundle []byte) (certificates []byte) {
	for block, more := pem.Decode(bundle); block != nil; block, more = pem.Decode(more) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}

// startDelay is the time from announcing the start until the start: enough for a worker whose watch is broken to poll.
func (f *Fleet) startDelay() time.Duration {
	return 3*time.Second + time.Duration(f.Count)*10*time.Millisecond
}

func (f *Fleet) loadTime() time.Duration {
	return f.Profile.Duration() + f.Profile.Spec.Drain + f.Profile.LongestAwait()
}

// lifetime is the longest that a worker can have work to do.
func (f *Fleet) lifetime() time.Duration {
	return f.Timeout + f.startDelay() + f.loadTime() + sendTimeout + time.Minute
}

func (f *Fleet) need(needed *kube.Rights, r kube.Resource, namespace, subresource string, verbs ...string) {
	if strings.HasPrefix(namespace, f.sample.assignment.name("")) {
		namespace = "" // only a cluster-wide right reaches a namespace that is yet to be made
	}
	needed.Add(r.In(namespace), subresource, verbs...)
}

func (f *Fleet) checkRights(ctx context.Context) error {
	l := f.sample
	var inTarget kube.Rights
	inRunner := &inTarget
	if f.Runner != nil {
		inRunner = new(kube.Rights)
		f.need(&inTarget, accountKind, l.loadAccount().Namespace, "token", "create")
	}
	for _, o := range l.inTarget() {
		f.need(&inTarget, o.kind, o.GetNamespace(), "", "create", "delete")
	}
	objects, err := l.inRunner(f.Profile, secrets{})
	if err != nil {
		return err
	}
	for _, o := range objects {
		f.need(inRunner, o.kind, o.GetNamespace(), "", "create", "delete")
	}
	f.need(inRunner, configMapKind, l.assignment.Home, "", "get", "list", "watch", "patch")
	f.need(inRunner, kube.Pods, l.assignment.Home, "", "list", "delete")
	f.need(inRunner, jobKind, l.assignment.Home, "", "get")

	missing, err := f.target.Missing(ctx, "you", inTarget)
	if err == nil && f.Runner != nil {
		var more []string
		more, err = f.runner.Missing(ctx, "in the cluster of --runner-context, you", *inRunner)
		missing = append(missing, more...)
	}
	if err != nil && !errors.Is(err, kube.ErrNoReview) { // where the server does not say, making them will
		return fmt.Errorf("asking whether you may make workers: %w", err)
	}
	if len(missing) > 0 {
		return errors.New("rights to make workers are missing:\n  " + strings.Join(missing, "\n  ") +
			"\nask for them, pass -n with a namespace that you own, or divide the run by hand with --shard")
	}
	return nil
}

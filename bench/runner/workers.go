package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cpload/kubectl-cpload/bench/runner/internal/workers"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	leastWorkerMemory = 32 << 20
	maxWorkerTimeout  = 24 * time.Hour
)

// Workers are the pods of an Indexed Job that share a run's load.
type Workers struct {
	Count int
	// Image must hold the version of cpload that [load.Options] names.
	Image string
	// PullSecrets are for the image. NAME is a Secret in the workers' namespace, and NAMESPACE/NAME one to copy there.
	PullSecrets []string
	// CPU is each one's request, and Memory its request and limit.
	CPU, Memory resource.Quantity
	// Timeout is how long they have to become ready.
	Timeout time.Duration
	// Cluster is where they run. Nil means the target.
	Cluster *Server
}

func (w *Workers) cluster() *Server {
	if w == nil {
		return nil
	}
	return w.Cluster
}

// check asks no server. Its errors name the flags that set the fields.
func (w *Workers) check(profile *profiles.Profile) error {
	switch {
	case w == nil:
		return nil
	case w.Count < 1 || w.Count > result.MaxShards:
		return badOptions("--workers must be from 1 to %d, not %d", result.MaxShards, w.Count)
	case w.Image == "":
		return badOptions("--workers needs --image, an image of this version of cpload")
	case strings.ContainsFunc(w.Image, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }):
		return badOptions("--image %q is not an image's name", w.Image)
	case w.CPU.Sign() <= 0:
		return badOptions("--worker-cpu must be a quantity such as 500m or 2, not %s", &w.CPU)
	case w.Memory.Value() < leastWorkerMemory:
		return badOptions("--worker-memory must be a quantity of at least 32Mi, such as 2Gi, not %s", &w.Memory)
	case w.Timeout <= 0 || w.Timeout > maxWorkerTimeout:
		return badOptions("--worker-timeout must be above 0 and at most 24h, not %s", w.Timeout)
	}
	for _, secret := range w.PullSecrets {
		if _, err := workers.ParsePullSecret(secret); err != nil {
			return badOptions("--image-pull-secret: %w", err)
		}
	}
	for _, group := range profile.Spec.Clients {
		if group.Context != "" {
			return badOptions("clients %q use the context %q, but workers never get your credentials; give them an identity with `as`", group.Name, group.Context)
		}
	}
	return nil
}

// planWorkers checks the workers against the plan and their clusters.
func (p *Plan) planWorkers(ctx context.Context) error {
	w := p.setup.Workers
	notes, err := p.checked.CheckDivision(w.Count)
	if err != nil {
		return err
	}
	p.checked.Notes = append(p.checked.Notes, notes...)
	options := workers.Options{
		Count: w.Count, Image: w.Image, PullSecrets: w.PullSecrets, CPU: w.CPU, Memory: w.Memory, Timeout: w.Timeout,
		Profile: p.checked.Profile, Load: p.setup.Load, Target: p.server.Config,
	}
	if w.Cluster != nil {
		options.Runner = w.Cluster.Config
	}
	if p.fleet, err = workers.Prepare(ctx, p.checked, options); errors.Is(err, workers.ErrUnusableTarget) {
		return optionsError{err}
	}
	if err == nil {
		p.checked.Notes = append(p.checked.Notes, p.fleet.Notes...)
	}
	return cmp.Or(ctx.Err(), err)
}

// HasWorkers reports whether the load is sent from a Job.
func (p *Plan) HasWorkers() bool { return p.fleet != nil }

// WriteManifests writes what a run would make for its workers, if it has any, with no credential.
func (p *Plan) WriteManifests(w io.Writer) error {
	if p.fleet == nil {
		return nil
	}
	return p.fleet.WriteManifests(w)
}

// Work is the whole life of one worker, whose pod's environment getenv reads. version is this program's.
func Work(ctx context.Context, getenv func(string) string, version string, say func(string)) error {
	return workers.Work(ctx, getenv, version, say)
}

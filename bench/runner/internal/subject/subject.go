// Package subject runs a program under test behind a recording proxy.
//
// The program gets a kubeconfig for a port on loopback, with TLS and a random token. What comes with that token
// is forwarded as it is, with the user's credentials, and counted.
//
// A subject has settled when it has done nothing new for a while. New is a request for an object that it has not made
// since it was expected to rest, a create, or one of its first few changes to an object. So one that works off a
// backlog has not settled, and one that goes round in circles has: what it sends from then on is idle calls.
package subject

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cpload/kubectl-cpload/bench/runner/internal/subject/process"
	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	// Patience bounds each wait for a subject.
	Patience = time.Minute
	// quiet is how long a settled subject has done nothing new. One that has no watch yet may be between two steps of its start.
	quiet, quietWithoutWatch = time.Second, 3 * time.Second
	// A subject is watched at rest for a quarter of the load's length, within these bounds.
	leastIdle, mostIdle = 3 * time.Second, time.Minute
	pollInterval        = 50 * time.Millisecond
)

// Subject is a running program. Its methods are called one after another, in the order in which they stand here.
type Subject struct {
	process  *process.Process
	proxy    *proxy
	recorder *recorder
	stages   []profiles.Stage
	measured result.Subject
}

// Start runs a command whose kubeconfig leads, through a proxy, where config does. The caller must call Stop.
func Start(command []string, config *rest.Config, namespace string) (_ *Subject, err error) {
	s := &Subject{recorder: newRecorder(), measured: result.Subject{Program: filepath.Base(command[0])}}
	if s.proxy, err = startProxy(config, s.recorder); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "cpload-subject-")
	path := filepath.Join(folder, "kubeconfig")
	if err == nil {
		err = clientcmd.WriteToFile(s.proxy.kubeconfig(namespace), path)
	}
	if err == nil {
		command = fold.Map(command, func(arg string) string { return strings.ReplaceAll(arg, "$(KUBECONFIG)", path) })
		s.process, err = process.Start(command, environment(path), folder)
	}
	if err != nil {
		s.proxy.close()
		_ = os.RemoveAll(folder) // its token opens nothing now
		return nil, err
	}
	return s, nil
}

// environment leaves out the variables by which a client in a pod would find that pod's cluster, past the proxy.
func environment(kubeconfig string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "KUBERNETES_SERVICE_") || strings.HasPrefix(variable, "KUBERNETES_MASTER=")
	}), "KUBECONFIG="+kubeconfig)
}

// Exited is closed when the program has ended.
func (s *Subject) Exited() <-chan struct{} { return s.process.Exited() }

// Failure is nil while the program runs. Otherwise it has the last output, and so must not go in a result.
func (s *Subject) Failure() error {
	select {
	case <-s.Exited():
		return s.withOutput("ended by itself (" + s.process.Status() + ")")
	default:
		return nil
	}
}

func (s *Subject) withOutput(what string) error {
	output := s.process.Output()
	if output == "" {
		return fmt.Errorf("the subject %s, and printed nothing", what)
	}
	return fmt.Errorf("the subject %s. Its last output was:\n  %s", what, strings.Join(fold.Map(strings.Split(output, "\n"), credentials.Hide), "\n  "))
}

// AwaitStart waits until the program has connected, leads if it takes part in an election, and has settled.
func (s *Subject) AwaitStart(ctx context.Context) error {
	s.await(ctx, func(a activity) bool {
		return a.connected && !a.isStandby && (a.quietFor >= quietWithoutWatch || a.watches && a.quietFor >= quiet)
	})
	switch a := s.recorder.activity(); {
	case s.Failure() != nil:
		return s.Failure()
	case ctx.Err() != nil:
		return ctx.Err()
	case !a.connected:
		return s.withOutput(fmt.Sprintf("sent no request in %s; it must use the kubeconfig that KUBECONFIG names, or be given $(KUBECONFIG) in an argument", Patience))
	case a.isStandby:
		return s.withOutput(fmt.Sprintf("did not become the leader in %s; stop the copy of it that holds the lease", Patience))
	}
	return nil
}

// Settle reports whether the program came to rest within the Patience.
func (s *Subject) Settle(ctx context.Context) bool {
	s.recorder.expectRest()
	return s.await(ctx, func(a activity) bool { return a.quietFor >= quiet })
}

func (s *Subject) await(ctx context.Context, done func(activity) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for pause.For(ctx, pollInterval) && s.Failure() == nil {
		if done(s.recorder.activity()) {
			return true
		}
	}
	return false
}

// LoadStarted ends the start-up.
func (s *Subject) LoadStarted(stages []profiles.Stage) {
	s.stages = stages
	s.recorder.startLoad(stages)
}

// WatchAtRest lets the program finish the load's work, and then counts its idle calls. It reports whether it did.
func (s *Subject) WatchAtRest(ctx context.Context, load time.Duration) bool {
	if !s.Settle(ctx) {
		return false
	}
	idleFrom := s.recorder.enter(result.PhaseIdle)
	if !pause.For(ctx, min(max(load/4, leastIdle), mostIdle)) {
		return false
	}
	s.measured.LoadSeconds = idleFrom.Seconds()
	for _, stage := range s.stages {
		if !stage.Measure {
			s.measured.LoadSeconds = max(s.measured.LoadSeconds-stage.Duration.Seconds(), 0)
		}
	}
	s.measured.IdleSeconds = (s.recorder.enter(result.PhaseCleanUp) - idleFrom).Seconds()
	return true
}

// CleanUpStarted ends whatever phase it was.
func (s *Subject) CleanUpStarted() { s.recorder.enter(result.PhaseCleanUp) }

// Stop ends the program and its children, and returns what the user should know of that.
func (s *Subject) Stop() (warnings []string) {
	end := s.process.Stop()
	s.proxy.close()
	if end.CPU > 0 {
		s.measured.CPUSeconds = new(end.CPU.Seconds())
	}
	if end.PeakMemory > 0 {
		s.measured.PeakMemoryBytes = &end.PeakMemory
	}
	if end.Killed {
		warnings = append(warnings, fmt.Sprintf("the subject still ran %s after SIGTERM, and was killed", process.Grace))
	}
	if end.Escaped {
		warnings = append(warnings, "a child of the subject has left its process group, and still runs; the kubeconfig that it was given no longer works")
	}
	return warnings
}

// Footprint is what has been measured so far, also before Stop. resources has that of each set of the run.
func (s *Subject) Footprint(resources map[string]string, run *result.Run) *result.Subject {
	measured := s.measured
	s.recorder.fill(&measured)
	measured.Objects = objectsOf(&measured, resources, run)
	measured.Total()
	return &measured
}

// objectsOf counts the writes to the sets that are awaited or, if none is, to those that the subject watches or lists.
// A delete is part of an object's life, and counts only where nothing else is written.
func objectsOf(s *result.Subject, resources map[string]string, run *result.Run) int64 {
	concerns := func(set string) bool {
		if len(run.Lifecycle) > 0 {
			return slices.ContainsFunc(run.Lifecycle, func(l result.Lifecycle) bool { return l.Objects == set })
		}
		return slices.ContainsFunc(s.Calls, func(c result.SubjectCall) bool {
			return c.Resource == resources[set] && (c.Verb == "watch" || c.Verb == "list")
		})
	}
	var written, deleted int64
	for _, series := range run.Series {
		switch {
		case series.Class != profiles.ClassMutating || !concerns(series.Objects):
		case series.Verb == profiles.Delete || series.Verb == profiles.DeleteCollection:
			deleted += series.Succeeded
		default:
			written += series.Succeeded
		}
	}
	return cmp.Or(written, deleted)
}

package runner

import (
	"context"
	"sync"

	"github.com/cpload/kubectl-cpload/bench/runner/internal/workers"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
)

// sender is one way to carry out a run: from this process, or from workers.
type sender interface {
	ID() string
	Kept() bool
	Run(context.Context, load.Observer) (*result.Run, error)
	// Cleanup names what is left in the target, and in the workers' cluster if that is another.
	Cleanup(context.Context) (inTarget, inRunner error)
	Settle(ctx context.Context, waiting func()) error
}

// newSender also returns the words for where the load comes from.
func (r *Runner) newSender(p *Plan, server *Server, checked *load.Plan) (sender, string, error) {
	if p.fleet != nil {
		host, err := p.fleet.NewHost(func(news string) { r.say("%s", news) })
		return onWorkers{host}, ", on " + figure.Counted(p.fleet.Count, "worker"), err
	}
	session, err := checked.NewSession()
	if p.subject != nil {
		return &withSubject{local: local{session, server}, runner: r, plan: p, checked: checked}, "", err
	}
	return local{session, server}, "", err
}

// then returns a function that calls both. The second may be nil.
func then(first, second func()) func() {
	return func() {
		if first(); second != nil {
			second()
		}
	}
}

// local sends the load from this process.
type local struct {
	*load.Session
	server *Server
}

func (l local) Run(ctx context.Context, observer load.Observer) (*result.Run, error) {
	if l.server.During != nil {
		loading, stop := context.WithCancel(ctx)
		defer stop()
		var beside sync.WaitGroup
		observer.Started = then(observer.Started, func() { beside.Go(func() { l.server.During(loading, l.Session) }) })
		observer.Stopped = then(then(stop, beside.Wait), observer.Stopped)
	}
	return l.Session.Run(ctx, observer)
}

func (l local) Cleanup(ctx context.Context) (inTarget, inRunner error) {
	if l.server.Disposable {
		l.Abandon()
		return nil, nil
	}
	return l.Session.Cleanup(ctx), nil
}

type onWorkers struct{ *workers.Host }

func (w onWorkers) Run(ctx context.Context, observer load.Observer) (*result.Run, error) {
	if report := observer.Progress; report != nil {
		// The host sends no load, so past the seeding its figures would be zeros.
		observer.Progress = func(p result.Progress) {
			if p.Phase == result.SettingUp && !w.Seeded() {
				report(p)
			}
		}
	}
	return w.Host.Run(ctx, observer)
}

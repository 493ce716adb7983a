package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/cmd/internal/metrics"
	"github.com/cpload/kubectl-cpload/load"
)

// errDryRun stops a command once its plans have been shown.
var errDryRun = errors.New("a dry run")

// carryOut gives work a runner that talks to the user, and delivers the document that it returns.
func carryOut[D interface {
	comparable
	bench.Document
}](a *app, flags *runFlags, output *outputFlags, work func(*runner.Runner) (D, error)) error {
	if err := a.spareInputs(output); err != nil {
		return err
	}
	line, delivered := a.newLive(), false
	var served *metrics.Server
	doc, err := work(&runner.Runner{
		Confirm: func(ctx context.Context, plans []*runner.Plan) (err error) {
			if flags.dryRun {
				return cmp.Or(a.showDryRun(plans), errDryRun)
			}
			if served, err = a.serveMetrics(flags.metricsAddr); err != nil {
				return err
			}
			return a.approve(ctx, flags, plans)
		},
		Say: func(news string) {
			line.Clear()
			a.say("%s", news)
		},
		Begin: func(_ string, cleanup []string) load.Observer {
			a.cleanupHint.Store(new(strings.Join(cleanup, "\n  ")))
			if served != nil {
				return served.Observe(load.Observer{Progress: line.Update})
			}
			return load.Observer{Progress: line.Update}
		},
		End: func() {
			line.Clear()
			a.cleanupHint.Store(new(""))
		},
		Save: func(doc bench.Document, final bool) error {
			line.Clear()
			if delivered = final; final {
				return a.deliverMeasured(output, doc)
			}
			return a.saveSoFar(output, doc)
		},
	})
	if served != nil {
		_ = served.Close() // nothing is lost with it
	}
	switch {
	case errors.Is(err, errDryRun):
		return nil
	case doc == *new(D):
		return err
	case !delivered:
		err = errors.Join(err, a.deliverMeasured(output, doc))
	}
	return cmp.Or(err, outcomeError(doc))
}

// showDryRun leaves stdout to the manifests, if any plan has workers.
func (a *app) showDryRun(plans []*runner.Plan) error {
	to := a.Out
	if slices.ContainsFunc(plans, (*runner.Plan).HasWorkers) {
		to = a.Err
	}
	for _, p := range plans {
		if _, err := fmt.Fprintln(to, p); err != nil {
			return err
		}
		if err := p.WriteManifests(a.Out); err != nil {
			return err
		}
	}
	return nil
}

// approve shows every plan that reaches outside the process, and asks once if any does.
func (a *app) approve(ctx context.Context, flags *runFlags, plans []*runner.Plan) error {
	var lines []string
	ask := false
	for _, p := range plans {
		switch {
		case p.Reaches() != "":
			ask = true
			fmt.Fprintln(a.Err, p)
			continue
		case flags.coreByDefault:
			lines = append(lines, "There is no kubeconfig, so the target is the bundled core.")
		default:
			lines = append(lines, "The target is the bundled core.")
		}
		for _, note := range p.Load().Notes {
			lines = append(lines, "warning: "+note.Message)
		}
	}
	for _, warning := range runner.Together(plans) {
		lines = append(lines, "warning: "+warning)
	}
	for i, line := range lines {
		if !slices.Contains(lines[:i], line) {
			a.say("%s", line)
		}
	}
	if !ask {
		return nil
	}
	return a.confirm(ctx, flags.yes, "Send this load?")
}

// serveMetrics returns nil without an address.
func (a *app) serveMetrics(address string) (*metrics.Server, error) {
	if address == "" {
		return nil, nil
	}
	server, err := metrics.Listen(address)
	if errors.As(err, new(*net.AddrError)) {
		return nil, usagef("--metrics-addr needs a host and a port, such as 127.0.0.1:9090: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("--metrics-addr: %w", err)
	}
	a.say("Metrics are at http://%s/metrics", server.Address)
	return server, nil
}

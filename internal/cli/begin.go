package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/metrics"
)

// begin stands between planning and load: it shows every set-up's plan, asks once
// if any reaches outside the process, and starts the metrics. A nil stop means that the command
// ends here, with an error or after a dry run.
func (a *app) begin(ctx context.Context, flags *runFlags, setups ...*setup) (stop func(), err error) {
	if flags.dryRun {
		return nil, a.showDryRun(setups)
	}
	if stop, err = a.serveMetrics(flags.metricsAddr); err != nil {
		return nil, err
	}
	if err := a.approve(ctx, flags.yes, setups); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func (a *app) approve(ctx context.Context, yes bool, setups []*setup) error {
	var said []string
	sayOnce := func(line string) {
		if !slices.Contains(said, line) {
			said = append(said, line)
			a.say("%s", line)
		}
	}
	ask, written := false, map[string]int64{} // by server
	for _, s := range setups {
		switch {
		case s.cluster != nil:
			ask = true
			written[s.plan.Server] += s.writtenBytes()
			fmt.Fprintln(a.Err, s.describe())
			continue
		case s.core.Storage.External():
			ask = true
			written[s.core.Storage.Endpoints[0]] += s.writtenBytes()
			fmt.Fprintln(a.Err, s.describe())
			continue
		case s.flags.target == "" && s.flags.core.given() == "":
			sayOnce("There is no kubeconfig, so the target is the bundled core.")
		default:
			sayOnce("The target is the bundled core.")
		}
		for _, note := range s.plan.Notes {
			sayOnce("warning: " + note.Message)
		}
	}
	if !ask {
		return nil
	}
	for server, bytes := range written {
		if len(setups) > 1 && bytes > heavyWrites {
			a.say("warning: together these write about %s to %s; %s", byteSize(bytes), server, quotaWarning)
		}
	}
	return a.confirm(ctx, yes, "Send this load?")
}

func (a *app) serveMetrics(address string) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	if a.metrics, err = metrics.Listen(address); err != nil {
		if errors.As(err, new(*net.AddrError)) {
			return nil, usagef("--metrics-addr needs a host and a port, such as 127.0.0.1:9090: %w", err)
		}
		return nil, fmt.Errorf("--metrics-addr: %w", err)
	}
	a.say("Metrics are at http://%s/metrics", a.metrics.Address)
	return func() { _ = a.metrics.Close() }, nil // nothing is lost with it
}

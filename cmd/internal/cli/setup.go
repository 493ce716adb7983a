package cli

import (
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/bench/runner/oncore"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// leastScrapeInterval keeps sampling from becoming a load of its own.
const leastScrapeInterval = 100 * time.Millisecond

// newSetup turns the flags into the runner's terms. It asks no server.
func (a *app) newSetup(f *runFlags, source *profiles.Source) (s runner.Setup, err error) {
	s.Repeat, s.Load, s.Subject = f.repeat, f.load, f.subject
	s.Load.Version, s.Load.NoScrape = a.Version, !f.scrape
	switch {
	case f.repeat < 1 || f.repeat > maxRepeat:
		return s, usagef("--repeat must be from 1 to %d, not %d", maxRepeat, f.repeat)
	case s.Load.Transport != result.BuiltinTransport && s.Load.Transport != result.ClientGoTransport:
		return s, usagef("--transport must be builtin or client-go, not %q", s.Load.Transport)
	case f.set.Changed("scrape-interval") && s.Load.ScrapeInterval < leastScrapeInterval:
		return s, usagef("--scrape-interval must be at least %s, since each scrape is work for the server", leastScrapeInterval)
	}
	if s.Profile, err = f.apply(source); err != nil {
		return s, err
	}
	s.Overrides = f.overrides(s.Profile)
	if s.Labels, err = parseLabels(f.labels); err != nil {
		return s, err
	}
	if s.Load.Namespace, err = f.cluster.namespace(); err != nil {
		return s, err
	}
	if s.Workers, err = f.workerOptions(); err != nil {
		return s, err
	}
	s.Target, err = a.newTarget(f, s.Profile)
	return s, err
}

func (a *app) newTarget(f *runFlags, profile *profiles.Profile) (runner.Target, error) {
	chosen, err := f.chooseCluster()
	if err != nil {
		return nil, err
	}
	if chosen == nil {
		f.coreByDefault = f.target == "" && f.core.given() == ""
		config, err := a.coreConfig(&f.core)
		a.inputs = append(append(a.inputs, config.Manifests...), config.Storage.CAFile, config.Storage.CertFile, config.Storage.KeyFile)
		return &oncore.Core{Config: config, As: f.cluster.impersonation()}, err
	}
	a.inputs = append(a.inputs, f.cluster.files(chosen)...)
	target := f.cluster.asTarget(chosen)
	target.Contexts = map[string]*rest.Config{}
	for _, group := range profile.Spec.Clients {
		if group.Context == "" {
			continue
		}
		other, err := f.cluster.context(group.Context)
		if err != nil {
			return nil, fmt.Errorf("clients %q: %w", group.Name, err)
		}
		target.Contexts[group.Context] = other.config
	}
	return target, nil
}

func (f *clusterFlags) asTarget(c *cluster) *runner.Server {
	target := runner.Cluster(c.config)
	target.About.Context = c.context
	target.CleanupCommand = func(runID string) string { return f.cleanupCommand(c, runID) }
	return target
}

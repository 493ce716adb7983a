package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/profiles"
)

const maxRepeat = 1000

// paramPrefix sets a parameter apart from a flag, in ab, in sweep and in a result.
const paramPrefix = "params."

// runFlags are the flags that say what to run, and where.
type runFlags struct {
	set     *pflag.FlagSet
	cluster clusterFlags
	core    coreFlags
	workers workerFlags
	// load holds what the flags say of each run. Its Shard is nil except in run --shard.
	load load.Options

	target, metricsAddr        string
	yes, dryRun, scrape        bool
	qps, scale                 float64
	burst, repeat              int
	duration                   time.Duration
	thresholds, labels, params []string

	// subject is what follows -- on the command line.
	subject []string
	// coreByDefault says that the core was chosen for want of a kubeconfig.
	coreByDefault bool
}

// newRunFlags adds the flags of a command that takes a profile.
func newRunFlags(flags *pflag.FlagSet) *runFlags {
	f := newLoadFlags(flags)
	flags.Float64Var(&f.scale, "scale", 1, "multiply every rate and concurrency")
	flags.StringArrayVar(&f.params, "set", nil, "give one of the profile's parameters a value, as `NAME=VALUE`; repeatable")
	flags.BoolVar(&f.load.Keep, "keep", false, "leave the objects on the cluster, for --reuse")
	flags.StringVar(&f.load.Reuse, "reuse", "", "run on the objects that the run with this `ID` kept")
	return f
}

// newLoadFlags adds the flags of every command that sends load.
func newLoadFlags(flags *pflag.FlagSet) *runFlags {
	f := &runFlags{set: flags}
	flags.StringVar(&f.target, "target", "", "`kind` of target: cluster or core (default: the cluster if there is a kubeconfig)")
	flags.BoolVarP(&f.yes, "yes", "y", false, "load a cluster, or an external etcd, without asking")
	flags.BoolVar(&f.load.AllowUnsafe, "allow-unsafe", false, "allow objects that could run containers, provision resources or affect others")
	flags.BoolVar(&f.dryRun, "dry-run", false, "check the profile and your rights, show the plan, and stop")
	flags.Float64Var(&f.qps, "qps", 0, "the most requests a second that each client may send; -1 is unlimited")
	flags.IntVar(&f.burst, "burst", 0, "how many requests each client may send at once, ahead of its QPS limit")
	flags.DurationVar(&f.duration, "duration", 0, "stretch the stages to this length, keeping their rates")
	flags.StringArrayVar(&f.thresholds, "threshold", nil, "add a `limit`, such as p99=1s,class=mutating or upstream-slo; repeatable")
	flags.IntVar(&f.repeat, "repeat", 1, "run this many times, each on new objects")
	flags.StringArrayVar(&f.load.Endpoints, "endpoint", nil, "`URL` of one of the cluster's API servers; repeat it to spread the clients over several")
	flags.BoolVar(&f.load.Verify, "verify", false, "check that reads, writes and watches are consistent; a violation is exit 3")
	flags.StringVar(&f.metricsAddr, "metrics-addr", "", "serve live Prometheus metrics at this `host:port`; without a host, on loopback")
	flags.BoolVar(&f.scrape, "scrape", true, "read the server's /metrics during each measured stage")
	flags.DurationVar(&f.load.ScrapeInterval, "scrape-interval", 0, "time between readings of the server's /metrics (default: 2s, or longer in a long run)")
	flags.StringVar((*string)(&f.load.Transport), "transport", "builtin", "HTTP `client` for the load: builtin or client-go")
	flags.StringArrayVar(&f.labels, "label", nil, "save `KEY=VALUE` in the result, to name it in a comparison or a trend; repeatable")
	flags.StringVar(&f.load.ProfileDir, "pprof", "", "save the server's CPU and heap profiles of each measured stage in this `folder`")
	addSection(flags, sectionWorkers, f.workers.add)
	f.cluster.add(flags)
	f.core.add(flags)
	return f
}

// values returns those of --set. A later one wins, so that a side of ab can change one.
func (f *runFlags) values() (map[string]string, error) {
	values := map[string]string{}
	for _, text := range f.params {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return nil, usagef("--set needs NAME=VALUE, such as objects=500")
		}
		values[strings.TrimPrefix(strings.TrimSpace(name), paramPrefix)] = value
	}
	return values, nil
}

// apply returns the profile as the flags change it.
func (f *runFlags) apply(source *profiles.Source) (*profiles.Profile, error) {
	values, err := f.values()
	if err != nil {
		return nil, err
	}
	profile, err := source.Parse(values)
	if err != nil {
		return nil, badInput(err)
	}
	overrides := profiles.Overrides{
		QPS: ifChanged(f.set, "qps", f.qps), Burst: ifChanged(f.set, "burst", f.burst),
		Scale: ifChanged(f.set, "scale", f.scale), Duration: ifChanged(f.set, "duration", f.duration),
	}
	for _, text := range f.thresholds {
		threshold, err := profiles.ParseThreshold(text)
		if err != nil {
			return nil, badInput(err)
		}
		overrides.Thresholds = append(overrides.Thresholds, threshold)
	}
	profile, err = profile.With(overrides)
	return profile, badInput(err)
}

func ifChanged[T any](flags *pflag.FlagSet, name string, value T) *T {
	if !flags.Changed(name) {
		return nil
	}
	return &value
}

// overrides are the flags that a result records. A parameter is recorded as the result's own profile shows it.
func (f *runFlags) overrides(profile *profiles.Profile) map[string]string {
	recorded, shown := map[string]string{}, profile.Redacted().Spec.Params
	values, _ := f.values() // the profile was made with them
	for name := range values {
		recorded[paramPrefix+name] = shown[name].Text()
	}
	for _, name := range []string{"qps", "burst", "scale", "duration", "reuse"} {
		if f.set.Changed(name) {
			recorded[name] = f.set.Lookup(name).Value.String()
		}
	}
	return recorded
}

// chooseCluster returns nil when the target is the core. If anything shows that a
// cluster was meant, it never is: a CI job must not pass by measuring the wrong thing.
func (f *runFlags) chooseCluster() (*cluster, error) {
	forCluster, forCore := f.cluster.given(), f.core.given()
	if len(f.load.Endpoints) > 0 {
		forCluster = cmp.Or(forCluster, "--endpoint")
	}
	if err := refuseEmpty(f.set, targetFlags...); err != nil {
		return nil, err
	}
	switch bench.TargetKind(f.target) {
	case "":
	case bench.Cluster:
		forCluster = "--target cluster"
	case bench.Core:
		forCore = "--target core"
	default:
		return nil, usagef("--target must be cluster or core, not %q", f.target)
	}
	if forCore != "" {
		if forCluster != "" {
			return nil, usagef("%s is for the core, but %s is for a cluster; pass one of them", forCore, forCluster)
		}
		return nil, nil
	}

	resolved, err := f.cluster.resolve()
	if !errors.Is(err, errNoKubeconfig) {
		return resolved, err
	}
	switch {
	case forCluster != "":
	case os.Getenv("KUBECONFIG") != "":
		forCluster = "$KUBECONFIG"
	case f.yes:
		forCluster = "--yes"
	default:
		return nil, nil
	}
	return nil, fmt.Errorf("%s shows that a cluster was meant, but no kubeconfig names one; "+
		"pass --kubeconfig, --in-cluster in a pod, or --target core", forCluster)
}

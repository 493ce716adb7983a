package cli

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cpload/kubectl-cpload/bench/runner"
)

// workerFlags are the flags that move the load into the pods of a Job.
type workerFlags struct {
	count                      int
	image, runner, cpu, memory string
	timeout                    time.Duration
	pullSecrets                []string
}

func (f *workerFlags) add(flags *pflag.FlagSet) {
	flags.IntVar(&f.count, "workers", 0, "send the load from this many pods of a Job")
	flags.StringVar(&f.image, "image", "", "the workers' `image`, of this version of cpload")
	flags.StringArrayVar(&f.pullSecrets, "image-pull-secret", nil, "pull the image with this Secret: a `NAME` in the workers' namespace, or NAMESPACE/NAME to copy one there; repeatable")
	flags.StringVar(&f.runner, "runner-context", "", "run the workers in this `context`'s cluster (default: the target)")
	flags.StringVar(&f.cpu, "worker-cpu", "1", "each worker's CPU request, a `quantity`")
	flags.StringVar(&f.memory, "worker-memory", "1Gi", "each worker's memory request and limit, a `quantity`")
	flags.DurationVar(&f.timeout, "worker-timeout", 5*time.Minute, "how long the workers have to become ready")
}

// workerOptions returns nil if the load is sent from this process. It asks no server.
func (f *runFlags) workerOptions() (*runner.Workers, error) {
	given, set := &f.workers, f.set
	if !set.Changed("workers") {
		for _, name := range []string{"image", "image-pull-secret", "runner-context", "worker-cpu", "worker-memory", "worker-timeout"} {
			if set.Changed(name) {
				return nil, usagef("--%s needs --workers", name)
			}
		}
		return nil, nil
	}
	for _, clash := range [][2]string{
		{"shard", "the workers divide the run among themselves"}, {"start-at", "the workers start when all are ready"},
		{"metrics-addr", "the load is not sent from this process"},
		{"as", asAdvice}, {"as-group", asAdvice}, {"as-uid", asAdvice}, {"as-user-extra", asAdvice},
	} {
		if set.Changed(clash[0]) {
			return nil, usagef("--workers cannot be used with --%s: %s", clash[0], clash[1])
		}
	}
	w := &runner.Workers{Count: given.count, Image: given.image, PullSecrets: given.pullSecrets, Timeout: given.timeout}
	var err error
	if w.CPU, err = resource.ParseQuantity(given.cpu); err != nil {
		return nil, usagef("--worker-cpu must be a quantity such as 500m or 2, not %q", given.cpu)
	}
	if w.Memory, err = resource.ParseQuantity(given.memory); err != nil {
		return nil, usagef("--worker-memory must be a quantity of at least 32Mi, such as 2Gi, not %q", given.memory)
	}
	if !set.Changed("runner-context") {
		return w, nil
	}
	if err := refuseEmpty(set, "runner-context"); err != nil {
		return nil, err
	}
	other, err := f.cluster.context(given.runner)
	if err != nil {
		return nil, fmt.Errorf("--runner-context: %w", err)
	}
	// Only these two of the target's flags hold for the workers' cluster.
	var flags clusterFlags
	flags.add(pflag.NewFlagSet("", pflag.ContinueOnError))
	flags.kube.KubeConfig, flags.kube.Namespace = f.cluster.kube.KubeConfig, f.cluster.kube.Namespace
	w.Cluster = flags.asTarget(other)
	return w, nil
}

const asAdvice = "workers act as their own service account; give the profile's clients an `as`"

package cli

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/core"
)

// coreFlags are the flags that set up the core.
type coreFlags struct {
	set                      *pflag.FlagSet
	file                     string
	maxInflight, maxMutating int
}

func (f *coreFlags) add(flags *pflag.FlagSet) {
	f.set = flags
	defaults := core.DefaultConfig().FlowControl
	addSection(flags, sectionCore, func(section *pflag.FlagSet) {
		section.StringVar(&f.file, "core-config", "", "`file` with the core's settings")
		section.IntVar(&f.maxInflight, "max-requests-inflight", defaults.MaxRequestsInflight, "the core's seats for reads")
		section.IntVar(&f.maxMutating, "max-mutating-requests-inflight", defaults.MaxMutatingRequestsInflight, "the core's seats for writes")
	})
}

// given returns one of the core's flags that was passed, or "".
func (f *coreFlags) given() (name string) {
	f.set.Visit(func(flag *pflag.Flag) {
		if sectionOf(flag) == sectionCore {
			name = "--" + flag.Name
		}
	})
	return name
}

// coreConfig is the defaults, under the settings file, under the flags.
func (a *app) coreConfig(f *coreFlags) (core.Config, error) {
	config := core.DefaultConfig()
	if known, ok := a.cores[f.file]; ok {
		config = known
	} else if f.set.Changed("core-config") {
		source, data, err := a.readInput(f.file, maxDocument)
		if err != nil {
			return config, err
		}
		if config, err = core.ParseConfig(source, data); err != nil {
			return config, badInput(err)
		}
		a.cores[f.file] = config
	}
	if f.set.Changed("max-requests-inflight") {
		config.FlowControl.MaxRequestsInflight = f.maxInflight
	}
	if f.set.Changed("max-mutating-requests-inflight") {
		config.FlowControl.MaxMutatingRequestsInflight = f.maxMutating
	}
	if err := config.Validate(); err != nil {
		return config, badInput(fmt.Errorf("the core's flags: %w", err))
	}
	return config, nil
}

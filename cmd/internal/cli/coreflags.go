package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/profiles"
)

// coreFlags are the flags that set up the core.
type coreFlags struct {
	set  *pflag.FlagSet
	file string
	etcd etcdFlags
}

// coreNumbers are the settings that have a flag in kube-apiserver's style.
var coreNumbers = []struct {
	flag, usage string
	field       func(*core.Config) *int
}{
	{"max-requests-inflight", "the most reads in flight; under Priority and Fairness, the levels share the sum of this and the limit on writes",
		func(c *core.Config) *int { return &c.FlowControl.MaxRequestsInflight }},
	{"max-mutating-requests-inflight", "the most writes in flight",
		func(c *core.Config) *int { return &c.FlowControl.MaxMutatingRequestsInflight }},
	{"webhook-request-concurrency", "the most calls to admission webhooks in flight",
		func(c *core.Config) *int { return &c.Webhooks.Concurrency }},
	{"etcd-grpc-proxy-connections", "the size of the core's pool of connections to etcd",
		func(c *core.Config) *int { return &c.Storage.Connections }},
}

func (f *coreFlags) add(flags *pflag.FlagSet) {
	f.set = flags
	defaults := core.DefaultConfig()
	addSection(flags, sectionCore, func(section *pflag.FlagSet) {
		section.StringVar(&f.file, "core-config", "", "`file` with the core's settings, or the name of ready ones (see profiles list)")
		for _, number := range coreNumbers {
			section.Int(number.flag, *number.field(&defaults), number.usage)
		}
		f.etcd.addPlace(section)
		f.etcd.addEmbedded(section, defaults.Storage)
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
		var err error
		if config, err = a.loadCoreConfig(f.file); err != nil {
			return config, err
		}
		a.cores[f.file] = config
	}
	for _, number := range coreNumbers {
		if f.set.Changed(number.flag) {
			*number.field(&config), _ = f.set.GetInt(number.flag) // add made it one
		}
	}
	if err := f.etcd.apply(f.set, &config.Storage); err != nil {
		return config, err
	}
	if err := config.Validate(); err != nil {
		return config, badInput(fmt.Errorf("the core's flags: %w", err))
	}
	return config, nil
}

// loadCoreConfig takes the name of ready settings, a file or "-". A name wins over a file, as with profiles.
func (a *app) loadCoreConfig(name string) (core.Config, error) {
	ready, notReady := profiles.LookupCoreSettings(name)
	source, data := name, ready.Text
	if notReady != nil {
		var err error
		if source, data, err = a.readInput(name, maxDocument); err != nil {
			if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, `./\`) {
				err = badInput(fmt.Errorf("there is no file %s, and %w", name, notReady))
			}
			return core.Config{}, err
		}
	}
	config, err := core.ParseConfig(source, data)
	// A file's paths mean the same from whichever folder it is used.
	storage := &config.Storage
	paths := []*string{&storage.DataDir, &storage.CAFile, &storage.CertFile, &storage.KeyFile}
	for i := range config.Manifests {
		paths = append(paths, &config.Manifests[i])
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) && !strings.HasPrefix(name, "/dev/") {
			*path = filepath.Join(filepath.Dir(name), *path)
		}
	}
	return config, badInput(err)
}

package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/profiles"
)

// addressFlags take a URL, which may hold a user and a password.
var addressFlags = []string{"server", "proxy-url", "endpoint"}

// setting is a flag of run, without its dashes, and a value for it.
type setting struct{ name, value string }

// String hides what a label or a result must not hold.
func (s setting) String() string { return s.name + "=" + s.shown() }

func (s setting) shown() string {
	switch {
	case s.name == "token" || s.name == "password":
		return "[redacted]"
	case slices.Contains(addressFlags, s.name):
		return withoutUserinfo(s.value)
	}
	return s.value
}

// parseSetting reads the FLAG=VALUE that was given to the flag called from.
func parseSetting(from, text string) (setting, error) {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return setting{}, usagef("--%s needs FLAG=VALUE, such as qps=20", from)
	}
	if name = strings.TrimSpace(name); strings.HasPrefix(name, paramPrefix) {
		return setting{name, value}, nil
	}
	known := newRunFlags(pflag.NewFlagSet("run", pflag.ContinueOnError)).set
	if name = strings.TrimLeft(name, "-"); len(name) == 1 && known.ShorthandLookup(name) != nil {
		name = known.ShorthandLookup(name).Name
	}
	switch {
	case name == "set": // a value is hidden from the label only if it is known to be a parameter's
		return setting{}, usagef("--%s takes a parameter as params.NAME=VALUE, without set=", from)
	case slices.Contains([]string{"yes", "dry-run", "repeat", "metrics-addr", "out", "output"}, name):
		return setting{}, usagef("--%s cannot set %s, which holds for the whole command; pass --%s", from, name, name)
	case known.Lookup(name) == nil:
		if near, ok := nearestFlag(known, name); ok {
			return setting{}, usagef("--%s: run has no flag %q; did you mean %s?", from, name, near)
		}
		return setting{}, usagef("--%s: run has no flag %q that sets up a run; see `kubectl cpload run --help`, or write params.%[2]s for a parameter of the profile", from, name)
	}
	return setting{name, strings.TrimSpace(value)}, nil
}

// with returns a copy of the flags that were passed, with the settings on top.
func (f *runFlags) with(settings ...setting) (*runFlags, error) {
	variant := newRunFlags(pflag.NewFlagSet("run", pflag.ContinueOnError))
	variant.repeat, variant.subject = f.repeat, f.subject
	var all []setting
	f.set.Visit(func(flag *pflag.Flag) {
		if variant.set.Lookup(flag.Name) == nil {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			all = append(all, setting{flag.Name, value})
		}
	})
	for _, s := range append(all, settings...) {
		if strings.HasPrefix(s.name, paramPrefix) {
			s = setting{"set", s.name + "=" + s.value}
		}
		if err := variant.set.Set(s.name, s.value); err != nil {
			return nil, usagef("%s: %w", s.name, badValue(variant.set.Lookup(s.name), s.shown()))
		}
	}
	return variant, nil
}

// newVariants returns set-ups that belong together. A core's flag on one implies the core for
// those that name no target, which would otherwise load whatever cluster the kubeconfig has.
func (a *app) newVariants(flags *runFlags, source *profiles.Source, variants [][]setting) ([]runner.Setup, error) {
	all, coreMeant := make([]*runFlags, len(variants)), false
	for i, settings := range variants {
		var err error
		if all[i], err = flags.with(settings...); err != nil {
			return nil, err
		}
		coreMeant = coreMeant || all[i].core.given() != ""
	}
	setups, aliases := make([]runner.Setup, len(variants)), safetext.Aliases{}
	for i, variant := range all {
		if coreMeant && variant.target == "" && variant.cluster.given() == "" {
			variant.target = string(bench.Core)
		}
		var err error
		setups[i], err = a.newSetup(variant, source)
		for j, s := range variants[i] {
			// Every value is numbered, so that an alias says which of those given it is.
			if alias := aliases.Of(s.name, s.value); strings.HasPrefix(s.name, paramPrefix) && !shows(setups[i], s) {
				variants[i][j].value = alias
			}
		}
		if setups[i].Label = labelOf(variants[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", setups[i].Label, err)
		}
		flags.coreByDefault = flags.coreByDefault || variant.coreByDefault
	}
	return setups, nil
}

// shows reports whether a parameter's value may stand in a label. Without a profile to judge by, only an amount may.
func shows(setup runner.Setup, param setting) bool {
	if setup.Profile == nil {
		return profiles.IsAmount(param.value)
	}
	return setup.Overrides[param.name] == param.value
}

func labelOf(settings []setting) string {
	return cmp.Or(strings.Join(fold.Map(settings, setting.String), " "), "as given")
}

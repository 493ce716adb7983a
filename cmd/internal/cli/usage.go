package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

func explainFlagError(cmd *cobra.Command, err error) error {
	var invalid *pflag.InvalidValueError
	if errors.As(err, &invalid) {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, badValue(invalid.GetFlag(), invalid.GetValue()))
	}
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) {
		if words := cmd.Flags().Args(); cmd.HasSubCommands() && len(words) > 0 {
			return needsSubcommand(cmd, words) // the flag is that of the command that was meant
		}
		if name := unknown.GetSpecifiedName(); (name == "rate" || name == "concurrency") && cmd.Flags().Lookup("scale") != nil {
			return fmt.Errorf("%w; a profile has its own rates and concurrencies, and --scale multiplies them all", err)
		}
		if near, ok := nearestFlag(cmd.Flags(), unknown.GetSpecifiedName()); ok {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// valueKinds says in plain words what each type of flag takes.
var valueKinds = map[string]string{
	"bool": "true or false", "int": "a whole number", "float64": "a number", "percent": "a percentage, such as 10%",
	"duration": "a length of time with its unit, such as 30s", "stringSlice": "a list with commas between",
}

func badValue(flag *pflag.Flag, value string) error {
	return fmt.Errorf("%q is not %s", value, cmp.Or(valueKinds[flag.Value.Type()], "a value that it takes"))
}

func nearestFlag(flags *pflag.FlagSet, typed string) (string, bool) {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	best := strictyaml.Nearest(typed, names)
	return best, best != ""
}

// takes checks the number of a command's arguments, and shows its usage line when that is wrong.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("%q is one argument too many; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}

// needsSubcommand makes a mistyped subcommand an error, where cobra would show the help and succeed.
func needsSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	if near := strictyaml.Nearest(args[0], names); near != "" {
		return fmt.Errorf("%s has no command %q; did you mean %s?", cmd.CommandPath(), args[0], near)
	}
	return fmt.Errorf("%s has no command %q; it has %s", cmd.CommandPath(), args[0], strings.Join(names, ", "))
}

// refuseEmpty catches an unset shell variable in the value of any of the named flags.
func refuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

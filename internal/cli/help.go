package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

const (
	sectionAnnotation = "cpload/section"
	helpWidth         = 100

	sectionCore    = "Core flags"
	sectionWorkers = "Flags for many machines"
	sectionKubectl = "kubectl's flags"
)

func init() {
	cobra.AddTemplateFunc("flagSections", flagSections)
	cobra.EnableCommandSorting = false // they are added in the order in which a user meets them
}

// usageTemplate keeps a command's own flags from being lost among kubectl's.
func usageTemplate(standard string) string {
	return strings.Replace(standard, "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}", "{{flagSections .LocalFlags}}", 1)
}

// addSection adds the flags that define adds under a heading of their own.
func addSection(flags *pflag.FlagSet, heading string, define func(*pflag.FlagSet)) {
	section := pflag.NewFlagSet(heading, pflag.ContinueOnError)
	define(section)
	section.VisitAll(func(f *pflag.Flag) {
		flags.AddFlag(f)
		_ = flags.SetAnnotation(f.Name, sectionAnnotation, []string{heading}) // it was just added
	})
}

func sectionOf(f *pflag.Flag) string {
	if heading := f.Annotations[sectionAnnotation]; len(heading) > 0 {
		return heading[0]
	}
	return "Flags"
}

func flagSections(flags *pflag.FlagSet) string {
	var sections []string
	for _, heading := range []string{"Flags", sectionWorkers, sectionCore, sectionKubectl} {
		section := pflag.NewFlagSet(heading, pflag.ContinueOnError)
		flags.VisitAll(func(f *pflag.Flag) {
			if sectionOf(f) == heading {
				section.AddFlag(f)
			}
		})
		if section.HasAvailableFlags() {
			sections = append(sections, heading+":\n"+strings.TrimRight(section.FlagUsagesWrapped(helpWidth), "\n"))
		}
	}
	return strings.Join(sections, "\n\n")
}

func explainFlagError(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) {
		if near, ok := nearestFlag(cmd.Flags(), unknown.GetSpecifiedName()); ok {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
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
		names = append(names, sub.Name())
	}
	return fmt.Errorf("%s has no command %q; it has %s", cmd.CommandPath(), args[0], strings.Join(names, ", "))
}

package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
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

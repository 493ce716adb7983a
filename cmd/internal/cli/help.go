package cli

import (
	"slices"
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

// jobs are the headings of the root's help, each with its commands.
var jobs = []struct {
	title    string
	commands []string
}{
	{"Look, and describe a load:", []string{"top", "import", "profiles"}},
	{"Send it:", []string{"run", "get", "search", "sweep", "ab", "cleanup"}},
	{"Read and judge results:", []string{"report", "compare", "trend", "merge"}},
	{"Run the core:", []string{"serve", "etcd"}},
}

// arrange groups the root's commands by job, and makes a mistyped one an error, after `help` too.
func arrange(root *cobra.Command) {
	for _, job := range jobs {
		root.AddGroup(&cobra.Group{ID: job.title, Title: job.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(job.commands, cmd.Name()) {
				cmd.GroupID = job.title
			}
		}
	}
	root.Args, root.RunE = cobra.ArbitraryArgs, needsSubcommand
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it was just added
	help.Args = func(_ *cobra.Command, args []string) error {
		if cmd, rest, _ := root.Find(args); cmd.HasSubCommands() && len(rest) > 0 {
			return needsSubcommand(cmd, rest)
		}
		return nil
	}
}

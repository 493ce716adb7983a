package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/profiles"
)

func (a *app) profilesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profiles",
		Short: "List and show the built-in profiles, or check your own",
		RunE:  needsSubcommand,
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "list",
		Short: "List the built-in profiles and the ready core settings",
		Args:  takes(0, 0),
		RunE:  action(a.listProfiles),
	}, &cobra.Command{
		Use:               "show NAME",
		Short:             "Print a built-in profile or ready core settings, to read or to start your own from",
		Example:           "  kubectl cpload profiles show mixed > mine.yaml",
		Args:              takes(1, 1),
		ValidArgsFunction: completeProfiles(cobra.ShellCompDirectiveNoFileComp),
		RunE:              action(a.showProfile),
	}, &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check profiles without running them",
		Long: `Check profiles without running them or contacting any server.

Whether a cluster has the resources and grants the rights is checked by run --dry-run.`,
		Args: takes(1, math.MaxInt),
		RunE: action(a.validateProfiles),
	})
	return cmd
}

func (a *app) listProfiles(context.Context, []string) error {
	table := tabwriter.NewWriter(a.Out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAME\tDESCRIPTION")
	for _, builtin := range profiles.Builtins() {
		fmt.Fprintf(table, "%s\t%s\n", builtin.Name, builtin.Description)
	}
	fmt.Fprintln(table, "\t\nCORE SETTINGS\tFOR --core-config")
	for _, ready := range profiles.CoreSettings() {
		fmt.Fprintf(table, "%s\t%s\n", ready.Name, ready.Description)
	}
	return table.Flush()
}

func (a *app) showProfile(_ context.Context, args []string) error {
	builtin, err := profiles.LookupBuiltin(args[0])
	if ready, notReady := profiles.LookupCoreSettings(args[0]); notReady == nil {
		builtin, err = ready, nil
	}
	if err != nil {
		return badInput(err)
	}
	return a.write(builtin.Text)
}

func (a *app) validateProfiles(_ context.Context, args []string) error {
	var problems []error
	for _, name := range args {
		profile, err := a.checkProfile(name)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		for _, warning := range profile.Warnings() {
			a.say("warning: %s: %s", name, warning)
		}
		fmt.Fprintln(a.Out, plain(fmt.Sprintf("%s: the profile %q is valid, and runs for %s", name, profile.Metadata.Name, profile.Duration())))
	}
	return badInput(errors.Join(problems...))
}

func (a *app) checkProfile(name string) (*profiles.Profile, error) {
	source, err := a.openProfile(name)
	if err != nil {
		return nil, err
	}
	return source.Parse(nil)
}

func completeProfiles(directive cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var names []cobra.Completion
		for _, builtin := range profiles.Builtins() {
			if strings.HasPrefix(builtin.Name, typed) {
				names = append(names, cobra.CompletionWithDesc(builtin.Name, builtin.Description))
			}
		}
		return names, directive
	}
}

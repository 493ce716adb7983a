package cli

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/profiles"
)

var (
	completeResults = cobra.FixedCompletions([]string{"json", "yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)

	flagCompletions = map[string]cobra.CompletionFunc{
		"target":      oneOf(string(bench.Cluster), string(bench.Core)),
		"transport":   oneOf("builtin", "client-go"),
		"context":     fromKubeconfig(func(c *clientcmdapi.Config) []string { return slices.Sorted(maps.Keys(c.Contexts)) }),
		"cluster":     fromKubeconfig(func(c *clientcmdapi.Config) []string { return slices.Sorted(maps.Keys(c.Clusters)) }),
		"user":        fromKubeconfig(func(c *clientcmdapi.Config) []string { return slices.Sorted(maps.Keys(c.AuthInfos)) }),
		"namespace":   cobra.NoFileCompletions,
		"run-id":      cobra.NoFileCompletions,
		"core-config": completeCoreSettings,
	}
)

// registerCompletions teaches a command and those under it to complete. No
// completion contacts a server or runs a credential plugin: Tab must be harmless.
func registerCompletions(root *cobra.Command) {
	for name, complete := range flagCompletions {
		if root.Flags().Lookup(name) != nil {
			_ = root.RegisterFlagCompletionFunc(name, complete) // fails only if the command has brought its own
		}
	}
	switch root.Name() {
	case "report":
		root.ValidArgsFunction = upTo(1, completeResults)
	case "compare":
		root.ValidArgsFunction = upTo(2, completeResults)
	case "cleanup", "version", "list":
		root.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, cmd := range root.Commands() {
		registerCompletions(cmd)
	}
}

func upTo(n int, complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) >= n {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

func oneOf(choices ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var matches []cobra.Completion
		for _, choice := range choices {
			// Tabs and line breaks are the protocol's separators, and the shell prints the rest as it is.
			if strings.HasPrefix(choice, typed) && !strings.ContainsFunc(choice, unicode.IsControl) {
				matches = append(matches, choice)
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeCoreSettings leaves the shell to offer files when no name matches.
func completeCoreSettings(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	for _, ready := range profiles.CoreSettings() {
		names = append(names, ready.Name)
	}
	matches, _ := oneOf(names...)(cmd, args, typed)
	return matches, cobra.ShellCompDirectiveDefault
}

func fromKubeconfig(names func(*clientcmdapi.Config) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.MigrationRules = nil // they write files
		rules.ExplicitPath, _ = cmd.Flags().GetString("kubeconfig")
		config, err := rules.Load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return oneOf(names(config)...)(cmd, args, typed)
	}
}

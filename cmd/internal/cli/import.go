package cli

import "github.com/spf13/cobra"

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Write a profile from a cluster, from recorded traffic or from a kperf file",
		RunE:  needsSubcommand,
	}
	cmd.AddCommand(a.importClusterCommand(), a.importAuditCommand(), a.importKperfCommand(), a.importSubjectCommand())
	return cmd
}

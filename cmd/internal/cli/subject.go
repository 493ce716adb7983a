package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

const subjectHelp = `A COMMAND after -- is the subject, such as your operator. It is started for each run, with
KUBECONFIG set, and its calls are recorded. Its arguments may hold $(params.NAME) and $(KUBECONFIG).`

// takeSubject lets a command end with -- and a program to test. Call it once the command has its Args and its RunE.
func (f *runFlags) takeSubject(cmd *cobra.Command) {
	cmd.Use += " [-- COMMAND...]"
	cmd.Long += "\n\n" + subjectHelp
	check, run := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() == 0 && len(args) > 1 {
			return errors.New("a subject needs a profile, whose name goes before the --")
		}
		own, _ := splitAtSubject(cmd, args)
		return check(cmd, own)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, f.subject = splitAtSubject(cmd, args)
		return run(cmd, args)
	}
}

// splitAtSubject finds none unless a profile stands before the dashes: without one, they only end the flags.
func splitAtSubject(cmd *cobra.Command, args []string) (own, subject []string) {
	if dash := cmd.ArgsLenAtDash(); dash > 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

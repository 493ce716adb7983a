// Package cli is the command line, with one file for each command. It turns flags into the
// runner's options, asks, and sets the exit code. Results go to stdout; progress, warnings
// and prompts go to stderr.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/profiles"
)

// echoWindow is how soon a second signal is taken for a copy of the first, as
// timeout(1) sends one to its child and another to the process group.
const echoWindow = 10 * time.Millisecond

// Process is what the commands may use of the process that they run in.
type Process struct {
	In       io.Reader
	Out, Err io.Writer
	Signals  <-chan os.Signal
	Version  string
}

type app struct {
	Process
	// stdin, stdout and stderr are those of the streams that are files, or else nil.
	stdin, stdout, stderr *os.File
	// cleanupHint is the command that removes what the run under way has made; nil or empty when there is nothing on a cluster.
	cleanupHint atomic.Pointer[string]
	// cores holds each core settings file once it has been read: stdin and pipes cannot be read again.
	cores map[string]core.Config
	// inputs are the files that the command reads, with "-" for stdin, beside those of its profiles' sources.
	inputs  []string
	sources []*profiles.Source
}

// Main runs a command and returns its exit code. The first signal asks the
// command to wind down; on a second, Main returns at once.
func Main(args []string, process Process) int {
	a := &app{Process: process, cores: map[string]core.Config{}}
	a.stdin, _ = a.In.(*os.File)
	a.stdout, _ = a.Out.(*os.File)
	a.stderr, _ = a.Err.(*os.File)
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	done := make(chan int, 1)
	go func() {
		root := a.rootCommand()
		root.SetArgs(args)
		done <- a.exitCode(ctx, root.ExecuteContext(ctx))
	}()

	var first time.Time
	for {
		select {
		case code := <-done:
			return code
		case <-process.Signals:
		}
		switch {
		case first.IsZero():
			first = time.Now()
			interrupt()
			fmt.Fprintln(a.Err, "\nStopping. Interrupt again to exit at once.")
		case time.Since(first) > echoWindow:
			if command := a.cleanupHint.Load(); command != nil && *command != "" {
				a.say("Exiting before clean-up has finished. To remove what is left:\n  %s", *command)
			}
			return exitInterrupted
		}
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-cpload",
		Short: "Load-test and benchmark Kubernetes control planes",
		Long: `Load-test and benchmark Kubernetes control planes.

A profile describes a load: reads, writes and watches, from clients with QPS and burst
limits. The load goes to a cluster, or to the core, a small API server inside this binary.`,
		Example: `  # Try it, with no cluster
  kubectl cpload run --target core

  # See what a run would do to the current context's cluster
  kubectl cpload run read-heavy --dry-run`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl cpload"},
		Version:       a.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	root.SetUsageTemplate(usageTemplate(root.UsageTemplate()))
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(
		a.runCommand(), a.getCommand(), a.reportCommand(), a.mergeCommand(), a.compareCommand(), a.abCommand(), a.searchCommand(), a.sweepCommand(), a.trendCommand(),
		a.topCommand(), a.profilesCommand(), a.importCommand(), a.serveCommand(), a.etcdCommand(), a.cleanupCommand(), a.versionCommand(), a.workerCommand(),
	)
	arrange(root)
	registerCompletions(root)
	return root
}

// write writes a file's text, such as a profile, to stdout.
func (a *app) write(text []byte) error {
	if _, err := a.Out.Write(text); err != nil {
		return fmt.Errorf("writing to stdout: %w", err)
	}
	return nil
}

// say writes a message to stderr. Whatever it quotes stays text.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.Err, plain(fmt.Sprintf(format, args...)))
}

// plain is safetext.Line for a message of several lines.
func plain(message string) string {
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		lines[i] = safetext.Line(line)
	}
	return strings.Join(lines, "\n")
}

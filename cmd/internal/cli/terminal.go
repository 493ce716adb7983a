package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/cpload/kubectl-cpload/cmd/internal/live"
)

// isTerminal takes nil for a stream that is no file.
func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func takesEscapes(file *os.File) bool { return isTerminal(file) && os.Getenv("TERM") != "dumb" }

func hasColor(file *os.File) bool { return takesEscapes(file) && os.Getenv("NO_COLOR") == "" }

func (a *app) newLive() *live.Line {
	width, _, _ := term.GetSize(int(a.stderr.Fd())) // without one, the line takes the usual width
	return live.New(a.Err, takesEscapes(a.stderr), width, hasColor(a.stderr))
}

// confirm returns nil if the user said yes, here or with --yes.
func (a *app) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	if !isTerminal(a.stdin) {
		return errors.New("not confirmed: there is no terminal to ask on; pass --yes to go ahead")
	}
	fmt.Fprintf(a.Err, "%s [y/N] ", plain(question))
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n') // no line is a no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case line := <-answer:
		if line == "y" || line == "yes" {
			return nil
		}
		return errors.New("not confirmed: nothing was changed")
	}
}

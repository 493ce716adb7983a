package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/cpload/kubectl-cpload/bench/report"
	"github.com/cpload/kubectl-cpload/internal/live"
)

// isTerminal takes any of the process's three streams.
func isTerminal[S any](stream S) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func styleFor(w io.Writer) report.Style {
	return report.Style{Color: isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (a *app) newLive() *live.Line {
	width := 80
	if file, ok := a.Err.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			width = columns
		}
	}
	return live.New(a.Err, isTerminal(a.Err) && os.Getenv("TERM") != "dumb", width, styleFor(a.Err).Color)
}

// confirm returns nil if the user said yes, here or with --yes.
func (a *app) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	if !isTerminal(a.In) {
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

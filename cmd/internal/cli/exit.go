package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	exitOK          = 0
	exitCouldNotRun = 1
	exitUsage       = 2
	exitThreshold   = 3
	exitInvalid     = 4
	exitInterrupted = 130
)

// exitError ends a command with a code. Without err, all has been said already.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// shutdownError is a failure of a command that ends on a signal by design, and so was not interrupted.
type shutdownError struct{ error }

// badInput marks err as bad usage or a bad input file.
func badInput(err error) error {
	if err == nil {
		return nil
	}
	return &exitError{exitUsage, err}
}

func usagef(format string, args ...any) error { return badInput(fmt.Errorf(format, args...)) }

// action adapts a command's body. Its errors mean "could not run" unless they say
// otherwise, so an unmarked error that reaches exitCode is cobra's, about usage.
func action(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := body(cmd.Context(), args)
		var marked *exitError
		switch {
		case err == nil || errors.As(err, &marked):
			return err
		case errors.Is(err, profiles.ErrUnfit), errors.Is(err, core.ErrManifest), errors.Is(err, runner.ErrOptions):
			return badInput(err)
		}
		return &exitError{exitCouldNotRun, err}
	}
}

func (a *app) exitCode(ctx context.Context, err error) int {
	if err == nil {
		return exitOK
	}
	marked := &exitError{exitUsage, err}
	errors.As(err, &marked)
	if marked.err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		a.say("error: %v", err)
	}
	if ctx.Err() != nil && !errors.As(err, new(shutdownError)) {
		return exitInterrupted
	}
	return marked.code
}

// outcomeError is nil for a document that passed.
func outcomeError(doc bench.Document) error {
	switch outcome := doc.Outcome(); {
	case outcome == bench.Interrupted:
		return &exitError{code: exitInterrupted}
	case outcome.Invalid():
		return &exitError{exitInvalid, errors.New("the result is invalid: " + bench.Why(doc))}
	case outcome.Failed():
		return &exitError{exitThreshold, errors.New(bench.Why(doc))}
	}
	return nil
}

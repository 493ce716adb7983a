package runner_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/bench/report"
	"github.com/cpload/kubectl-cpload/bench/runner"
	"github.com/cpload/kubectl-cpload/bench/runner/oncore"
	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/profiles"
)

func TestTheVerdictSaysThatRunsAreMissing(t *testing.T) {
	profile, err := profiles.Parse("tiny", []byte(`{apiVersion: cpload/v1, kind: LoadProfile, spec: {duration: 200ms,
		clients: [{name: g, rate: 10, arrivals: uniform, requests: [{verb: get, path: /readyz}]}]}}`))
	check.Must(t, err)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	afterOneRun := runner.Runner{End: interrupt}
	result, err := afterOneRun.Run(ctx, runner.Setup{Target: oncore.Target(core.DefaultConfig()), Profile: profile, Options: runner.Options{Repeat: 3}})
	check.Equal(t, "it was interrupted", errors.Is(err, context.Canceled), true)
	var out strings.Builder
	check.Must(t, report.Write(&out, result, report.Table))
	if text := out.String(); !strings.HasSuffix(text, "INVALID  It stopped after only 1 of the 3 runs.\n") {
		t.Errorf("got:\n%s", text)
	}
}

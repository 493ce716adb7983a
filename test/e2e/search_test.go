//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

type search struct {
	Best            int
	Confirmed       bool
	GaveWay, Reason string
	Steps           []struct {
		Offered, Achieved float64
		Result            plugin.Result
	}
}

func searchOf(t *testing.T, p *plugin.Process) search {
	t.Helper()
	var s search
	must(t, json.Unmarshal([]byte(p.Exits(0).Stdout()), &s))
	t.Logf("%.0f/s after %d steps; %s: %s", s.Steps[s.Best].Offered, len(s.Steps), s.GaveWay, s.Reason)
	return s
}

func coreSettings(t *testing.T, spec string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "core.yaml")
	must(t, os.WriteFile(path, []byte("apiVersion: cpload/v1\nkind: CoreConfig\nspec: "+spec), 0o600))
	return path
}

const steadyGets = `
  duration: 2s
  objects: [{name: o, resource: configmaps, count: 20}]
  clients: [{name: g, STEADY, rate: 150, requests: [{verb: get, objects: o}]}]`

func TestSearchFindsSeatsOverServiceTime(t *testing.T) {
	settings := coreSettings(t, "{flowControl: {mode: max-inflight, maxRequestsInflight: 20}, serviceTime: {read: 50ms}}")
	s := searchOf(t, plugin.Start(t, plugin.Command{Args: []string{"search", "-", "-o", "json", "--core-config", settings}, Stdin: profile(steadyGets)}))
	between(t, "the highest load", s.Steps[s.Best].Offered, 0.85*400, 1.15*400)
	equal(t, "what gave way", s.GaveWay, "rejections")
	equal(t, "confirmed", s.Confirmed, true)
}

func TestSearchOnARealServerNamesTheClientsLimitAndKeepsToItsCeiling(t *testing.T) {
	c := newest(t)
	s := searchOf(t, cpload(t, c.Endpoint, steadyGets, "search", "-", "--yes", "-o", "json",
		"--qps", "200", "--burst", "5", "--max-rate", "250", "--precision", "15%"))
	between(t, "the highest load", s.Steps[s.Best].Offered, 0.85*200, 1.1*200)
	equal(t, "what gave way", s.GaveWay, "client-limit")
	for _, step := range s.Steps {
		between(t, "a step's load", step.Offered, 0, 250.5)
		leavesNothing(t, c, step.Result.Runs[0].ID)
	}
}

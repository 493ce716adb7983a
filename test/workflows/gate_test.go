// Package workflows checks what the example workflows promise, as far as their text can show it.
package workflows

import (
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/cpload/kubectl-cpload/internal/check"
)

func TestNoPullRequestGetsPastTheGateUnjudged(t *testing.T) {
	text, err := os.ReadFile("../../examples/github/benchmark-gate.yml")
	check.Must(t, err)
	document, err := yaml.YAMLToJSON(text)
	check.Must(t, err)
	workflow := gjson.ParseBytes(document)
	check.Equal(t, "waiting runs queue", workflow.Get("concurrency.queue").Str, "max")
	check.Equal(t, "a new run cancels one", workflow.Get("concurrency.cancel-in-progress").Bool(), false)
	jobs := workflow.Get("jobs").Map()
	check.Equal(t, "jobs", len(jobs), 1)
	for _, job := range jobs {
		check.Equal(t, "the job can be skipped, which counts as passed", job.Get("if").Exists(), false)
		first := job.Get("steps.0")
		check.Equal(t, "the first step fails for a fork", strings.Contains(first.Get("if").Str, "head.repo.full_name != github.repository") &&
			strings.HasSuffix(first.Get("run").Str, "exit 1\n"), true)
	}
}

package cli

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/core"
	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/profiles"
)

// eachPage calls test with the README and every page of the docs.
func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	pages, err := filepath.Glob("../../../docs/*.md")
	check.Must(t, err)
	for _, path := range append(pages, "../../../README.md") {
		text, err := os.ReadFile(path)
		check.Must(t, err)
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, path, string(text)) })
	}
}

// captures returns the first group of each match.
func captures(pattern, text string) []string {
	return fold.Map(regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1), func(match []string) string { return match[1] })
}

func TestEveryProfileInTheDocsIsValid(t *testing.T) {
	dir := t.TempDir()
	check.Must(t, os.WriteFile(filepath.Join(dir, "db.yaml"), []byte("{apiVersion: example.com/v1, kind: Database}"), 0o600))
	validate := func(t *testing.T, text string) {
		switch {
		case strings.Contains(text, "kind: CoreConfig"):
			_, err := core.ParseConfig("the page", []byte(text))
			check.Must(t, err)
		case strings.Contains(text, "kind: LoadProfile"):
			profile, err := (&profiles.Source{Name: "the page", Text: []byte(text), Dir: dir}).Parse(nil)
			check.Must(t, err)
			check.Equal(t, "warnings", strings.Join(profile.Warnings(), "\n"), "")
		case regexp.MustCompile(`(?m)^ *(clients|objects|thresholds):`).MatchString(text):
			t.Errorf("this is only a part of a profile, so nobody can run it:\n%s", text)
		}
	}
	eachPage(t, func(t *testing.T, _, page string) {
		for _, text := range captures("(?s)```yaml\n(.*?)```", page) {
			validate(t, text)
		}
	})
	cpload("", "profiles", "validate", "../../../examples/deployments.yaml").expect(t, exitOK)
}

func TestEveryCommandInTheDocsHasItsFlagsAndParameters(t *testing.T) {
	eachPage(t, func(t *testing.T, path, page string) {
		if path == referencePage { // whose synopses are not commands
			return
		}
		for _, line := range captures("kubectl[ -]cpload ([a-z][^\n#|>&)`]*)", strings.ReplaceAll(strings.Join(captures("(?s)```sh\n(.*?)```", page), ""), "\\\n", "")) {
			cmd, args, err := new(app).rootCommand().Find(strings.Fields(line))
			if err = cmp.Or(err, cmd.ParseFlags(args)); err != nil {
				t.Errorf("%s: %v", line, err)
			}
			source, _ := profiles.Open(cmd.Flags().Arg(0))
			for _, name := range captures(`(?:--set |params\.|--param )(\w+)`, line) {
				if source.Text != nil && !bytes.Contains(source.Text, []byte("$(params."+name+")")) {
					t.Errorf("%s: the profile has no parameter %s", line, name)
				}
			}
		}
	})
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	anchor := func(heading string) string {
		return strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	}
	eachPage(t, func(t *testing.T, path, page string) {
		for _, link := range captures(`\]\(([^):]+)\)`, page) {
			file, fragment, _ := strings.Cut(link, "#")
			text, err := os.ReadFile(filepath.Join(filepath.Dir(path), cmp.Or(file, filepath.Base(path))))
			if err != nil || fragment != "" && !slices.Contains(fold.Map(captures(`(?m)^#+ (.*)`, string(text)), anchor), fragment) {
				t.Errorf("%s leads nowhere", link)
			}
		}
	})
}

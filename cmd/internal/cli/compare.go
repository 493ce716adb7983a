package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cpload/kubectl-cpload/bench"
)

func (a *app) compareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compare (BASE CANDIDATE | COMPARISON)",
		Short: "Judge whether a saved candidate regressed from a saved base",
		Long: `Judge a candidate's saved runs against a base's.

Each side is a file, a folder of .json files, a comma-separated list or a quoted
pattern; its runs are pooled. The default gates need four runs a side, and five
are better. With one, the differences are shown without a verdict.

Given only a comparison that ab or compare saved, it judges the same runs again, by
the gates and tolerances of this command.

Exit codes: 0 no regression shown, 2 the inputs were refused, 3 regressed or leaning
to a large regression (with --strict, anything but within tolerance).`,
		Example: `  kubectl cpload compare before.json after.json
  kubectl cpload compare 'old-*.json' 'new-*.json' --tolerance 5% -o markdown
  kubectl cpload compare comparison.json --gate p99,goodput`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 2 {
				return errors.New("compare takes two sides; quote a pattern so that the shell leaves it alone, or join a side's files with commas")
			}
			return takes(1, 2)(cmd, args)
		},
	}
	rule := addRuleFlags(cmd.Flags())
	var output outputFlags
	output.add(cmd, new(bench.Comparison))
	cmd.RunE = a.fromFiles(&output, func(args []string) (bench.Document, error) {
		if len(args) == 1 {
			return a.compareAgain(args[0], *rule)
		}
		return a.compare(args[0], args[1], *rule)
	})
	return cmd
}

func (a *app) compare(baseFiles, candidateFiles string, rule bench.Rule) (*bench.Comparison, error) {
	base, err := a.readSide(baseFiles)
	if err != nil {
		return nil, err
	}
	candidate, err := a.readSide(candidateFiles)
	if err != nil {
		return nil, err
	}
	return bench.Compare(base, candidate, rule)
}

func (a *app) readSide(files string) (bench.Side, error) {
	parts, err := a.readResults(files)
	if err != nil {
		return bench.Side{}, err
	}
	return bench.Pool(files, parts...)
}

// compareAgain judges the runs of a saved comparison by another rule.
func (a *app) compareAgain(path string, rule bench.Rule) (*bench.Comparison, error) {
	doc, err := a.readDocument(path)
	saved, isComparison := doc.(*bench.Comparison)
	if !isComparison {
		return nil, errors.Join(err, errors.New("compare takes a BASE and a CANDIDATE, or one comparison that ab or compare saved"))
	}
	// The sides of ab were made to differ, and those of compare have been checked already.
	comparison, err := bench.CompareSetups(saved.Base, saved.Candidate, saved.Pairing, rule)
	if err != nil {
		return nil, err
	}
	// What ab said of how the runs were made still holds. Why it gave no verdict does not.
	for _, w := range saved.Warnings {
		if w.Code != "not-judged" && !slices.Contains(comparison.Warnings, w) {
			comparison.Warnings = append(comparison.Warnings, w)
		}
	}
	return comparison, nil
}

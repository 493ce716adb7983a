package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

Exit codes: 0 no regression shown, 2 the inputs were refused, 3 regressed (with
--strict, anything but within tolerance).`,
		Example: `  kubectl cpload compare before.json after.json
  kubectl cpload compare 'old-*.json' 'new-*.json' --tolerance 5% -o markdown
  kubectl cpload compare comparison.json --gate p99,serverPeakMemory`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 2 {
				return errors.New("compare takes two sides; quote a pattern so that the shell leaves it alone, or join a side's files with commas")
			}
			return takes(1, 2)(cmd, args)
		},
	}
	rule := addRuleFlags(cmd.Flags())
	var output outputFlags
	output.add(cmd.Flags())
	cmd.RunE = action(func(_ context.Context, args []string) error {
		if err := output.check(new(bench.Comparison)); err != nil {
			return err
		}
		comparison, err := a.compare(args, *rule)
		if err != nil {
			return err
		}
		return cmp.Or(a.deliver(&output, comparison), outcomeError(comparison))
	})
	return cmd
}

func (a *app) compare(args []string, rule bench.Rule) (*bench.Comparison, error) {
	if len(args) == 1 {
		doc, err := a.readDocument(args[0])
		saved, isComparison := doc.(*bench.Comparison)
		if !isComparison {
			return nil, badInput(errors.Join(err, errors.New("compare takes a BASE and a CANDIDATE, or one comparison that ab or compare saved")))
		}
		// The sides of ab were made to differ, and those of compare have been checked already.
		comparison, err := bench.CompareSetups(saved.Base, saved.Candidate, rule)
		if err != nil {
			return nil, badInput(err)
		}
		// What ab said of how the runs were made still holds. Why it gave no verdict does not.
		for _, w := range saved.Warnings {
			if w.Code != "not-judged" && !slices.Contains(comparison.Warnings, w) {
				comparison.Warnings = append(comparison.Warnings, w)
			}
		}
		return comparison, nil
	}
	base, err := a.readSide(args[0])
	if err != nil {
		return nil, err
	}
	candidate, err := a.readSide(args[1])
	if err != nil {
		return nil, err
	}
	comparison, err := bench.Compare(base, candidate, rule)
	return comparison, badInput(err)
}

func addRuleFlags(flags *pflag.FlagSet) *bench.Rule {
	rule := addGateFlags(flags)
	flags.BoolVar(&rule.Strict, "strict", false, "fail unless the candidate is shown to be within tolerance")
	return rule
}

func addGateFlags(flags *pflag.FlagSet) *bench.Rule {
	rule := bench.DefaultRule()
	flags.StringSliceVar(&rule.Gates, "gate", rule.Gates,
		"`figures` to judge: all, or the whole run's p50, p90, p99, p999, goodput, rejected, failed, watchLagP99, serverCPUPerRequest, serverPeakMemory")
	flags.Var((*percentFlag)(&rule.Tolerance), "tolerance", "how much worse a time, a size or the goodput may be")
	flags.Float64Var(&rule.ShareTolerance, "share-tolerance", rule.ShareTolerance, "how many `points` higher a share, such as the failed requests, may be")
	return &rule
}

// percentFlag insists on the sign, since 0.1 could mean a tenth or a thousandth.
type percentFlag float64

func (p *percentFlag) String() string { return strconv.FormatFloat(float64(*p), 'f', -1, 64) + "%" }
func (p *percentFlag) Type() string   { return "percent" }

func (p *percentFlag) Set(text string) error {
	number, signed := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !signed && value != 0 {
		return errors.New("write a percentage with its sign, such as 10%")
	}
	*p = percentFlag(value)
	return nil
}

func (a *app) readSide(argument string) (bench.Side, error) {
	parts, err := a.readResults(argument)
	if err != nil {
		return bench.Side{}, err
	}
	side, err := bench.Pool(argument, parts...)
	return side, badInput(err)
}

// readResults takes files, folders, patterns and lists of them.
func (a *app) readResults(arguments ...string) ([]bench.Side, error) {
	var parts []bench.Side
	for _, argument := range arguments {
		for _, path := range sideFiles(argument) {
			doc, err := a.readDocument(path)
			if err != nil {
				return nil, err
			}
			result, ok := doc.(*bench.Result)
			if !ok {
				return nil, usagef("%s is not the result of `run`; `report` shows it", path)
			}
			parts = append(parts, bench.Side{Label: path, Result: result})
		}
	}
	return parts, nil
}

// sideFiles leaves a name that matches nothing as it is, for reading it to fail on.
func sideFiles(argument string) []string {
	if entries, err := os.ReadDir(argument); err == nil {
		var files []string
		for _, entry := range entries {
			if !entry.IsDir() && strings.EqualFold(filepath.Ext(entry.Name()), ".json") {
				files = append(files, filepath.Join(argument, entry.Name()))
			}
		}
		return files
	}
	if _, err := os.Stat(argument); err == nil {
		return []string{argument}
	}
	if first, rest, isList := strings.Cut(strings.Trim(argument, ","), ","); isList {
		return append(sideFiles(first), sideFiles(rest)...)
	}
	if matches, _ := filepath.Glob(strings.Trim(argument, ",")); len(matches) > 0 {
		return matches
	}
	return []string{argument}
}

package cli

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/strictyaml"
)

func addRuleFlags(flags *pflag.FlagSet) *bench.Rule {
	rule := addGateFlags(flags)
	flags.BoolVar(&rule.Strict, "strict", false, "fail unless the candidate is shown to be within tolerance")
	return rule
}

func addGateFlags(flags *pflag.FlagSet) *bench.Rule {
	rule := bench.DefaultRule()
	flags.StringSliceVar(&rule.Gates, "gate", rule.Gates,
		"`figures` to judge: all, or the whole run's "+strings.Join(bench.GateNames()[1:], ", "))
	flags.Var((*percentFlag)(&rule.Tolerance), "tolerance", "how much worse a time, a size or the goodput may be")
	flags.Float64Var(&rule.ShareTolerance, "share-tolerance", rule.ShareTolerance, "how many `points` higher a share, such as the failed requests, may be")
	return &rule
}

// percentFlag needs the percent sign, since 0.1 could mean a tenth or a thousandth.
type percentFlag float64

func (p *percentFlag) String() string { return strictyaml.FormatPercent(*p) }
func (p *percentFlag) Type() string   { return "percent" }

func (p *percentFlag) Set(text string) (err error) {
	*p, err = strictyaml.ParsePercent[percentFlag](text)
	return err
}

package report

import (
	"testing"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/profiles"
)

func TestASearchOfACloneAnswersInMultiplesOfItsSource(t *testing.T) {
	r := new(bench.Result)
	s := &bench.Search{Steps: []bench.Step{{Achieved: 310, Result: r}}, Low: new(300.0)}
	check.Equal(t, "another profile", timesToday(s), "")
	r.Profile.Metadata.Source = &profiles.SourceCluster{RequestsPerSecond: 40}
	check.Equal(t, "a clone", timesToday(s), " It held 7.50 times today's traffic, the source's 40.0/s.")
}

package report

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/load/result"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

// junitProblem says the same twice, as some readers show only the attribute and others only the text.
type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type caseOutcome int

const (
	casePassed caseOutcome = iota
	caseFailed
	caseErred
	caseSkipped
)

func caseOf(outcome bench.Outcome) caseOutcome {
	switch {
	case outcome == bench.Passed:
		return casePassed
	case outcome.Failed():
		return caseFailed
	}
	return caseErred
}

// writeJUnit writes a report that has a failure or an error exactly when the command's exit code is not zero.
func writeJUnit(w io.Writer, doc bench.Document) error {
	report := &junitReport{Name: "cpload"}
	switch d := doc.(type) {
	case *bench.Result:
		report.result(d.Profile.Metadata.Name, d)
	case *bench.Comparison:
		report.comparison(d)
	case *bench.Search:
		report.search(d)
	case *bench.Sweep:
		report.sweep(d)
	}
	data, err := xml.MarshalIndent(report, "", "  ")
	if err != nil {
		return fmt.Errorf("turning the result into XML: %w", err)
	}
	_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	return err
}

func (j *junitReport) suite(name string) {
	j.Suites = append(j.Suites, &junitSuite{Name: "cpload." + Text(name)})
}

// add adds a case to the latest suite.
func (j *junitReport) add(name string, seconds float64, outcome caseOutcome, detail string) {
	suite := j.Suites[len(j.Suites)-1]
	c := junitCase{Name: Text(name), Class: suite.Name, Seconds: fmt.Sprintf("%.3f", seconds)}
	problem := &junitProblem{Text(detail), Text(detail)}
	for _, counts := range []*junitCounts{&j.junitCounts, &suite.junitCounts} {
		counts.Tests++
		switch outcome {
		case casePassed:
			c.Output = problem.Text
		case caseFailed:
			c.Failure = problem
			counts.Failures++
		case caseErred:
			c.Error = problem
			counts.Errors++
		case caseSkipped:
			c.Skipped = problem
			counts.Skipped++
		}
	}
	suite.Cases = append(suite.Cases, c)
}

func (j *junitReport) result(name string, r *bench.Result) {
	j.suite(name)
	for i, run := range r.Runs {
		outcome := casePassed
		if run.Status != result.Complete {
			outcome = caseErred
		}
		detail := fmt.Sprintf("%s: offered %s, achieved %s", run.Status, offered(run.Totals, run.MeasuredSeconds), achieved(run.Totals, run.MeasuredSeconds))
		for _, w := range run.Warnings {
			detail += "; " + w.Message
		}
		j.add(fmt.Sprintf("run %d is complete and valid", i+1), run.MeasuredSeconds, outcome, detail)
	}
	for _, c := range r.Thresholds {
		outcome := casePassed
		if !c.Passed {
			outcome = caseFailed
		}
		j.add(c.Name, 0, outcome, join("; ", "observed "+observed(c)+" in "+figure.Counted(c.Samples, "sample"), c.Note))
	}
}

func (j *junitReport) comparison(c *bench.Comparison) {
	j.suite(c.Candidate.Result.Profile.Metadata.Name + ".comparison")
	for _, g := range c.Gates {
		outcome := caseSkipped
		switch {
		case g.Verdict == bench.WithinTolerance:
			outcome = casePassed
		case g.Verdict == bench.Regressed, g.Verdict == bench.Inconclusive && c.Strict:
			outcome = caseFailed
		}
		j.add(g.Metric, 0, outcome, join("; ", fmt.Sprintf("%s: base %s, candidate %s, change %s (90%% interval %s), allowed %s, detectable %s",
			gateVerdict(g).Raw, gateMedianText(g, g.Base, g.BaseRuns), gateMedianText(g, g.Candidate, g.CandidateRuns),
			gateChangeText(g, g.Change), gateIntervalText(g), gateChangeText(g, &g.Tolerated), gateChangeText(g, g.Detectable)), g.Note))
	}
	outcome := caseOf(c.Outcome())
	if outcome == casePassed && c.Verdict != bench.WithinTolerance {
		outcome = caseSkipped
	}
	j.add("verdict", 0, outcome, comparisonVerdict(c).Text)
}

// search is one case: steps that fail are how it finds its answer.
func (j *junitReport) search(s *bench.Search) {
	var profile string
	var seconds float64
	for _, step := range s.Steps {
		profile = step.Result.Profile.Metadata.Name
		for _, run := range step.Result.Runs {
			seconds += run.MeasuredSeconds
		}
	}
	detail := searchVerdict(s).Text
	if s.Reason != "" && s.GaveWay != bench.LimitCeiling {
		detail += " Why: " + s.Reason + "."
	}
	j.suite(join(".", profile, "search"))
	j.add("a load holds", seconds, caseOf(s.Outcome()), detail)
}

func (j *junitReport) sweep(s *bench.Sweep) {
	for _, point := range s.Points {
		j.result(point.Result.Profile.Metadata.Name+" ("+s.Label(point)+")", point.Result)
	}
	if s.Interrupted {
		j.suite("sweep")
		j.add("every point ran", 0, caseErred, sweepVerdict(s).Text)
	}
}

package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/internal/measure"
	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/safetext"
	"github.com/cpload/kubectl-cpload/internal/styled"
	"github.com/cpload/kubectl-cpload/load/result"
)

type junitCounts struct {
	Tests    int          `xml:"tests,attr"`
	Failures int          `xml:"failures,attr"`
	Errors   int          `xml:"errors,attr"`
	Seconds  junitSeconds `xml:"time,attr"`
}

// junitSeconds has three decimals, which is all that the schema of Maven's reports allows.
type junitSeconds float64

func (s junitSeconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	// Skipped is not among the counts, as the schema of Jenkins has it only on a suite.
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds junitSeconds  `xml:"time,attr"`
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
	case *bench.Trend:
		report.trend(d)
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
	j.Suites = append(j.Suites, &junitSuite{Name: "cpload." + safetext.Line(name)})
}

// add adds a case to the latest suite.
func (j *junitReport) add(name string, seconds float64, outcome caseOutcome, detail string) {
	suite := j.Suites[len(j.Suites)-1]
	c := junitCase{Name: safetext.Line(name), Class: suite.Name, Seconds: junitSeconds(seconds)}
	problem := &junitProblem{safetext.Line(detail), safetext.Line(detail)}
	for _, counts := range []*junitCounts{&j.junitCounts, &suite.junitCounts} {
		counts.Tests++
		counts.Seconds += c.Seconds
		switch outcome {
		case casePassed:
			c.Output = problem.Text
		case caseFailed:
			c.Failure = problem
			counts.Failures++
		case caseErred:
			c.Error = problem
			counts.Errors++
		}
	}
	if outcome == caseSkipped {
		c.Skipped = problem
		suite.Skipped++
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
		for _, l := range run.Lifecycle {
			if l.Uncounted.Count > 0 {
				detail += fmt.Sprintf("; %s: %s could not be counted", awaitName(l), figure.Count(l.Uncounted.Count))
			}
			if l.Expected == 0 {
				continue
			}
			times := measure.OfLifecycle(l)
			detail += fmt.Sprintf("; %s %s after a %s: p50 %s, p99 %s, %s of %s unfinished", l.Objects, l.Name, l.After,
				percentile(times, measure.P50), percentile(times, measure.P99), figure.Count(l.Unfinished), figure.Count(l.Expected))
		}
		j.add(fmt.Sprintf("run %d is complete and valid", i+1), run.MeasuredSeconds, outcome, detail)
	}
	if slices.ContainsFunc(r.Runs, func(run result.Run) bool { return run.Consistency != nil }) {
		j.consistency(result.Pool(r.Runs...).Consistency)
	}
	for _, c := range r.Thresholds {
		outcome := casePassed
		if !c.Passed {
			outcome = caseFailed
		}
		j.add(c.Name, 0, outcome, join("; ", "observed "+observed(c)+" in "+figure.Counted(c.Samples, "sample"), c.Note))
	}
}

func (j *junitReport) consistency(c *result.Consistency) {
	for _, g := range result.Guarantees() {
		outcome, detail := casePassed, figure.Counted(c.Violations[g], "violation")+" in "+figure.Counted(c.Checked[g], "check")
		if c.Violations[g] > 0 {
			outcome = caseFailed
		} else if c.Checked[g] == 0 {
			outcome, detail = caseSkipped, join(": ", "not checked", c.Unchecked[g])
		}
		for _, v := range c.Examples {
			detail += when(v.Check == g, "; "+v.Object+": "+v.Text)
		}
		j.add("no "+string(g), 0, outcome, detail)
	}
}

// gates fails an inconclusive gate only if that may be what failed the document.
func (j *junitReport) gates(doc bench.Document, gates []bench.Gate, verdict bench.Verdict, text string) {
	whole, leans := doc.Outcome(), slices.ContainsFunc(gates, func(g bench.Gate) bool { return g.Leans })
	for _, g := range gates {
		outcome := caseSkipped
		switch {
		case g.Verdict == bench.WithinTolerance:
			outcome = casePassed
		case g.Verdict == bench.Regressed, g.Leans, g.Verdict == bench.Inconclusive && whole == bench.Unproven && !leans:
			outcome = caseFailed
		}
		detail := fmt.Sprintf("%s: base %s, candidate %s", gateVerdict(g).Raw, gateFigure(g, g.Base, g.BaseRuns), gateFigure(g, g.Candidate, g.CandidateRuns))
		detail += when(g.Threshold == "", fmt.Sprintf(", change %s (90%% interval %s), allowed %s, detectable %s",
			g.FormatChange(g.Change), g.Interval(), g.FormatChange(&g.Tolerated), g.FormatChange(g.Detectable)))
		j.add(g.Name(), 0, outcome, join("; ", detail, g.Note))
	}
	j.add("verdict", 0, cmp.Or(caseOf(whole), when(verdict != bench.WithinTolerance, caseSkipped)), text)
}

func (j *junitReport) comparison(c *bench.Comparison) {
	j.suite(c.Candidate.Result.Profile.Metadata.Name + ".comparison")
	j.gates(c, c.Gates, c.Verdict, comparisonVerdict(c).Text)
}

func (j *junitReport) trend(t *bench.Trend) {
	j.suite(t.Newest.Profile.Metadata.Name + ".trend")
	j.gates(t, trendGates(t), t.Verdict, trendVerdict(t).Text)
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
		j.add("every point ran", 0, caseErred, styled.Sentence(bench.Why(s)))
	}
}

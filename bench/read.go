package bench

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	resultKind     = "Result"
	comparisonKind = "Comparison"
	searchKind     = "Search"
	sweepKind      = "Sweep"
	trendKind      = "Trend"
)

var errNotAResult = errors.New("this is not a cpload result; `run --out FILE` saves one")

// Read opens a document that was saved as JSON or YAML. source names it in errors.
func Read(source string, data []byte) (Document, error) {
	doc, err := read(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return doc, nil
}

func read(data []byte) (Document, error) {
	data, err := toJSON(data)
	if err != nil {
		return nil, err
	}
	version, kind := gjson.GetBytes(data, "apiVersion").Str, gjson.GetBytes(data, "kind").Str
	switch {
	case !strings.HasPrefix(version, "cpload/"):
		return nil, errNotAResult
	case version != profiles.APIVersion:
		return nil, fmt.Errorf("its format is %.40q, and this build reads %s; upgrade the plugin to a newer version", version, profiles.APIVersion)
	}
	doc, known := map[string]Document{
		resultKind: new(Result), comparisonKind: new(Comparison), searchKind: new(Search), sweepKind: new(Sweep), trendKind: new(Trend),
		UsageKind: new(Usage),
	}[kind]
	if !known {
		return nil, fmt.Errorf("its kind is %.40q, so %w", kind, errNotAResult)
	}
	if err := checkGrowth(gjson.ParseBytes(data), doc); err != nil {
		return nil, err
	}
	if err = json.Unmarshal(data, doc); err == nil {
		err = check(doc)
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged, or from a newer version of the plugin: %w", err)
	}
	return doc, nil
}

// check refuses what no version of cpload writes, so that nothing false is shown from it.
func check(doc Document) error {
	var results []*Result
	switch d := doc.(type) {
	case *Result:
		if len(d.Runs) == 0 {
			return errors.New("it has no runs")
		}
		results = append(results, d)
	case *Comparison:
		if err := checkVerdict(d.Verdict); err != nil {
			return err
		}
		results = append(results, d.Base.Result, d.Candidate.Result)
	case *Trend:
		if err := cmp.Or(checkVerdict(d.Verdict), d.checkPoints()); err != nil {
			return err
		}
		results = append(results, d.Newest)
	case *Usage:
		if d.Warnings == nil { // it comes last
			return errors.New("its warnings are missing, as in a truncated file")
		}
	case *Search:
		if d.Best < -1 || d.Best >= len(d.Steps) {
			return errors.New("its best step is not among its steps")
		}
		for _, step := range d.Steps {
			results = append(results, step.Result)
		}
	case *Sweep:
		for _, point := range d.Points {
			if len(point.Values) != len(d.Flags) {
				return errors.New("a point does not have one value for each flag")
			}
			results = append(results, point.Result)
		}
	}
	for _, r := range results {
		if err := checkResult(r); err != nil {
			return err
		}
	}
	return nil
}

func checkVerdict(v Verdict) error {
	if !slices.Contains([]Verdict{NoVerdict, WithinTolerance, Inconclusive, Regressed}, v) {
		return fmt.Errorf("the verdict %.40q is unknown", v)
	}
	return nil
}

func (t *Trend) checkPoints() error {
	lacks := func(point int) bool { return point < 0 || point >= len(t.Points) }
	if len(t.Points) == 0 || slices.ContainsFunc(t.Gates, func(g TrendGate) bool {
		return slices.ContainsFunc(g.Values, func(v TrendValue) bool { return lacks(v.Point) }) ||
			g.WorseSince != nil && lacks(*g.WorseSince) ||
			slices.ContainsFunc(g.Shifts, func(s TrendShift) bool { return lacks(s.Point) })
	}) {
		return errors.New("it has figures of a point that it lacks")
	}
	return nil
}

func checkResult(r *Result) error {
	// thresholds comes last in a file, so this also catches YAML that was cut at the end of a line.
	if r == nil || r.Runs == nil || r.Thresholds == nil {
		return errors.New("its runs or thresholds are missing, as in a truncated file")
	}
	if len(r.Runs) > 0 && !r.isShard() && len(r.Thresholds) != len(checkRun(&r.Profile, result.Run{})) {
		return errors.New("it does not have a verdict for each of its profile's thresholds, as in a truncated file")
	}
	for i, run := range r.Runs {
		if err := run.Check(); err != nil {
			return fmt.Errorf("run %d: %w", i+1, err)
		}
	}
	return nil
}

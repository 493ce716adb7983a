package cli

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report"
	"github.com/cpload/kubectl-cpload/load/result"
)

// night saves a result like the stored sample, in which every request took the given time.
func night(t *testing.T, dir string, day int, took time.Duration, change func(*bench.Result)) string {
	t.Helper()
	data, err := os.ReadFile("../../../bench/testdata/v1/result.json")
	if err != nil {
		t.Fatal(err)
	}
	doc, err := bench.Read("sample", data)
	if err != nil {
		t.Fatal(err)
	}
	r := doc.(*bench.Result)
	run := r.Runs[0]
	stats := result.Stats{Offered: 200, Attempts: 200, Succeeded: 200}
	stats.Latency.Total = result.NewHistogram(slices.Repeat([]time.Duration{took + took*time.Duration(day%3)/100}, 200)...)
	run.ID, run.StartedAt, run.Series = strconv.Itoa(day), run.StartedAt.AddDate(0, 0, day), run.Series[:1]
	run.Totals, run.Series[0].Stats = stats, stats
	r.Runs, r.Profile.Spec.Thresholds, r.Labels = nil, nil, map[string]string{"build": "b" + run.ID}
	if r.Add(run); change != nil {
		change(r)
	}
	var out bytes.Buffer
	// The names sort against the days, so that only the starts can give the order.
	path := filepath.Join(dir, strconv.Itoa(99-day)+".json")
	if err := errors.Join(report.Write(&out, r, report.JSON), os.WriteFile(path, out.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTrendJudgesTheNewestNight(t *testing.T) {
	dir, saved := t.TempDir(), filepath.Join(t.TempDir(), "trend.json")
	for day := range 5 {
		night(t, dir, day, 10*time.Millisecond, nil)
	}
	cpload("", "trend", dir).expect(t, exitOK, "STEADY", "build=b4")
	for day := 5; day < 9; day++ {
		night(t, dir, day, 15*time.Millisecond, nil)
	}
	cpload("", "trend", dir).expect(t, exitThreshold, "REGRESSED", "From build=b5 on", "--since")
	cpload("", "trend", dir, "--since", "build=b5").expect(t, exitOK, "STEADY")
	night(t, dir, 9, 30*time.Millisecond, nil)
	printed := cpload("", "trend", dir, "--out", saved).expect(t, exitThreshold, "REGRESSED", "build=b9", "regressed in p50").out
	cpload("", "report", saved).expect(t, exitOK, printed)
	cpload("", "trend", dir, "--gate", "goodput").expect(t, exitOK)
	cpload("", "trend", dir, "--gate", "p999").expect(t, exitOK, "NO VERDICT  The history is only shown: no figure has enough samples")
	cpload("", "trend", dir, "-o", "hlog").expect(t, exitUsage, "a trend cannot be written as hlog")
	night(t, dir, 10, 15*time.Millisecond, func(r *bench.Result) { r.Profile.Spec.Clients[0].Rate *= 2 })
	cpload("", "trend", dir).expect(t, exitUsage, "cannot be in one trend", "spec.clients.0.rate")
	cpload("", "trend", t.TempDir()).expect(t, exitUsage, "no result")
}

func TestCompareJudgesASavedComparisonAgain(t *testing.T) {
	base, candidate, saved := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "comparison.json")
	var single string
	for day := range 5 {
		night(t, base, day, 10*time.Millisecond, nil)
		single = night(t, candidate, 5+day, 13*time.Millisecond, nil)
	}
	printed := cpload("", "compare", base, candidate, "--out", saved).expect(t, exitThreshold, "REGRESSED").out
	cpload("", "compare", saved).expect(t, exitThreshold, printed)
	cpload("", "compare", saved, "--tolerance", "50%", "--strict").expect(t, exitOK, "WITHIN TOLERANCE")
	cpload("", "compare", saved, "--tolerance", "50%", "--strict", "--gate", "rejected,goodput,p50").expect(t, exitOK)
	cpload("", "compare", saved, "--tolerance", "50%", "--strict", "--gate", "p50,p99").expect(t, exitThreshold, "too few samples")
	cpload("", "compare", single).expect(t, exitUsage, "a BASE and a CANDIDATE")
}

func TestAComparisonSaysWhereEachSideRan(t *testing.T) {
	at := func(dir string, day int, server string) string {
		return night(t, dir, day, time.Millisecond, func(r *bench.Result) { r.Target = bench.Target{Kind: bench.Cluster, Server: server} })
	}
	dir := t.TempDir()
	a, b, c := at(dir, 0, "east"), at(dir, 1, "west"), at(dir, 2, "north")
	cpload("", "compare", a, b).expect(t, exitOK, "Target     east (base); west (candidate)\n")
	cpload("", "compare", a+","+c, b).expect(t, exitOK, "Target     east, north (base); west (candidate)\n")
}

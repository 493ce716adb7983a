//go:build e2e

package e2e

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

const formatsSpec = `
  objects: [{name: set, resource: configmaps, count: 20}]
  duration: 1200ms
  clients:
    - {name: readers, rate: 100, STEADY, requests: [{verb: get, objects: set}]}
    - {name: writers, rate: 20, STEADY, requests: [{verb: patch, objects: set}]}`

func TestOtherToolsReadOurFormats(t *testing.T) {
	dir := t.TempDir()
	saved := filepath.Join(dir, "result.json")
	printed := plugin.Start(t, plugin.Command{
		Args: []string{"run", "-", "--target", "core", "--repeat", "2", "--out", saved, "-o", "hlog"}, Stdin: profile(formatsSpec),
	}).Exits(0).Stdout()
	runs := plugin.ReadResult(t, saved).Runs
	data, err := os.ReadFile(saved)
	must(t, err)
	report := func(t *testing.T, format string) (path string) {
		path = filepath.Join(dir, format)
		text := plugin.Start(t, plugin.Command{Args: []string{"report", saved, "-o", format}}).Exits(0).Stdout()
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if format == "hlog" && text != printed {
			t.Errorf("report printed\n%s\nbut the run printed\n%s", text, printed)
		}
		return path
	}

	t.Run("HdrHistogram", func(t *testing.T) {
		jar := cmp.Or(os.Getenv("CPLOAD_HDRHISTOGRAM_JAR"), "/usr/share/java/hdrhistogram.jar")
		if _, err := os.Stat(jar); err != nil {
			t.Fatalf("%v; install libhdrhistogram-java and a JDK, or set CPLOAD_HDRHISTOGRAM_JAR", err)
		}
		var fields []gjson.Result
		var encoded strings.Builder
		var collect func(_, v gjson.Result) bool
		collect = func(_, v gjson.Result) bool {
			if hdr := v.Get("hdr"); hdr.Exists() {
				fields = append(fields, v)
				encoded.WriteString(hdr.Str + "\n")
			} else if v.Type == gjson.JSON {
				v.ForEach(collect)
			}
			return true
		}
		gjson.ParseBytes(data).ForEach(collect)

		java := exec.Command("java", "-cp", jar, "testdata/ReadHistograms.java", report(t, "hlog"))
		java.Stdin = strings.NewReader(encoded.String())
		type histogram struct{ count, maxMicros, startMs, endMs int64 }
		read, counts := map[string][]histogram{}, map[string]int{}
		for line := range strings.Lines(outputOfReader(t, java)) {
			var name string
			var h histogram
			_, err := fmt.Sscan(line, &name, &h.count, &h.maxMicros, &h.startMs, &h.endMs)
			must(t, err)
			read[name], counts[name] = append(read[name], h), counts[name]+int(h.count)
		}

		if len(fields) == 0 || len(read["field"]) != len(fields) {
			t.Fatalf("Java read %d of %d hdr fields", len(read["field"]), len(fields))
		}
		for i, field := range fields {
			equal(t, "a field's count", read["field"][i].count, field.Get("count").Int())
			equal(t, "a field's max", read["field"][i].maxMicros, int64(math.Round(field.Get("maxMs").Num*1000)))
		}

		// Two runs of 1.2 s, at 120 requests a second.
		want := map[string]int{"untagged": 288, "field": counts["field"]}
		for _, r := range runs {
			flawless(t, r)
			for _, s := range r.Series {
				for _, part := range []string{"total", "schedule", "throttle", "backoff", "pool", "server"} {
					want[strings.Join([]string{s.Stage, s.Clients, s.Verb, s.Class, s.Objects, part}, "/")] += s.Succeeded
				}
			}
		}
		equalCounts(t, "requests by tag", counts, want)

		var lines int
		for _, r := range gjson.GetBytes(data, "runs").Array() {
			for _, interval := range r.Get("timeline").Array() {
				h, start := read["untagged"][lines], float64(r.Get("startedAt").Time().UnixMilli())+1000*interval.Get("startSeconds").Num
				between(t, "an interval's start, in ms from the true one", float64(h.startMs)-start, -2, 2)
				between(t, "an interval's length, in ms from the true one", float64(h.endMs-h.startMs)-1000*interval.Get("seconds").Num, -2, 2)
				lines++
			}
		}
		equal(t, "untagged lines", len(read["untagged"]), lines)
	})

	t.Run("benchstat", func(t *testing.T) {
		path := report(t, "benchfmt")
		reader := csv.NewReader(strings.NewReader(outputOfReader(t, exec.Command("go", "tool", "benchstat", "-format", "csv", "old="+path, "new="+path))))
		reader.FieldsPerRecord = -1
		rows, err := reader.ReadAll()
		must(t, err)
		for unit, want := range map[string]float64{
			"p50-sec":  (runs[0].Totals.Latency.Total.P50Ms + runs[1].Totals.Latency.Total.P50Ms) / 2000,
			"p99-sec":  (runs[0].Totals.Latency.Total.P99Ms + runs[1].Totals.Latency.Total.P99Ms) / 2000,
			"failed-%": 0,
		} {
			heading := slices.IndexFunc(rows, func(row []string) bool { return len(row) > 1 && row[1] == unit })
			if heading < 0 {
				t.Fatalf("benchstat shows no %s: %q", unit, rows)
			}
			row := rows[heading+1]
			median, err := strconv.ParseFloat(row[1], 64)
			must(t, err)
			equal(t, "name", row[0], "Cpload/profile=e2e")
			between(t, "the median of "+unit, median, want-1e-9, want+1e-9)
			if !strings.HasSuffix(row[len(row)-1], "n=2") {
				t.Errorf("benchstat did not find two samples a side: %q", row)
			}
		}
	})
}

func outputOfReader(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, stderr.String())
	}
	return string(out)
}

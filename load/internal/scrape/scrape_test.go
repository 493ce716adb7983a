package scrape

import (
	"encoding/json"
	"io"
	"math"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
)

func mustScrape(t *testing.T, page string) scrape {
	t.Helper()
	s, err := readScrape(strings.NewReader(page), true)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestBothVersionsGiveTheSameSetOfFigures(t *testing.T) {
	var shapes []string
	// The means were added up from the files with awk.
	for version, etcdMs := range map[string]float64{"1.32": 3.79396, "1.34": 2.90931} {
		page, err := os.ReadFile("testdata/metrics-" + version + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		s := mustScrape(t, string(page))
		for name := range cumulative {
			if len(s[name]) == 0 {
				t.Errorf("%s lacks %s", version, name)
			}
		}
		stage := serverStage("all", 1, scrape{metricStart: s[metricStart]}, s)
		if stage.Etcd.Count != 727 || math.Abs(stage.Etcd.MeanMs-etcdMs) > 1e-4 || *stage.TerminatedWatchers != 1 ||
			!reflect.DeepEqual(stage.Level("queue").Rejected, map[string]int64{"queue-full": 1, "time-out": 3}) ||
			stage.Level("reject").Rejected["concurrency-limit"] != 131 || *stage.Level("global-default").SeatLimit != 56 {
			t.Errorf("%s: %+v", version, stage)
		}
		stage.PriorityLevels, stage.EtcdOperations, stage.Webhooks = []result.ServerLevel{stage.Level("queue")}, stage.EtcdOperations[:1], stage.Webhooks[:1]
		data, _ := json.Marshal(stage)
		shapes = append(shapes, strings.Join(regexp.MustCompile(`"[\w-]+":`).FindAllString(string(data), -1), ""))
	}
	if shapes[0] != shapes[1] {
		t.Errorf("the figures differ:\n%s\n%s", shapes[0], shapes[1])
	}
}

type endlessPage struct{}

func (endlessPage) Read(p []byte) (int, error) {
	return copy(p, "# "+strings.Repeat("x", 4000)+"\n"), nil
}

func TestPagesThatAreRefused(t *testing.T) {
	for name, page := range map[string]io.Reader{
		"a login page": strings.NewReader("<html>"), "damaged": strings.NewReader(metricCPU + " x\n"),
		"endless": io.MultiReader(strings.NewReader(metricCPU+" 1\n"), endlessPage{}),
	} {
		if s, err := readScrape(page, true); err == nil {
			t.Errorf("%s gave %v", name, s)
		}
	}
}

func FuzzMetrics(f *testing.F) {
	f.Add("# TYPE x counter\n" + metricCPU + " 1.5\n" + metricRejected + `{priority_level="a\n",reason="b"} 3e2 17` + "\n" + metricWait + "_sum{a=\"b\"} NaN\n")
	f.Add(metricStart + " 1.7e9\n" + metricMemory + "{} +Inf\n" + metricSeats + `{"a.b"="c",} -1` + "\n")
	f.Fuzz(func(t *testing.T, page string) {
		s, err := readScrape(strings.NewReader(page), true)
		if err != nil {
			return
		}
		for name, samples := range s {
			for _, one := range samples {
				if !(one.value >= 0 && one.value < math.MaxInt64) {
					t.Errorf("%s is %v", name, one.value)
				}
				for _, label := range one.labels {
					if len(label) > maxLabel || !utf8.ValidString(label) {
						t.Errorf("%s has the label %q", name, label)
					}
				}
			}
		}
		again, _ := readScrape(iotest.HalfReader(strings.NewReader(page)), true)
		if !reflect.DeepEqual(s, again) || !again.follows(s) {
			t.Errorf("the same page gave %v, then %v", s, again)
		}
	})
}

func TestAProfileIsNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	check.Must(t, writeNew(dir, "a", nil))
	if writeNew(dir, "a", nil) == nil {
		t.Error("a profile was replaced")
	}
	check.Equal(t, "name", (&profiler{prefix: "r"}).fileName(0, "../a b", "cpu"), "r-1-_a_b-cpu.pprof")
}

func TestTheObjectiveCountsWhatIsOverItsLimit(t *testing.T) {
	page := func(scale int) (text string) {
		for _, line := range []string{`"GET",le="0.05"} 90`, `"GET",le="1"} 97`, `"GET",le="2"} 100`, `"GET",le="+Inf"} 100`, `"WATCH",le="1"} 0`, `"WATCH",le="+Inf"} 5`} {
			text += metricObjective + "{verb=" + line + strings.Repeat("0", scale) + "\n"
		}
		return text
	}
	got := serverStage("a", 1, mustScrape(t, page(0)), mustScrape(t, page(1))).Objective
	if want := (result.ServerObjective{Kind: "get", LimitMs: 1000, Count: 900, Over: 27, P99AtMostMs: 2000}); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v", got)
	}
}

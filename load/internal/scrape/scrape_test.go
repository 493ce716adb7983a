package scrape

import (
	"encoding/json"
	"fmt"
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
			text += metricObjective + `{resource="pods",verb=` + line + strings.Repeat("0", scale) + "\n"
		}
		return text
	}
	got := serverStage("a", 1, mustScrape(t, page(0)), mustScrape(t, page(1))).Objective
	if want := (result.ObjectiveCall{Name: "GET pods", Count: 900, Over: 27, P99AtMostMs: 2000}); len(got) != 1 || got[0].Kind != "get" || got[0].Over != 27 || got[0].Worst() != want {
		t.Errorf("got %+v", got)
	}
}

func TestTheObjectiveIsForEachBuiltInResourceAndVerb(t *testing.T) {
	series := func(labels string, within, all int) string {
		return fmt.Sprintf("%[1]s{%[2]s,le=\"1\"} %[3]d\n%[1]s{%[2]s,le=\"+Inf\"} %[4]d\n", metricObjective, labels, within, all)
	}
	quick := series(`verb="PATCH",group="coordination.k8s.io",resource="leases",scope="resource"`, 660, 660)
	for slow, missedBy := range map[string]string{
		`verb="POST",resource="secrets",scope="resource"`:                     "POST secrets",
		`verb="DELETE",resource="secrets",scope="resource"`:                   "DELETE secrets",
		`verb="PUT",resource="pods",subresource="status",scope="resource"`:    "PUT pods/status",
		`verb="DELETE",resource="secrets",scope="namespace"`:                  "",
		`verb="POST",group="example.com",resource="widgets",scope="resource"`: "",
		`verb="POST",resource="pods",subresource="exec",scope="resource"`:     "",
	} {
		worst := mustScrape(t, quick+series(slow, 0, 6)).objective()[0].Worst()
		if worst.Missed() != (missedBy != "") || worst.Missed() && worst.Name != missedBy {
			t.Errorf("%s: the worst is %+v", slow, worst)
		}
	}
}

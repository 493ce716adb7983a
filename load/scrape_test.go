package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/profiles"
)

func mustScrape(t *testing.T, page string) scrape {
	t.Helper()
	s, err := readScrape(strings.NewReader(page), nil)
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
		stage.PriorityLevels, stage.EtcdOperations, stage.Webhooks = []ServerLevel{stage.Level("queue")}, stage.EtcdOperations[:1], stage.Webhooks[:1]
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
		if s, err := readScrape(page, nil); err == nil {
			t.Errorf("%s gave %v", name, s)
		}
	}
}

// monitored answers /metrics and /debug/pprof for a fakeServer.
type monitored struct {
	fakeServer
	metrics func(r *http.Request, n int) (*http.Response, error)
	scrapes int
}

func (m *monitored) RoundTrip(r *http.Request) (*http.Response, error) {
	switch {
	case r.URL.Path == "/metrics":
		m.scrapes++
		return m.metrics(r, m.scrapes-1)
	case strings.HasPrefix(r.URL.Path, "/debug/pprof/"):
		return answer(200, string(gzipMagic)+r.URL.RequestURI()), nil
	}
	return m.fakeServer.RoundTrip(r)
}

// observe runs a warm-up and the stages a and b, of 2 s each.
func (m *monitored) observe(t *testing.T, options Options) (run *Run) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m.objects, m.changed = map[string]manifest{}, make(chan struct{})
		profile, err := profiles.Parse("test", []byte(`{apiVersion: cpload/v1, kind: LoadProfile, metadata: {name: test}, spec: {
  objects: [{name: o, resource: cm}], stages: [{name: w, duration: 2s, measure: false}, {name: a, duration: 2s}, {name: b, duration: 2s}],
  clients: [{name: c, rate: 4, requests: [{verb: get, objects: o}]}]}}`))
		if err != nil {
			t.Fatal(err)
		}
		plan, err := Prepare(t.Context(), &rest.Config{Host: "http://fake.invalid", Transport: m}, profile, options)
		if err != nil {
			t.Fatal(err)
		}
		session, err := plan.NewSession()
		if err != nil {
			t.Fatal(err)
		}
		run, err = session.Run(t.Context(), Observer{})
		session.Abandon()
		if err != nil || run.Status != Complete {
			t.Fatal(run, err)
		}
	})
	return run
}

func TestScrapesAroundStages(t *testing.T) {
	page := func(start, cpu int) string { return fmt.Sprintf("%s %d\n%s %d\n", metricStart, start, metricCPU, cpu) }
	const a, b = `{"stage":"a","seconds":2,"cpuSeconds":3}`, `{"stage":"b","seconds":2,"cpuSeconds":0}`
	const changedA = `{"stage":"a","seconds":2,"restarted":true}`
	for name, c := range map[string]struct {
		pages         []string
		want, warning string
	}{
		"steady":              {[]string{page(1, 5), page(1, 8), page(1, 8)}, a + "," + b, ""},
		"restart":             {[]string{page(1, 5), page(9, 1), page(9, 1)}, changedA + "," + b, "server-changed"},
		"a busier replica":    {[]string{page(1, 5), page(2, 80), page(2, 80)}, changedA + "," + b, "server-changed"},
		"a twin of a replica": {[]string{page(1, 5), page(1, 4), page(1, 4)}, changedA + "," + b, "server-changed"},
		"a counter is gone":   {[]string{page(1, 5) + metricTerminated + " 1\n", page(1, 8), page(1, 8)}, changedA + "," + b, "server-changed"},
		"forbidden":           {[]string{"403"}, "", "no-server-metrics"},
		"the last one hangs":  {[]string{page(1, 5), page(1, 8), "hang"}, a, "no-server-metrics"},
		"turned off":          {nil, "", ""},
	} {
		m := &monitored{metrics: func(r *http.Request, n int) (*http.Response, error) {
			switch c.pages[n] {
			case "403":
				return answer(403, `{"kind":"Status","reason":"Forbidden","code":403,"message":"forbidden: User cannot get path"}`), nil
			case "hang":
				time.Sleep(scrapePatience + time.Second)
				return nil, r.Context().Err()
			}
			return answer(200, c.pages[n]), nil
		}}
		run := m.observe(t, Options{NoScrape: c.pages == nil})
		var codes []string
		for _, w := range run.Warnings {
			codes = append(codes, w.Code)
		}
		if got, _ := json.Marshal(run.Server); string(got) != "["+c.want+"]" || strings.Join(codes, ",") != c.warning || m.scrapes != len(c.pages) {
			t.Errorf("%s: %s after %d scrapes, with %v", name, got, m.scrapes, run.Warnings)
		}
	}
}

func TestProfilesArePrivateAndNeverReplaced(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	new(monitored).observe(t, Options{NoScrape: true, ProfileDir: dir})
	run := new(monitored).observe(t, Options{NoScrape: true, ProfileDir: dir})
	if files, _ := os.ReadDir(dir); len(files) != 8 {
		t.Errorf("two runs of two stages left %v", files)
	}
	name := run.ID + "-3-b-cpu.pprof"
	if writeNew(dir, name, nil) == nil {
		t.Error("a profile was replaced")
	}
	data, _ := os.ReadFile(filepath.Join(dir, name))
	if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != 0o600 || !bytes.HasSuffix(data, []byte("profile?seconds=2")) {
		t.Errorf("%v, %v: %q", info, err, data)
	}
	if got := (&profiler{runID: "r"}).fileName(0, "../a b", "cpu"); got != "r-1-_a_b-cpu.pprof" {
		t.Error(got)
	}
}

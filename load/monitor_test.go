package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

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
		return answer(200, "\x1f\x8b"+r.URL.RequestURI()), nil
	}
	return m.fakeServer.RoundTrip(r)
}

// observe runs a warm-up and the stages a and b, of 2 s each.
func (m *monitored) observe(t *testing.T, options Options) (run *result.Run) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m.reset()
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
		if err != nil || run.Status != result.Complete {
			t.Fatal(run, err)
		}
	})
	return run
}

const metricStart, metricCPU, metricTerminated = "process_start_time_seconds", "process_cpu_seconds_total", "apiserver_terminated_watchers_total"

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
				time.Sleep(11 * time.Second)
				return nil, r.Context().Err()
			}
			return answer(200, c.pages[n]), nil
		}}
		run := m.observe(t, Options{NoScrape: c.pages == nil})
		for i := range run.Server {
			run.Server[i].Samples, run.Server[i].ProcessStart = nil, 0
		}
		var codes []string
		for _, w := range run.Warnings {
			codes = append(codes, w.Code)
		}
		if got, _ := json.Marshal(run.Server); string(got) != "["+c.want+"]" || strings.Join(codes, ",") != c.warning || m.scrapes != len(c.pages) {
			t.Errorf("%s: %s after %d scrapes, with %v", name, got, m.scrapes, run.Warnings)
		}
	}
}

func TestProfilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	new(monitored).observe(t, Options{NoScrape: true, ProfileDir: dir})
	run := new(monitored).observe(t, Options{NoScrape: true, ProfileDir: dir})
	if files, _ := os.ReadDir(dir); len(files) != 8 {
		t.Errorf("two runs of two stages left %v", files)
	}
	name := run.ID + "-3-b-cpu.pprof"
	data, _ := os.ReadFile(filepath.Join(dir, name))
	if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != 0o600 || !bytes.HasSuffix(data, []byte("profile?seconds=2")) {
		t.Errorf("%v, %v: %q", info, err, data)
	}

}

func TestTheServerIsSampledThroughAStage(t *testing.T) {
	m := &monitored{metrics: func(_ *http.Request, n int) (*http.Response, error) {
		memory := []int{100, 300, 2400, 900, 1950, 1, 1, 1, 1}[n]
		return answer(200, fmt.Sprintf("process_resident_memory_bytes %d\n%s %d\napiserver_request_total{verb=\"GET\"} %d\n", memory, metricCPU, n, 100*n)), nil
	}}
	run := m.observe(t, Options{ScrapeInterval: 500 * time.Millisecond})
	a := run.Server[0]
	check.Equal(t, "samples", len(a.Samples), 5)
	check.Equal(t, "memory", [3]int64{*a.StartMemoryBytes, *a.PeakMemoryBytes, *a.MemoryBytes}, [3]int64{100, 2400, 1950})
	check.Equal(t, "CPUs between two samples", *a.Samples[2].CPUs, 2)
	check.Equal(t, "CPU for each of the run's requests", *a.CPUSecondsPerRequest, 4/float64(run.Series[0].Succeeded))
}

func TestThePeakMayComeInTheDrain(t *testing.T) {
	var slowSince atomic.Int64
	m := &monitored{metrics: func(*http.Request, int) (*http.Response, error) {
		memory := 100
		if waited := time.Since(time.Unix(0, slowSince.Load())); waited > 4*time.Second && waited < 6*time.Second {
			memory = 2400
		}
		return answer(200, fmt.Sprintf("process_resident_memory_bytes %d\n", memory)), nil
	}}
	m.intercept = func(r *http.Request, n int) (*http.Response, error) {
		if n > 0 {
			return nil, nil
		}
		slowSince.Store(time.Now().UnixNano())
		return takes(8*time.Second)(r, n) // it outlasts both stages by four seconds
	}
	b := m.observe(t, Options{ScrapeInterval: time.Second}).Server[1]
	check.Equal(t, "the peak, and the end", [2]int64{*b.PeakMemoryBytes, *b.MemoryBytes}, [2]int64{2400, 100})
}

func TestAServerFrozenThroughAStageHasNoFiguresForIt(t *testing.T) {
	m := &monitored{metrics: func(_ *http.Request, n int) (*http.Response, error) {
		if n == 0 {
			time.Sleep(2 * time.Second)
		}
		return answer(200, fmt.Sprintf("%s %d\n", metricCPU, n)), nil
	}}
	run := m.observe(t, Options{})
	if len(run.Server) != 1 || run.Server[0].Stage != "b" || !run.HasWarning("late-server-metrics") {
		t.Errorf("%+v, with %v", run.Server, run.Warnings)
	}
}

func TestAStagesSeatsAreNotReadOnceTheNextHasBegun(t *testing.T) {
	m := &monitored{metrics: func(_ *http.Request, n int) (*http.Response, error) {
		const level, wait = `{priority_level="l",execute="true"} `, "apiserver_flowcontrol_request_wait_duration_seconds"
		seats := map[bool]int{false: 2, true: 281}[n >= 4] // the fifth scrape ends the first stage
		return answer(200, fmt.Sprint("apiserver_flowcontrol_current_executing_seats", level, seats, "\n", wait, "_count", level, n, "\n", wait, "_sum", level, 0, "\n")), nil
	}}
	var peaks []int64
	for _, stage := range m.observe(t, Options{ScrapeInterval: 500 * time.Millisecond}).Server {
		var peak int64
		for _, sample := range stage.Samples {
			for _, level := range sample.Levels {
				peak = max(peak, level.SeatsInUse)
			}
		}
		peaks = append(peaks, peak)
	}
	check.Equal(t, "peak seats", fmt.Sprint(peaks), "[2 281]")
}

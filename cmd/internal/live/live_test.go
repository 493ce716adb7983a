package live

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/cpload/kubectl-cpload/load/result"
)

var underWay = result.Progress{
	Phase: result.Loading, Stage: "peak", Measured: true, Elapsed: 5 * time.Second, Duration: 20 * time.Second,
	Rate: 1980, P99: 42 * time.Millisecond, Outstanding: 7, Rejections: result.Rejections{result.CauseAPF: 12},
}

func TestLiveRewritesOneLineOfATerminal(t *testing.T) {
	var out strings.Builder
	live := New(&out, true, 100, false)
	live.Clear()
	live.Update(result.Progress{Phase: result.SettingUp, Done: 1000, Total: 2000, WaitingFor: "watches to open"})
	live.Update(underWay)
	live.Clear()
	live.Clear()
	want := eraseLine + "set-up  ██████░░░░░░  1,000/2,000  waiting for watches to open" +
		eraseLine + "peak  ███░░░░░░░░░  5s/20s  1,980/s  p99 42.0ms  12 rejected (apf)  7 open" + eraseLine
	if out.String() != want {
		t.Errorf("got  %q\nwant %q", &out, want)
	}
}

func TestLiveWritesAPlainLineEveryFiveSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		live := New(&out, false, 0, true)
		idle := result.Progress{Phase: result.Loading, Stage: "warmup", Duration: time.Minute}
		for range 24 {
			time.Sleep(500 * time.Millisecond)
			idle.Elapsed += 500 * time.Millisecond
			live.Update(idle)
			live.Clear()
		}
		want := "warmup (unmeasured)  5s/1m0s  0/s  p99 -  0 rejected  0 open\n" +
			"warmup (unmeasured)  10s/1m0s  0/s  p99 -  0 rejected  0 open\n"
		if out.String() != want {
			t.Errorf("got  %q\nwant %q", &out, want)
		}
	})
}

func TestLiveNeverWraps(t *testing.T) {
	for _, stage := range []string{"\x1b[2J\r\n\u202e", strings.Repeat("界", 60), strings.Repeat("👩‍🚀", 9), strings.Repeat("x", 150)} {
		for width := 1; width <= 120; width++ {
			var out strings.Builder
			p := underWay
			p.Stage = stage
			New(&out, true, width, false).Update(p)
			line := strings.TrimPrefix(out.String(), eraseLine)
			if lipgloss.Width(line) >= width || strings.ContainsAny(line, "\x1b\r\n\u202e") {
				t.Fatalf("in %d columns: %q", width, line)
			}
		}
	}
}

func TestATerminalShowsEachGroupAndTheServer(t *testing.T) {
	var out strings.Builder
	line := New(&out, true, 100, false)
	line.Update(result.Progress{
		Phase: result.Loading, Groups: []result.GroupProgress{{Clients: "a\x1b[2J", Rate: 5, P99: time.Second}, {Clients: "flood", Failed: 7}},
		Server: &result.ServerSample{MemoryBytes: new(int64(1 << 30)), CPUs: new(1.5)},
	})
	rows := strings.Split(out.String(), "\n")
	if len(rows) != 4 || strings.Contains(rows[1], "\x1b") || !strings.Contains(rows[1], "5.00/s  p99 1.00s") ||
		!strings.Contains(rows[2], "7 failed") || rows[3] != "  server 1.00 GiB, 1.50 CPUs" {
		t.Errorf("got %q", rows)
	}
	out.Reset()
	if line.Clear(); strings.Count(out.String(), "\x1b[A") != 3 {
		t.Errorf("it erases with %q", out.String())
	}
}

package report

import (
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/load/result"
)

func TestFindingsAndServerFiguresArePooledAndStayText(t *testing.T) {
	run := func(calls int64, ms float64) result.Run {
		return result.Run{
			Findings: []result.Finding{{Code: "slow-webhook", Evidence: "<b>\x1b[2J", Advice: "Mend."}},
			Server:   []result.ServerStage{{Stage: "main", Seconds: 2, Etcd: &result.ServerTiming{Count: calls, MeanMs: ms}}},
		}
	}
	r := &bench.Result{Runs: []result.Run{{}, run(1, 100), run(3, 500)}}
	for _, format := range []Format{Table, Markdown, HTML} {
		text := written(t, format, r)
		if strings.Count(text, "In 2 of 3 runs. Run 2") != 1 || !strings.Contains(text, "400ms") || strings.Contains(text, "\x1b") {
			t.Error(text)
		}
	}
	if strings.Contains(written(t, Markdown, r)+written(t, HTML, r), "Run 2: <b>") {
		t.Error("a server's text became markup")
	}
	if table := written(t, Table, r); strings.Contains(table, "429") || strings.Contains(table, "CPUs") {
		t.Errorf("figures that were not given are shown:\n%s", table)
	}
}

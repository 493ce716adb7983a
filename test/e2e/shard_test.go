//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/cpload/kubectl-cpload/test/internal/plugin"
)

func TestShardsByHandAddUpAndMergeRefusesAnyOtherSet(t *testing.T) {
	spec := `
  namespaces: 2
  objects: [{name: o, resource: leases, count: 30}]
  duration: 2s
  drain: 2s
  clients:
    - {name: g, count: 4, rate: 70, STEADY, requests: ` + everyVerb("o") + `}
    - {name: watchers, count: 3, watches: [{objects: o, scope: cluster}]}
  thresholds: [{failed: 0, missedEvents: 0}]`
	c, dir := newest(t), t.TempDir()
	audit, at := c.Audit(t), time.Now().Add(6*time.Second).Unix()
	shard := func(file, part string, at int64) (string, *plugin.Process) {
		path := filepath.Join(dir, file)
		return path, start(t, c.Endpoint, spec, "--shard", part, "--start-at", fmt.Sprint(at), "--out", path)
	}
	var files []string
	var running []*plugin.Process
	for i := range 3 {
		file, p := shard(fmt.Sprint(i), fmt.Sprint(i, "/3"), at)
		files, running = append(files, file), append(running, p)
	}
	_, stray := shard("stray", "1/3", at+1)
	stray.Exits(1).Says("shard 0 had not made them")
	for _, p := range running {
		p.Exits(0)
	}

	result := command(t, "", "merge", files[2], files[0], files[1], "-o", "json").Exits(0).Result()
	r := result.Runs[0]
	flawless(t, r)
	equal(t, "offered", r.Totals.Offered, 140)
	equal(t, "attempts against the audit log", r.Totals.Attempts, len(sentBy("g", audit())))
	equal(t, "watches", watchesOf(t, r, "watchers").Opened, 3)
	equal(t, "thresholds judged", len(result.Thresholds), 2)
	leavesNothing(t, c, r.ID)

	foreign, p := shard("foreign", "0/3", time.Now().Add(3*time.Second).Unix())
	p.Exits(0)
	command(t, "", "merge", files[0], files[2]).Exits(2).Says("shard 1/3 is missing")
	command(t, "", "merge", files[0], files[1], files[1], files[2]).Exits(2).Says("both shard 1/3")
	command(t, "", "merge", foreign, files[1], files[2]).Exits(2).Says("is from the run")
	command(t, "", "compare", files[0], files[0]).Exits(2).Says("one shard")
}

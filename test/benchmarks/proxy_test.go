//go:build bench && e2e

package benchmarks

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The subject is cpload itself, which times the same read through the proxy and past it.
func TestSpeedOfASubjectsProxy(t *testing.T) {
	const script = `
"$0" serve --kubeconfig-out direct >/dev/null 2>&1 & core=$!
trap 'kill $core' EXIT
until [ -f direct ]; do kill -0 $core; sleep 0.1; done
"$0" run long.yaml --kubeconfig direct --yes -- sh -c '
  for way in "$1" "$2"; do
    config=$KUBECONFIG; [ $way = proxied ] || config=direct
    "$0" run short.yaml --kubeconfig "$config" --yes --out $way.json
  done
  touch done; exec sleep 600' "$0" $1 $2 >/dev/null & outer=$!
until [ -f done ]; do kill -0 $outer; sleep 0.1; done
kill $outer; wait $outer || true`
	var added []float64
	for round := range *rounds {
		dir, ways := t.TempDir(), []string{"proxied", "past", "proxied"}
		for name, settings := range map[string][2]string{"long.yaml": {"2m", "1"}, "short.yaml": {"3s", "200"}} {
			must(t, os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, `{apiVersion: cpload/v1, kind: LoadProfile, spec: {duration: %s,
  objects: [{name: o, resource: configmaps, count: 20}], clients: [{name: g, qps: -1, rate: %s, requests: [{verb: get, objects: o}]}]}}`,
				settings[0], settings[1]), 0o600))
		}
		cmd := exec.Command("sh", "-ec", script, cpload(t), ways[round%2], ways[round%2+1])
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		p50 := func(way string) float64 {
			var result struct {
				Runs []struct {
					Totals struct {
						Latency struct{ Server struct{ P50Ms float64 } }
					}
				}
			}
			data, err := os.ReadFile(filepath.Join(dir, way+".json"))
			must(t, err)
			must(t, json.Unmarshal(data, &result))
			return result.Runs[0].Totals.Latency.Server.P50Ms
		}
		t.Logf("%.3f ms through the proxy, %.3f ms past it", p50("proxied"), p50("past"))
		added = append(added, p50("proxied")-p50("past"))
	}
	row(t, "Time that a subject's proxy adds to a get, at the median", fmt.Sprintf("%.2f ms", median(added)), "under 1 ms", median(added) < 1)
}

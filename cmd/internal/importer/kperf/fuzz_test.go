package kperf

import (
	"os"
	"strings"
	"testing"

	"github.com/cpload/kubectl-cpload/profiles"
)

func FuzzImport(f *testing.F) {
	for _, name := range []string{"single-spec", "runner-group", "two-specs", "no-total"} {
		data, err := os.ReadFile("testdata/" + name + ".yaml")
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Add([]byte(one("rate: 1, total: 5", pods)))
	f.Add([]byte(patchOf("configmaps", "merge", `{"metadata": {"labels": {"a": "b"}}, "data": {"c": "d"}}`)))
	f.Add([]byte(patchOf("pods", "json", `[{"op": "add", "path": "/metadata/annotations/a", "value": "b"}]`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		const controls = "\x1b\r\x00"
		got, err := Import("in.yaml", data)
		if err != nil {
			if strings.ContainsAny(err.Error(), controls) {
				t.Errorf("a control character in %q", err)
			}
			return
		}
		if _, err := profiles.Parse("out.yaml", got.Text); err != nil {
			t.Errorf("%v in\n%s", err, got.Text)
		}
		if all := string(got.Text) + strings.Join(got.Notes, " "); strings.ContainsAny(all, controls) {
			t.Errorf("a control character in %q", all)
		}
	})
}

package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a completion sent %s %s", r.Method, r.URL)
	}))
	defer server.Close()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"ambient": fmt.Sprintf(`
current-context: staging
clusters: [{name: east, cluster: {server: %q}}]
users: [{name: admin, user: {}}]
contexts:
- {name: staging, context: {cluster: east, user: admin}}
- {name: prod, context: {cluster: east, user: admin}}
- {name: "red\e[31m", context: {cluster: east}}
- {name: "two\nlines", context: {cluster: east}}`, server.URL),
		"other":  "contexts: [{name: elsewhere, context: {}}]",
		"broken": "contexts: {",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	t.Setenv("KUBECONFIG", "ambient")

	// The last line is cobra's directive: 0 adds files, 4 does not, and 8 takes the words as file extensions.
	for line, want := range map[string]string{
		"run rea":                                "read-heavy :0",
		"ab wa":                                  "watch-fanout :0",
		"profiles show mi":                       "mixed :4",
		"run --target ":                          "cluster core :4",
		"sweep mixed --target co":                "core :4",
		"search mixed -o h":                      "html :4",
		"run -o js":                              "json :4",
		"report saved.json --output ya":          "yaml :4",
		"run --context ":                         "prod staging :4",
		"cleanup --context st":                   "staging :4",
		"search mixed --cluster ":                "east :4",
		"run --user ":                            "admin :4",
		"run --kubeconfig other --context ":      "elsewhere :4",
		"run --kubeconfig broken --context ":     ":4",
		"run --kubeconfig not-a-file --context ": ":4",
		"run -n ":                                ":4",
		"report ":                                "json yaml yml :8",
		"report saved.json ":                     ":4",
		"compare before.json ":                   "json yaml yml :8",
		"compare before.json after.json ":        ":4",
		"version ":                               ":4",
	} {
		out := cpload("", strings.Split("__completeNoDesc "+line, " ")...).expect(t, 0).out
		if got := strings.Join(strings.Fields(out), " "); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}

package core_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
)

const listed = "/api/v1/namespaces/default/configmaps"

// The witness is the indented form, which upstream's encoder makes afresh.
func TestListsReuseOnlyTheJSONOfTheSameVersion(t *testing.T) {
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	body := func(request, sent string) string {
		code, text, _ := strings.Cut(send(t.Context(), config, request, sent), " ")
		if code[0] != '2' {
			t.Fatalf("%s: %s %s", request, code, text)
		}
		return text
	}
	check := func(query, want string) {
		t.Helper()
		var fresh bytes.Buffer
		_ = json.Compact(&fresh, []byte(body("GET "+listed+"?pretty=true&"+query, "")))
		got := body("GET "+listed+"?"+query, "")
		if got != fresh.String()+"\n" || !strings.Contains(got, want) {
			t.Fatalf("%s: got\n%swant %s in\n%s", query, got, want, &fresh)
		}
	}
	// An exact version keeps flow control's own writes out of the comparison.
	at := func(written string) string {
		var object corev1.ConfigMap
		_ = json.Unmarshal([]byte(written), &object)
		return "resourceVersionMatch=Exact&resourceVersion=" + object.ResourceVersion
	}
	body("POST "+listed, `{"metadata":{"name":"a"}}`)
	old := at(body("POST "+listed, `{"metadata":{"name":"b"},"data":{"k":"<old>"}}`))
	check(old, `\u003cold`)
	changed := at(body("PUT "+listed+"/b", `{"metadata":{"name":"b"},"data":{"k":"new"}}`))
	check(old, `old`)
	check(changed, `"new"`)
	check(old, `old`)
	check(changed+"&labelSelector=none", `"items":[]`)
	check(changed+"&limit=1", `"remainingItemCount":1`)
	body("DELETE "+listed+"/b", "")
	check(changed, `"new"`)
}

func TestListsAreCompressedAbove128KiB(t *testing.T) {
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	client := must(rest.HTTPClientFor(config))
	for i, compressed := range []bool{false, false, true, true, true} {
		send(t.Context(), config, "POST "+listed, fmt.Sprintf(`{"metadata":{"name":"o%d"},"data":{"k":%q}}`, i, strings.Repeat("~", 60<<10)))
		for _, format := range []string{"application/json", "application/vnd.kubernetes.protobuf", "application/yaml"} {
			for _, accepted := range []string{"gzip", "identity"} {
				req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+listed, nil))
				req.Header = http.Header{"Accept": {format}, "Accept-Encoding": {accepted}}
				response, err := client.Do(req)
				if err != nil {
					t.Fatal(err)
				}
				var body io.Reader = response.Body
				zipped := response.Header.Get("Content-Encoding") == "gzip"
				if zipped {
					body = must(gzip.NewReader(body))
				}
				payload := bytes.Count(must(io.ReadAll(body)), bytes.Repeat([]byte("~"), 1<<10))
				response.Body.Close()
				if zipped != (compressed && accepted == "gzip") || payload != (i+1)*60 || response.Header.Get("Content-Type") != format {
					t.Errorf("%d objects as %s, accepting %s: %d KiB with %v", i+1, format, accepted, payload, response.Header)
				}
			}
		}
	}
}

package core_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/cpload/kubectl-cpload/core"
)

func FuzzParseConfig(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/config-v1.yaml")))
	f.Add(must(os.ReadFile("testdata/config-v1-whole.yaml")))
	f.Add(must(json.Marshal(core.DefaultConfig())))
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := core.ParseConfig("c.yaml", data)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\x1b\r\x00") {
				t.Errorf("a control character in %q", err)
			}
			return
		}
		written := must(json.Marshal(config))
		again, err := core.ParseConfig("c.json", written)
		if err != nil || !bytes.Equal(must(json.Marshal(again)), written) {
			t.Errorf("%s does not read back: %v", written, err)
		}
	})
}

// A token, however it was made, gives a refusal or the end of the list that was asked for.
func FuzzContinueTokens(f *testing.F) {
	server := must(core.Start(f.Context(), core.DefaultConfig()))
	f.Cleanup(func() { _ = server.Close() })
	config := server.RESTConfig()
	for _, name := range []string{"a", "b", "c"} {
		for _, namespace := range []string{"default", "kube-public", "kube-system"} {
			send(f.Context(), config, "POST /api/v1/namespaces/"+namespace+"/configmaps", `{"metadata":{"name":"`+name+`"}}`)
		}
	}
	for _, start := range []string{"a\x00", "", "/", "..", "../default/a", "../kube-system/a", "z"} {
		f.Add(int8(-1), start, "")
		f.Add(int8(14), start, "")
	}
	f.Add(int8(1), "a", "e30")
	f.Fuzz(func(t *testing.T, revision int8, start, token string) {
		if token == "" {
			// A revision that is yet to come would be waited for.
			token = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"v":"meta.k8s.io/v1","rv":%d,"start":%s}`, min(revision, 14), must(json.Marshal(start))))
		}
		code, body, _ := strings.Cut(send(t.Context(), config, "GET /api/v1/namespaces/kube-public/configmaps?limit=5&continue="+url.QueryEscape(token), ""), " ")
		if code == "400" || code == "410" || code == "504" {
			return
		}
		var list corev1.ConfigMapList
		if err := json.Unmarshal([]byte(body), &list); code != "200" || err != nil {
			t.Fatalf("%s %s", code, body)
		}
		var got string
		for _, item := range list.Items {
			got += " " + item.Namespace + "/" + item.Name
		}
		if !strings.Contains(" kube-public/a kube-public/b kube-public/c", got) {
			t.Errorf("listed%s", got)
		}
	})
}

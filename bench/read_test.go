package bench

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

func sample(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "v1", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func sampleResult(t *testing.T) *Result {
	t.Helper()
	doc, err := Read("sample", sample(t, "result.json"))
	if err != nil {
		t.Fatal(err)
	}
	return doc.(*Result)
}

// missing names a value of old that is not the same in now. now may have more.
func missing(path string, old, now gjson.Result) (where string) {
	if old.Type != gjson.JSON {
		if old.Raw != now.Raw && (!now.Exists() || old.String() != now.String()) {
			return path
		}
		return ""
	}
	old.ForEach(func(key, value gjson.Result) bool {
		where = missing(path+"."+key.String(), value, now.Get(gjson.Escape(key.String())))
		return where == ""
	})
	return where
}

// The samples are files that releases saved. They are never made again.
func TestSavedDocumentsOpenWhole(t *testing.T) {
	for _, name := range []string{
		"result.json", "behaviours.json", "shard.json", "merged.json", "comparison.json", "search.json", "sweep.json",
		"templates.json", "templates-refused.json", "templates-comparison.json", "templates-sweep.json",
		"../ad7478a/result.json", "../ad7478a/comparison.json", "../ad7478a/search.json", "../ad7478a/sweep.json", "../ad7478a/trend.json",
		"../7a799fb/usage.json", "../7a799fb/subject.json", "../7a799fb/clone.json", "../7a799fb/comparison.json", "../7a799fb/search.json",
	} {
		saved := sample(t, name)
		asYAML, _ := yaml.JSONToYAML(saved)
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(saved)
		for form, data := range map[string][]byte{
			"as saved": saved, "YAML": asYAML, "UTF-16": utf16,
			"BOM and CRLF": append([]byte("\ufeff"), bytes.ReplaceAll(saved, []byte("\n"), []byte("\r\n"))...),
		} {
			doc, err := Read(name, data)
			if err != nil {
				t.Fatalf("%s: %v", form, err)
			}
			again, _ := json.Marshal(doc)
			if where := missing("", gjson.ParseBytes(saved), gjson.ParseBytes(again)); where != "" {
				t.Errorf("%s, %s: %s was lost or changed", name, form, where)
			}
		}
	}
}

func TestUnreadableDocumentsSayWhy(t *testing.T) {
	saved := string(sample(t, "result.json"))
	edit := func(old, with string) string {
		if !strings.Contains(saved, old) {
			t.Fatalf("the sample has no %s", old)
		}
		return strings.Replace(saved, old, with, 1)
	}
	for _, c := range [][2]string{
		{"", "empty"},
		{saved[:len(saved)/2], "truncated"},
		{saved + saved, "one result in a file"},
		{`{"latencies": {"99th": 3}}`, "not a cpload result"},
		{"\x89PNG\r\n\x1a\n\x00", "not a cpload result"},
		{"apiVersion: cpload/v1\nkind: LoadProfile\n", "not a cpload result"},
		{edit(`"cpload/v1"`, `"cpload/v2"`), "upgrade"},
		{edit(`"offered":`, `"offered":1,"was":`), "do not add up"},
		{edit(`"HIST`, `"XXXX`), "damaged"},
		{edit(`"causes":`, `"causes": [{"cause": "apf"}], "were":`), "has no codes"},
		{edit(`"complete"`, `"splendid"`), "unknown status"},
	} {
		if _, err := Read("r.json", []byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) || !strings.HasPrefix(err.Error(), "r.json: ") {
			t.Errorf("%.60q: got %v, want a mention of %q", c[0], err, c[1])
		}
	}
}

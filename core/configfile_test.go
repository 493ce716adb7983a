package core

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

const configHead = "apiVersion: cpload/v1\nkind: CoreConfig\n"

func TestConfigFileV1KeepsItsMeaning(t *testing.T) {
	data, err := os.ReadFile("testdata/config-v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := DefaultConfig()
	want.FlowControl.Mode, want.FlowControl.MaxRequestsInflight, want.FlowControl.MaxMutatingRequestsInflight = FlowNone, 2000, 0
	want.ServiceTime.Read, want.ServiceTime.Mutating = 50*time.Millisecond, 1500*time.Millisecond
	want.WatchCache = WatchCache{ShardEvents: 64, MaxBytes: 256 << 20, TTL: 90 * time.Minute, BookmarkInterval: 5 * time.Second}
	typed := strings.NewReplacer("\n", "\r\n", "none", "None", "2000", `"2,000"`, "50ms", "50 ms", "false", "No", "ttl", "TTL")
	for _, text := range []string{string(data), "\ufeff---\r\n" + typed.Replace(string(data))} {
		if got, err := ParseConfig("core.yaml", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}

	encoded, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{`{"apiVersion":"cpload/v1","kind":"CoreConfig","spec":{`, `"ttl":"1h30m"`} {
		if !strings.Contains(string(encoded), part) {
			t.Errorf("%s lacks %s", encoded, part)
		}
	}
	var back Config
	if err := json.Unmarshal(encoded, &back); err != nil || !reflect.DeepEqual(back, want) {
		t.Errorf("read back %+v, %v", back, err)
	}
}

func TestConfigFileStartsFromTheDefaults(t *testing.T) {
	want := DefaultConfig()
	want.WatchCache.TTL = time.Second
	got, err := ParseConfig("core.yaml", []byte(configHead+"spec:\n  flowControl:\n  watchCache: {ttl: 1s}\n"))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestConfigFileErrorsGiveTheLine(t *testing.T) {
	for text, wants := range map[string][]string{
		configHead + "spec:\n  flowControl:\n    mode: fast\n  watchCache:\n    shraded: true\n    ttl: 30\n    shardEvents: 0\n": {
			`core.yaml:5: spec.flowControl.mode: "fast"`,
			`core.yaml:7: spec.watchCache.shraded: unknown field; did you mean "sharded"?`,
			`core.yaml:8: spec.watchCache.ttl: "30" has no unit`,
			`core.yaml:9: spec.watchCache.shardEvents: 0`,
		},
		"apiVersion: cpload/v1\nkind: LoadProfile\n": {"core.yaml: this is a cpload profile, not a file of core settings; run it with `kubectl cpload run FILE`"},
	} {
		_, err := ParseConfig("core.yaml", []byte(text))
		for _, want := range wants {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v\nwant %s", err, want)
			}
		}
	}
}

package auditlog

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cpload/kubectl-cpload/internal/traffic"
)

func mustCollect(t *testing.T, text string) []Event {
	t.Helper()
	events, tally, err := collect(strings.NewReader(text))
	if err != nil || tally.Bad > 0 {
		t.Fatalf("%v; %+v in\n%s", err, tally, text)
	}
	return events
}

func TestEventsAreFoundInAnyWrapper(t *testing.T) {
	want := witness(t, sample())
	// A wrapper may well use the names of an event's own members.
	keys := rapid.SampledFrom([]string{"a", "items", "log", "user", "metadata", "timestamp", "labels", "verb", "auditID", "stream"})
	wrappers := rapid.Custom(func(t *rapid.T) string {
		wrap := func(text string) string {
			for range rapid.IntRange(0, 3).Draw(t, "layers") {
				key := quote(keys.Draw(t, "key"))
				text = rapid.SampledFrom([]string{
					"{" + key + ":" + text + "}", `{"before":[{"b":1}],` + key + ":" + text + `,"after":{"c":null}}`,
					"[" + text + "]", `[{"d":true},` + text + ",1]", "{" + key + ":" + quote(text) + "}",
				}).Draw(t, "layer")
			}
			return text
		}
		var records []string
		for _, line := range sample() {
			records = append(records, wrap(line))
		}
		if rapid.Bool().Draw(t, "lines") {
			return strings.Join(records, "\n")
		}
		return indented(wrap("["+strings.Join(records, ",")+"]"), rapid.SampledFrom([]string{"", " ", "\t"}).Draw(t, "indent"))
	})
	for seed := range 200 {
		if text := wrappers.Example(seed); !reflect.DeepEqual(mustCollect(t, text), want) {
			t.Fatalf("seed %d: other events in\n%s", seed, text)
		}
	}
}

func TestAnEventInABodyIsNotOne(t *testing.T) {
	l := sample()
	for _, member := range []string{"requestObject", "responseObject", "RequestObject", "annotations"} {
		planted := fmt.Sprintf(`%q:{"items":[%s],"data":%s}`, member, l[1], quote(l[1]))
		for _, text := range []string{"{" + planted + "," + l[0][1:], strings.TrimSuffix(l[0], "}") + "," + planted + "}"} {
			if got := mustCollect(t, text); !reflect.DeepEqual(got, witness(t, l[:1])) {
				t.Errorf("%s: got %+v", member, got)
			}
		}
	}
}

func TestRowsOfAzuresTable(t *testing.T) {
	columns := map[string]string{
		"auditID": "AuditId", "stage": "Stage", "verb": "Verb", "requestURI": "RequestUri", "user": "User", "userAgent": "UserAgent",
		"objectRef": "ObjectRef", "responseStatus": "ResponseStatus",
		"requestReceivedTimestamp": "RequestReceivedTime", "stageTimestamp": "StageReceivedTime",
	}
	want := witness(t, sample())
	for i := range want {
		want[i].Form = AzureTable
	}
	// The command line quotes a column that holds an object, and writes None for an empty one.
	for _, fromCommandLine := range []bool{false, true} {
		var rows []map[string]json.RawMessage
		for _, line := range sample() {
			var event map[string]json.RawMessage
			must(0, json.Unmarshal([]byte(line), &event))
			row := map[string]json.RawMessage{"Type": []byte(`"AKSAudit"`)}
			for member, column := range columns {
				switch row[column] = event[member]; {
				case fromCommandLine && row[column] == nil:
					row[column] = []byte(`"None"`)
				case fromCommandLine && row[column][0] == '{':
					row[column] = []byte(quote(string(row[column])))
				}
			}
			rows = append(rows, row)
		}
		if got := mustCollect(t, string(must(json.MarshalIndent(rows, "", "  ")))); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func gkeEntry(method, name string) string {
	return fmt.Sprintf(`{"insertId":"1","operation":{"first":true,"id":"2","last":true},"protoPayload":{"authenticationInfo":{"principalEmail":"ann"},`+
		`"authorizationInfo":[{"granted":true}],"methodName":%q,"requestMetadata":{"callerSuppliedUserAgent":"tool"},`+
		`"resourceName":%q,"serviceName":"k8s.io","status":{}},"timestamp":"2025-06-01T09:00:00Z"}`, method, name)
}

func TestEntriesOfGKE(t *testing.T) {
	for entry, call := range map[[2]string]traffic.Call{
		{"io.k8s.core.v1.pods.get", "core/v1/namespaces/a/pods/b"}:             {Verb: "get", Resource: "pods", Namespace: "a", Name: "b"},
		{"io.k8s.core.v1.pods.list", "core/v1/pods"}:                           {Verb: "list", Resource: "pods"},
		{"io.k8s.core.v1.namespaces.delete", "core/v1/namespaces/a"}:           {Verb: "delete", Resource: "namespaces", Namespace: "a", Name: "a"},
		{"io.k8s.core.v1.nodes.status.patch", "core/v1/nodes/b/status"}:        {Verb: "patch", Resource: "nodes", Subresource: "status", Name: "b"},
		{"com.example.v2.widgets.list", "example.com/v2/namespaces/a/widgets"}: {Verb: "list", Group: "example.com", Resource: "widgets", Namespace: "a"},
		{"io.k8s.get", "readyz"}:                                               {Verb: "get"},
		{"io.k8s.get", "apis/apps/v1"}:                                         {Verb: "get"},
	} {
		got := mustCollect(t, gkeEntry(entry[0], entry[1]))
		want := Event{Call: call}
		want.Form, want.ID, want.Stage, want.User, want.UserAgent = GKE, "2", "ResponseComplete", "ann", "tool"
		want.Received, want.URI = time.Date(2025, 6, 1, 9, 0, 0, 0, time.UTC), got[0].URI
		if !reflect.DeepEqual(got, []Event{want}) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
	entry := gkeEntry("io.k8s.core.v1.pods.get", "core/v1/pods/b")
	if got := mustCollect(t, strings.Replace(entry, `"status":{}`, `"status":{"code":5}`, 1)); got[0].Code != 404 {
		t.Errorf("a gRPC code of 5 is no failure: %+v", got)
	}
	if got := mustCollect(t, strings.Replace(entry, `"k8s.io"`, `"container.googleapis.com"`, 1)); len(got) > 0 {
		t.Errorf("another service's entry gave %+v", got)
	}
}

func TestAnEventFromBeforeV1(t *testing.T) {
	got := mustCollect(t, `{"metadata":{"creationTimestamp":"2017-10-01T00:05:00Z"},"timestamp":"2017-10-01T00:00:00Z","auditID":"a",`+
		`"stage":"ResponseComplete","requestURI":"/","verb":"watch","objectRef":{"resource":"deployments","apiVersion":"apps/v1beta1"}}`)
	if e := got[0]; e.Group != "apps" || e.Received.Year() != 2017 || e.StageTime.Sub(e.Received) != 5*time.Minute {
		t.Errorf("got %+v", e)
	}
}

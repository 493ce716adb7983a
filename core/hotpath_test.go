package core_test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
)

// The witnesses are requests that upstream's handlers answer: a get with export=false, and a watch under its old path.
func TestGetsAndWatchesAreByteForByteUpstreams(t *testing.T) {
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	converse(t, config, exchange{"POST /apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{"metadata":{"name":"things.example.com"},
		"spec":{"group":"example.com","scope":"Namespaced","names":{"kind":"Thing","plural":"things"},"versions":[
		{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}},
		{"name":"v2","served":true,"storage":false,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`, "201"})
	eventually(t, "things are served", func() bool { return send(t.Context(), config, "GET /apis/example.com/v2/things", "")[:3] == "200" })
	var readers sync.WaitGroup
	defer readers.Wait()
	for i, kind := range [][3]string{
		{"/api/v1", "configmaps", ""}, {"/apis/events.k8s.io/v1", "events", ""},
		{"/apis/example.com/v1", "things", `"apiVersion":"example.com/v1","kind":"Thing","size":1.5,`},
		{"/apis/example.com/v2", "things", `"apiVersion":"example.com/v2","kind":"Thing",`},
	} {
		name, in := fmt.Sprint("o", i), "/namespaces/default/"+kind[1]
		object := kind[0] + in + "/" + name
		since := versionIn(send(t.Context(), config, "POST "+kind[0]+in, `{`+kind[2]+`"metadata":{"name":"`+name+`"}}`))
		same := func(ours, upstreams, want string) {
			for _, accept := range []string{"application/json", "application/vnd.kubernetes.protobuf,application/json"} {
				got, witness := send(t.Context(), config, "GET "+ours+" Accept="+accept, ""), send(t.Context(), config, "GET "+upstreams+" Accept="+accept, "")
				if got != witness || !strings.Contains(got, want) {
					t.Errorf("%s as %s:\n got %q\nwant %q, with %s", ours, accept, got, witness, want)
				}
			}
		}
		for _, note := range []string{"<first>", "second"} {
			converse(t, config, exchange{"PATCH " + object + asMerge, `{"metadata":{"annotations":{"note":"` + note + `"}}}`, "200"})
			same(object, object+"?export=false", strings.Trim(note, "<>"))
		}
		converse(t, config, exchange{"DELETE " + object, "", "200"})
		same(object, object+"?export=false", "NotFound")
		query := "?timeoutSeconds=1&resourceVersion=" + since
		readers.Go(func() {
			same(kind[0]+in+query+"&watch=1&fieldSelector=metadata.name%3D"+name, kind[0]+"/watch"+in+"/"+name+query, "DELETED")
		})
	}
}

func TestAWatchHoldsItsSeatsUntilItsInitialEventsAreSent(t *testing.T) {
	// At 200 KiB each, they are more than the client's flow-control window takes.
	const objects = 40
	config := startCore(t, core.DefaultConfig()).RESTConfig()
	for range objects {
		converse(t, config, exchange{"POST " + configMaps, largeConfigMap, "201"})
	}
	seatsAre := func(want int) func() bool {
		return func() bool {
			// The scrape takes one itself.
			return strings.Contains(send(t.Context(), config, "GET /metrics", ""),
				fmt.Sprintf("current_executing_seats{flow_schema=\"global-default\",priority_level=\"global-default\"} %d\n", want+1))
		}
	}
	const query = "?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+configMaps+query, nil))
	response, err := must(rest.HTTPClientFor(config)).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	eventually(t, "the watch has the most seats that its level gives one request", seatsAre(8))
	lines := bufio.NewReader(response.Body)
	for range objects + 1 {
		must(lines.ReadString('\n'))
	}
	eventually(t, "the open watch has no seat", seatsAre(0))
}

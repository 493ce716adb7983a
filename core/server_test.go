package core_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startCore(t *testing.T, cfg core.Config) *core.Server {
	server := must(core.Start(t.Context(), cfg))
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// send takes "METHOD path [Header=value]", and returns "code body".
func send(ctx context.Context, config *rest.Config, request, body string) string {
	words := strings.Fields(request)
	req := must(http.NewRequestWithContext(ctx, words[0], config.Host+words[1], strings.NewReader(body)))
	for _, header := range words[2:] {
		name, value, _ := strings.Cut(header, "=")
		req.Header.Add(name, value)
	}
	response, err := must(rest.HTTPClientFor(config)).Do(req)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text))
}

func TestRequests(t *testing.T) {
	const (
		cms    = "/api/v1/namespaces/n/configmaps"
		pods   = "/api/v1/namespaces/n/pods"
		lease  = "/apis/coordination.k8s.io/v1/namespaces/n/leases/l"
		merge  = " Content-Type=application/merge-patch+json"
		apply  = " Content-Type=application/apply-patch+yaml"
		asMeta = " Accept=application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
		a      = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"k":"%s"}}`
	)
	cfg := core.DefaultConfig()
	cfg.FlowControl.Mode, cfg.WatchCache.ShardEvents = core.FlowNone, 3
	config := startCore(t, cfg).RESTConfig()
	// Revisions 2 to 6 are the initial namespaces and the Service of the API.
	for _, step := range [][3]string{
		{"GET /version", "", `^200.*cpload-core`},
		{"GET /api Authorization=wrong", "", `^401`},
		{"GET /api/v1", "", `^200.*"deletecollection".*"shortNames":\["cm"\]`},
		{"GET /api/v1/gizmos", "", `^404`},
		{"POST /apis/authentication.k8s.io/v1/selfsubjectreviews Impersonate-User=u", `{}`, `^201.*"username":"u"`},
		{"POST " + cms, fmt.Sprintf(a, "1"), `^404.*namespaces ..n.. not found`},
		{"POST /api/v1/namespaces", `{"metadata":{"name":"n"}}`, `^201.*"Active"`},
		{"POST " + cms + "?dryRun=All", fmt.Sprintf(a, "1"), `^201`},
		{"POST " + cms, fmt.Sprintf(a, "1"), `^201.*"resourceVersion":"8"`},
		{"POST " + cms, fmt.Sprintf(a, "1"), `^409.*AlreadyExists`},
		{"POST " + cms, `{"metadata":{"name":"A_"}}`, `^422`},
		{"PUT " + cms + "/a", fmt.Sprintf(a, "1"), `^200.*"resourceVersion":"8"`},
		{"PUT " + cms + "/a", fmt.Sprintf(a, "2"), `^200.*"resourceVersion":"9"`},
		{"PUT " + cms + "/a", `{"metadata":{"name":"a","resourceVersion":"8"}}`, `^409.*Conflict`},
		{"PATCH " + cms + "/a?fieldManager=m" + apply, fmt.Sprintf(a, "3"), `^409.*FieldManagerConflict`},
		{"PATCH " + cms + "/a?fieldManager=m&force=true" + apply, fmt.Sprintf(a, "3"), `^200.*"k":"3"`},
		{"PATCH " + cms + "/a Content-Type=application/strategic-merge-patch+json", `{"metadata":{"labels":{"l":"x"}}}`, `^200.*"l":"x"`},
		{"PATCH " + cms + "/a Content-Type=application/json-patch+json", `[{"op":"remove","path":"/metadata/labels"}]`, `^200.*"12"`},
		{"GET " + cms + "?watch=1&resourceVersion=8", "", `^200 {"type":"ERROR".*"code":410`},
		{"GET " + cms + "?watch=1&resourceVersion=9&labelSelector=l&timeoutSeconds=1" + asMeta, "", `^200.*ADDED.*PartialObjectMetadata.*"11".*DELETED.*"12"`},
		{"GET " + cms + "?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=1", "", `^200.*ADDED.*BOOKMARK.*initial-events-end`},
		{"GET /api/v1/configmaps?resourceVersion=0" + asMeta + "List", "", `^200.*PartialObjectMetadataList.*"name":"a"`},
		{"GET " + cms + "?fieldSelector=data=x", "", `^400`},
		{"DELETE " + cms + "/a", `{"preconditions":{"uid":"other"}}`, `^409`},
		{"DELETE " + cms + "/a", `{"propagationPolicy":"Background"}`, `^200.*"Success"`},
		{"PATCH " + cms + "/a?fieldManager=m" + apply, fmt.Sprintf(a, "4"), `^201`},
		{"PUT " + lease, `{"metadata":{"name":"l"}}`, `^201`},
		{"PUT " + lease, `{"metadata":{"name":"l"}}`, `^422.*must be specified`},
		{"POST " + pods, `{"metadata":{"name":"p"},"spec":{"nodeName":"x"},"status":{"phase":"Running"}}`, `^201.*"generation":1.*"Pending"`},
		{"PATCH " + pods + "/p/status" + merge, `{"spec":{"nodeName":"y"},"status":{"phase":"Running"}}`, `^200.*"nodeName":"x".*"Running"`},
		{"PATCH " + pods + "/p" + merge, `{"spec":{"activeDeadlineSeconds":9},"status":{"phase":"Failed"}}`, `^200.*"generation":2.*"Running"`},
		{"GET " + pods + "?fieldSelector=spec.nodeName=x", "", `^200.*"name":"p"`},
		{"GET " + pods + "?fieldSelector=spec.nodeName!=x", "", `^200.*"items":\[\]`},
		{"DELETE " + pods + "/p", "", `^200.*"deletionGracePeriodSeconds":30`},
		{"POST " + cms, `{"metadata":{"name":"held","finalizers":["a.b/c"]}}`, `^201`},
		{"DELETE " + cms, "", `^200.*"name":"a".*"name":"held"`},
		{"GET " + cms + "/a", "", `^404`},
		{"DELETE /api/v1/namespaces/default", "", `^403`},
		{"DELETE /api/v1/namespaces/n", "", `^200.*Terminating`},
		{"POST " + cms, fmt.Sprintf(a, "1"), `^403.*NamespaceTerminating`},
		{"PATCH " + cms + "/held" + merge, `{"metadata":{"finalizers":null}}`, `^200.*deletionTimestamp`},
	} {
		if got := send(t.Context(), config, step[0], step[1]); !regexp.MustCompile("(?s)" + step[2]).MatchString(got) {
			t.Errorf("%s %s\n got %s\nwant %s", step[0], step[1], got, step[2])
		}
	}
	eventually(t, "the namespace is gone", func() bool { return send(t.Context(), config, "GET /api/v1/namespaces/n", "")[:3] == "404" })
	for _, path := range []string{cms + "/held", pods + "/p", lease} {
		if got := send(t.Context(), config, "GET "+path, ""); got[:3] != "404" {
			t.Errorf("%s outlived its namespace: %s", path, got)
		}
	}
}

func TestTypedClient(t *testing.T) {
	for protocol, format := range map[string]string{"h2": "application/vnd.kubernetes.protobuf", "http/1.1": "application/json"} {
		cfg := core.DefaultConfig()
		cfg.WatchCache.ShardEvents, cfg.WatchCache.BookmarkInterval = 1, 10*time.Millisecond
		ctx, config := t.Context(), startCore(t, cfg).RESTConfig()
		config.ContentType, config.NextProtos = format, []string{protocol}
		client := kubernetes.NewForConfigOrDie(config)
		if groups, lists, err := client.Discovery().ServerGroupsAndResources(); err != nil || len(lists) < 10 || groups[0].PreferredVersion.GroupVersion != "v1" {
			t.Errorf("discovered %d group versions, %v", len(lists), err)
		}
		if !must(client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{}, metav1.CreateOptions{})).Status.Allowed {
			t.Error("access was denied")
		}
		secrets := client.CoreV1().Secrets("default")
		create := func() *corev1.Secret {
			return must(secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "s-"}}, metav1.CreateOptions{}))
		}
		watcher := must(secrets.Watch(ctx, metav1.ListOptions{ResourceVersion: create().ResourceVersion, AllowWatchBookmarks: true}))
		version, seen := create().ResourceVersion, ""
		for event := range watcher.ResultChan() {
			if event.Object.(*corev1.Secret).ResourceVersion == version {
				if seen += string(event.Type); event.Type == "BOOKMARK" {
					break
				}
			}
		}
		if watcher.Stop(); seen != "ADDEDBOOKMARK" {
			t.Errorf("%s: watched %q, want the event and then its bookmark", format, seen)
		}

		first := must(secrets.List(ctx, metav1.ListOptions{Limit: 1}))
		create()
		create()
		last := must(secrets.List(ctx, metav1.ListOptions{Limit: 9, Continue: first.Continue}))
		if *first.RemainingItemCount != 1 || len(last.Items) != 1 || last.Items[0].Name <= first.Items[0].Name || last.Continue != "" {
			t.Errorf("%s: pages %v and %v are not one snapshot", format, first, last)
		}
		if _, err := secrets.List(ctx, metav1.ListOptions{ResourceVersion: "2", ResourceVersionMatch: "Exact"}); !apierrors.IsResourceExpired(err) {
			t.Errorf("list of a forgotten version: %v", err)
		}
	}
}

func TestServiceTimeHoldsTheSeatUntilClose(t *testing.T) {
	before := runtime.NumGoroutine()
	cfg := core.DefaultConfig()
	cfg.FlowControl.Mode, cfg.FlowControl.MaxRequestsInflight, cfg.ServiceTime.Read = core.FlowMaxInflight, 1, time.Hour
	server := startCore(t, cfg)
	ctx, config, answers := t.Context(), server.RESTConfig(), make(chan string)
	for range 2 {
		go func() { answers <- send(ctx, config, "GET /api/v1/pods", "") }()
	}
	if got := <-answers; got != "429 Too many requests, please try again later.\n" {
		t.Errorf("the second read got %q", got)
	}
	if got := send(ctx, config, "POST /api/v1/namespaces", `{"metadata":{"name":"n"}}`); got[:3] != "201" {
		t.Errorf("a write, which has its own seats, got %s", got)
	}
	watcher := must(kubernetes.NewForConfigOrDie(config).CoreV1().Pods("").Watch(ctx, metav1.ListOptions{}))
	if err := server.Close(); err != nil {
		t.Error(err)
	}
	if got := <-answers; got[:3] == "200" {
		t.Errorf("the first read did not sleep: %s", got)
	}
	<-watcher.ResultChan()
	watcher.Stop()
	eventually(t, "no goroutine is left", func() bool { return runtime.NumGoroutine() <= before })
}

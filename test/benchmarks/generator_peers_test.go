//go:build bench && e2e

package benchmarks

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; on Debian: apt-get install hey nghttp2-client", err)
	}
	return path
}

func mustSay(t *testing.T, u usage, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(u.stdout, text) {
			t.Fatalf("the output lacks %q:\n%s%s", text, u.stdout, u.stderr)
		}
	}
}

func (a arena) headers() []string {
	return []string{"-H", "Authorization: Bearer " + a.token, "-H", "Accept: application/json"}
}

func (a arena) hey(t *testing.T, path string, flags ...string) trial {
	return func(n int) (int, time.Duration) {
		u := program{path: tool(t, "hey"), args: slices.Concat(a.headers(), flags, []string{
			"-h2", "-n", strconv.Itoa(n), "-c", strconv.Itoa(inFlight), a.URL + path,
		})}.run(t)
		mustSay(t, u, fmt.Sprintf("[200]\t%d responses", n))
		return n, u.cpu
	}
}

func (a arena) h2load(t *testing.T, path string, flags ...string) trial {
	return func(n int) (int, time.Duration) {
		u := program{path: tool(t, "h2load"), args: slices.Concat(a.headers(), flags, []string{
			"-n", strconv.Itoa(n), "-c", "1", "-m", strconv.Itoa(inFlight), a.URL + path,
		})}.run(t)
		mustSay(t, u, "Application protocol: h2", fmt.Sprintf("status codes: %d 2xx", n))
		return n, u.cpu
	}
}

// h2loadP50Ms spaces its requests by a script, since its --rps sends them in bursts of 10 ms.
func (a arena) h2loadP50Ms(t *testing.T, rate, seconds int) float64 {
	var script []byte
	for i := range rate * seconds {
		script = fmt.Appendf(script, "%.3f\t%s\n", float64(i)*1000/float64(rate), a.URL+benchGet)
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "script"), script, 0o600))
	a.h2load(t, benchGet, "--timing-script-file", filepath.Join(dir, "script"), "--log-file", filepath.Join(dir, "log"))(rate * seconds)
	log, err := os.ReadFile(filepath.Join(dir, "log"))
	must(t, err)
	var ms []float64
	for line := range strings.Lines(string(log)) {
		var start, status, micros float64
		_, err := fmt.Sscan(line, &start, &status, &micros)
		must(t, err)
		ms = append(ms, micros/1000)
	}
	return median(ms)
}

// vegeta is charged for its attack alone, with no bodies kept, and not for its report.
func (a arena) vegeta(t *testing.T, d time.Duration, flags ...string) (int, time.Duration) {
	path := os.Getenv("CPLOAD_VEGETA")
	if path == "" {
		t.Fatal("CPLOAD_VEGETA is not set: use make bench, or set it to the full path of vegeta")
	}
	dir := t.TempDir()
	ca, results := filepath.Join(dir, "ca.pem"), filepath.Join(dir, "results")
	must(t, os.WriteFile(ca, a.CA, 0o600))
	attack := program{path: path, stdin: "GET " + a.URL + benchGet + "\n", args: append([]string{
		"attack", "-http2", "-duration", d.String(), "-root-certs", ca, "-max-body=0", "-output", results,
		"-header", "Authorization: Bearer " + a.token, "-header", "Accept: application/json",
	}, flags...)}.run(t)
	text := program{path: path, args: []string{"report", "-type=json", results}}.run(t).stdout
	var report struct {
		Requests int
		Codes    map[string]int `json:"status_codes"`
	}
	must(t, json.Unmarshal([]byte(text), &report))
	if report.Requests == 0 || report.Codes["200"] != report.Requests {
		t.Fatalf("not all of vegeta's requests succeeded: %s", text)
	}
	return report.Requests, attack.cpu
}

func (a arena) peer(t *testing.T, job, encoding string) trial {
	return func(n int) (int, time.Duration) { return n, a.runPeer(t, job, encoding, n).cpu }
}

// runPeer runs this test binary again, as a client-go program.
func (a arena) runPeer(t *testing.T, job, encoding string, n int) usage {
	self, err := os.Executable()
	must(t, err)
	u := program{path: self, args: []string{"-test.run=^TestPeerProcess$"}, env: []string{
		fmt.Sprintf("CPLOAD_PEER=%s %s %d", job, encoding, n), "KUBECONFIG=" + a.kubeconfig,
	}}.run(t, 1)
	mustSay(t, u, "all succeeded")
	return u
}

func TestPeerProcess(t *testing.T) {
	var (
		job, encoding string
		n             int
	)
	if _, err := fmt.Sscan(os.Getenv("CPLOAD_PEER"), &job, &encoding, &n); err != nil {
		t.Skip("the generator benchmarks run this in a process of its own")
	}
	file, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	must(t, err)
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	must(t, err)
	config.QPS, config.DisableCompression = -1, true
	config.ContentType = map[string]string{"json": runtime.ContentTypeJSON, "protobuf": runtime.ContentTypeProtobuf}[encoding]
	config.AcceptContentTypes = config.ContentType
	jobs := map[string]func(context.Context, *rest.Config, int) error{"list": typedLists, "watch": typedEvents, "informers": typedInformers}
	must(t, jobs[job](t.Context(), config, n))
	fmt.Println("all succeeded")
}

func typedLists(ctx context.Context, config *rest.Config, n int) error {
	client := typedcore.NewForConfigOrDie(config).ConfigMaps(benchNamespace)
	for range n {
		list, err := client.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			return err
		}
		if len(list.Items) != listed {
			return fmt.Errorf("%d objects listed, want %d", len(list.Items), listed)
		}
	}
	return nil
}

// typedEvents patches one object, one write at a time, until its watches have had n events in all.
func typedEvents(ctx context.Context, config *rest.Config, n int) error {
	client := typedcore.NewForConfigOrDie(config).ConfigMaps(metav1.NamespaceDefault)
	object, err := client.Create(ctx, kibConfigMap(fmt.Sprint("watched-", time.Now().UnixNano())), metav1.CreateOptions{})
	if err != nil {
		return err
	}
	var watchers errgroup.Group
	for range fanOut {
		w, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: object.ResourceVersion})
		if err != nil {
			return err
		}
		watchers.Go(func() error {
			defer w.Stop()
			for range n / fanOut {
				if event := <-w.ResultChan(); event.Type != watch.Modified {
					return fmt.Errorf("a watch gave %q: %v", event.Type, event.Object)
				}
			}
			return nil
		})
	}
	for i := range n / fanOut {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"stamp":"%d"}}}`, i)
		if _, err := client.Patch(ctx, object.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return watchers.Wait()
}

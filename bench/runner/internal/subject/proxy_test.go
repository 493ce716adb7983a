package subject

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

const thing = "/api/v1/namespaces/n/configmaps/private-name"

// behind starts a proxy before a server, and returns a way to send through it.
func behind(t *testing.T, as string, server http.HandlerFunc) (*proxy, func(method, uri string, headers ...string) (int, string)) {
	upstream := httptest.NewServer(server)
	t.Cleanup(upstream.Close)
	p, err := startProxy(&rest.Config{Host: upstream.URL, BearerToken: "the-users-own", Impersonate: rest.ImpersonationConfig{UserName: as}}, newRecorder())
	check.Must(t, err)
	t.Cleanup(p.close)
	client, err := rest.HTTPClientFor(&rest.Config{DisableCompression: true, TLSClientConfig: rest.TLSClientConfig{CAData: p.ca}})
	check.Must(t, err)
	return p, func(method, uri string, headers ...string) (int, string) {
		request, err := http.NewRequest(method, p.address+uri, nil)
		check.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+p.token)
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		answer, err := client.Do(request)
		check.Must(t, err)
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		check.Must(t, err)
		return answer.StatusCode, string(text)
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "%s|%s|%s", r.Header.Get("Authorization"), r.Header.Get("Impersonate-User"), r.Header.Get("Accept-Encoding"))
}

func TestOnlyTheTokenGetsTheUsersRights(t *testing.T) {
	_, send := behind(t, "", echo)
	for _, wrong := range []string{"", "Bearer ", "Bearer the-users-own"} {
		code, _ := send("GET", thing, "Authorization", wrong)
		check.Equal(t, "the code for "+wrong, code, 401)
	}
	_, got := send("GET", thing)
	check.Equal(t, "plain", got, "Bearer the-users-own||")
	_, got = send("GET", thing, "Impersonate-User", "bob", "Accept-Encoding", "gzip")
	check.Equal(t, "with its own headers", got, "Bearer the-users-own|bob|gzip")

	_, send = behind(t, "limited", echo)
	_, got = send("GET", thing)
	check.Equal(t, "as another", got, "Bearer the-users-own|limited|")
	code, _ := send("GET", thing, "Impersonate-User", "admin")
	check.Equal(t, "as a third", code, 403)
}

func inProtobuf(version string) []byte {
	raw, _ := (&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}, Data: map[string]string{"a": "b"}}).Marshal()
	envelope, _ := (&runtime.Unknown{Raw: raw}).Marshal()
	return append([]byte("k8s\x00"), envelope...)
}

func TestAWriteIsUnchangedIfItsVersionWasKnown(t *testing.T) {
	inJSON := func(version string) []byte { return []byte(`{"metadata":{"resourceVersion":"` + version + `"}}`) }
	for _, form := range []string{"json", "protobuf", "gzip"} {
		object, event := inJSON, []byte(`{"type":"ADDED","object":`+string(inJSON("7"))+"}\n")
		if form == "protobuf" {
			frame, _ := (&metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Raw: inProtobuf("7")}}).Marshal()
			object, event = inProtobuf, append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
		}
		answer := func(version string) []byte {
			if form != "gzip" {
				return object(version)
			}
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			_, _ = packer.Write(object(version))
			packer.Close()
			return packed.Bytes()
		}
		p, send := behind(t, "", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/"+form)
			if r.Method == "GET" {
				for _, b := range event {
					_, _ = w.Write([]byte{b})
					_ = http.NewResponseController(w).Flush()
				}
				return
			}
			if form == "gzip" {
				w.Header().Set("Content-Encoding", "gzip")
			}
			_, _ = w.Write(answer(r.URL.Query().Get("v")))
		})
		_, got := send("GET", "/api/v1/configmaps?watch=1")
		check.Equal(t, form+": the watch", got, string(event))
		for _, version := range []string{"7", "8", "8", "9", "9&dryRun=All"} {
			_, got := send("PATCH", thing+"?v="+version)
			check.Equal(t, form+": the answer", got, string(answer(version[:1])))
		}
		var s result.Subject
		p.recorder.fill(&s)
		s.Total()
		check.Equal(t, form+": unchanged", s.UnchangedWrites, 2)
		check.Equal(t, form+": bytes watched", s.Watches[0].Bytes, int64(len(event)))
		check.Equal(t, form+": a name is kept", strings.Contains(fmt.Sprint(s), "private-name"), false)
	}
}

func TestOnlyChangesBeyondTheUsualAreRewrites(t *testing.T) {
	p, send := behind(t, "", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	for range usualChanges + 2 {
		send("PUT", thing)
		send("PUT", thing+"-too")
	}
	var s result.Subject
	p.recorder.fill(&s)
	check.Equal(t, "rewrites", result.AddCalls(s.Calls).Rewrites, 4)
}

func TestCallsTakeTheirStagesPhase(t *testing.T) {
	stages := []profiles.Stage{{Duration: time.Second}, {Duration: time.Second, Measure: true}}
	check.Equal(t, "in the warm-up", phaseAt(stages, 0), result.PhaseUnmeasured)
	check.Equal(t, "after it", phaseAt(stages, time.Second), result.PhaseLoad)
	check.Equal(t, "in the drain", phaseAt(stages, time.Hour), result.PhaseLoad)
}

func TestAFlatRateAllowsForABurst(t *testing.T) {
	check.Equal(t, "limited", *flatRate([]int{30, 5, 5, 6, 4, 5, 1}), 5)
	check.Equal(t, "uneven", flatRate([]int{30, 5, 12, 60, 4, 21, 9}), nil)
}

// However a watch is cut into pieces, the same versions are seen in it.
func FuzzWatchedVersions(f *testing.F) {
	event, _ := (&metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Raw: inProtobuf("7")}}).Marshal()
	f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...), true, uint8(2))
	f.Add([]byte(`{"type":"ADDED","object":{"metadata":{"resourceVersion":"7"}}}`+"\n{"), false, uint8(4))
	f.Fuzz(func(t *testing.T, stream []byte, protobuf bool, piece uint8) {
		inPiecesOf := func(size int) (versions []uint64) {
			e := &events{protobuf: protobuf, seen: func(version uint64) { versions = append(versions, version) }}
			for p := range slices.Chunk(stream, size) {
				_, _ = e.Write(p)
			}
			return versions
		}
		if whole, cut := inPiecesOf(len(stream)+1), inPiecesOf(1+int(piece)); !slices.Equal(whole, cut) {
			t.Errorf("%v at once, and %v in pieces", whole, cut)
		}
	})
}

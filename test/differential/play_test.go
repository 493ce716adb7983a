//go:build e2e

package differential

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

const (
	// patience bounds a wait for something that is sure to come from a correct server.
	patience     = 15 * time.Second
	protobufType = runtime.ContentTypeProtobuf
)

var (
	comparedHeaders = []string{"Content-Type", "Content-Encoding", "Cache-Control", "Retry-After", "Warning"}
	patchTypes      = map[string]string{
		"MERGE":     "application/merge-patch+json",
		"JSONPATCH": "application/json-patch+json",
		"STRATEGIC": "application/strategic-merge-patch+json",
		"APPLY":     "application/apply-patch+yaml",
	}
	variable      = regexp.MustCompile(`\$(ns|(rv|uid|name|continue|pad)(\d+))`)
	protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
)

type server struct {
	name, url, token string
	client           *http.Client
}

func connect(name string, config *rest.Config) (*server, error) {
	client, err := rest.HTTPClientFor(&rest.Config{Host: config.Host, TLSClientConfig: config.TLSClientConfig, DisableCompression: true})
	return &server{name: name, url: config.Host, token: config.BearerToken, client: client}, err
}

// answer is what a step got. Its body is decoded JSON, or else text.
type answer struct {
	status int
	header http.Header
	body   any
	err    error
}

// player takes one script through one server.
type player struct {
	*server
	namespace string
	answers   []answer
	nextEvent func() (any, error) // of the latest watch
	derailed  bool                // a step has gone wrong, so waiting is of no use
}

func (s *server) play(ctx context.Context, sc *script) []answer {
	ctx, cancel := context.WithCancel(ctx) // ends the watches
	defer cancel()
	p := &player{server: s, namespace: sc.namespace}
	made := p.send(ctx, step{verb: "POST", target: "/api/v1/namespaces", body: "{metadata: {name: $ns}}"})
	if made.status != http.StatusCreated {
		return []answer{{err: errors.Join(fmt.Errorf("creating the namespace: %v", made.body), made.err)}}
	}
	for _, st := range sc.steps {
		var got answer
		switch st.verb {
		case "EVENTS":
			got = p.events(st.target, cancel)
		case "UNTIL":
			got = p.until(ctx, st)
		default:
			for i := range max(1, st.repeat) {
				round := st
				round.body = strings.ReplaceAll(st.body, "$i", strconv.Itoa(i))
				got = p.send(ctx, round)
			}
		}
		p.derailed = p.derailed || !st.expects(got.status)
		p.answers = append(p.answers, got)
	}
	return p.answers
}

func (p *player) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(use string) string {
		parts := variable.FindStringSubmatch(use)
		n, _ := strconv.Atoi(parts[3])
		switch {
		case use == "$ns":
			return p.namespace
		case parts[2] == "pad":
			return strings.Repeat("x", n)
		case n < 1 || n > len(p.answers):
			return use
		}
		field := strings.Replace(parts[2], "rv", "resourceVersion", 1)
		return textAt(p.answers[n-1].body, "metadata", field)
	})
}

func (p *player) request(ctx context.Context, st step) (*http.Request, error) {
	method, contentType := st.verb, runtime.ContentTypeJSON
	if patchType, ok := patchTypes[st.verb]; ok {
		method, contentType = http.MethodPatch, patchType
	} else if st.verb == "WATCH" || st.verb == "UNTIL" {
		method = http.MethodGet
	}
	if method == http.MethodGet {
		st.body = "" // it says what to look at
	}
	body, err := encode(p.expand(st.body), cmp.Or(st.header.Get("Content-Type"), contentType))
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, p.url+p.expand(st.target), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + p.token}, "User-Agent": {"differential"}, "Content-Type": {contentType}}
	maps.Copy(req.Header, st.header)
	return req, nil
}

func encode(body, contentType string) ([]byte, error) {
	if raw, ok := strings.CutPrefix(body, "raw "); ok || body == "" {
		return []byte(raw), nil
	}
	data, err := yaml.YAMLToJSON([]byte(body))
	if err != nil || contentType != protobufType {
		return data, err
	}
	obj, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), data)
	if err != nil {
		return nil, err
	}
	return runtime.Encode(protobufCodec, obj)
}

func (p *player) send(ctx context.Context, st step) answer {
	req, err := p.request(ctx, st)
	if err != nil {
		return answer{err: err}
	}
	resp, err := p.client.Do(req)
	if err != nil {
		return answer{err: err}
	}
	got := answer{status: resp.StatusCode, header: resp.Header}
	if st.verb == "WATCH" && resp.StatusCode == http.StatusOK {
		p.nextEvent = eventReader(resp)
		return got
	}
	defer resp.Body.Close()
	got.body, got.err = readBody(resp)
	if st.verb == "GET" && st.body != "" {
		got.body = pick(got.body, st.body)
	}
	return got
}

func readBody(resp *http.Response) (any, error) {
	var reader io.Reader = resp.Body
	if resp.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if reader, err = gzip.NewReader(reader); err != nil {
			return nil, err
		}
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	return decode(data, resp.Header.Get("Content-Type"))
}

func decode(data []byte, contentType string) (body any, err error) {
	switch {
	case strings.HasPrefix(contentType, protobufType):
		var obj runtime.Object
		if obj, err = runtime.Decode(protobufCodec, data); err == nil {
			data, err = json.Marshal(obj)
		}
	case strings.HasPrefix(contentType, runtime.ContentTypeYAML):
		data, err = yaml.YAMLToJSON(data)
	case !strings.HasPrefix(contentType, runtime.ContentTypeJSON):
		return string(data), nil
	}
	if err == nil {
		err = json.Unmarshal(data, &body)
	}
	return body, err
}

func eventReader(resp *http.Response) func() (any, error) {
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), protobufType) {
		decoder := json.NewDecoder(resp.Body)
		return func() (event any, err error) {
			err = decoder.Decode(&event)
			return event, err
		}
	}
	frames := protobuf.LengthDelimitedFramer.NewFrameReader(resp.Body)
	frame := make([]byte, 1<<16)
	return func() (any, error) {
		var event metav1.WatchEvent
		n, err := frames.Read(frame)
		if err == nil {
			err = event.Unmarshal(frame[:n])
		}
		if err != nil {
			return nil, err
		}
		obj, err := decode(event.Object.Raw, protobufType)
		return map[string]any{"type": event.Type, "object": obj}, err
	}
}

// events reads the watch up to the first event that has the given type or
// object name, or to its end. No clock decides which events are compared.
func (p *player) events(last string, giveUp func()) answer {
	if p.nextEvent == nil {
		return answer{err: errors.New("no watch is open")}
	}
	defer time.AfterFunc(patience, giveUp).Stop()
	events := []any{}
	for {
		event, err := p.nextEvent()
		if errors.Is(err, io.EOF) {
			return answer{status: http.StatusOK, body: append(events, "end of stream")}
		}
		if err != nil {
			return answer{err: fmt.Errorf("after %d events: %w", len(events), err)}
		}
		events = append(events, event)
		if textAt(event, "type") == last || textAt(event, "object", "metadata", "name") == last {
			return answer{status: http.StatusOK, body: events}
		}
	}
}

// until repeats a GET until it has the wanted status and holds the step's text.
// Only the status counts: what it waits for is done in the background.
func (p *player) until(ctx context.Context, st step) answer {
	text := p.expand(st.body)
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		got := p.send(ctx, st)
		if st.expects(got.status) && strings.Contains(fmt.Sprint(got.body), text) {
			return answer{status: got.status}
		}
		if p.derailed || time.Now().After(deadline) {
			return answer{err: fmt.Errorf("gave up waiting at status %d", got.status)}
		}
	}
}

// pick descends into a document. An element of a list is chosen by the value
// of its name, so that discovery can be compared entry by entry.
func pick(node any, path string) any {
	for key := range strings.FieldsSeq(path) {
		switch parent := node.(type) {
		case map[string]any:
			node = parent[key]
		case []any:
			node = nil
			if i := slices.IndexFunc(parent, func(item any) bool {
				return key == cmp.Or(textAt(item, "name"), textAt(item, "resource"), textAt(item, "version"), textAt(item, "metadata", "name"), "-")
			}); i >= 0 {
				node = parent[i]
			}
		}
	}
	if node == nil {
		return absent
	}
	return node
}

func textAt(node any, path ...string) string {
	for _, key := range path {
		fields, _ := node.(map[string]any)
		node = fields[key]
	}
	text, _ := node.(string)
	return text
}

package auditlog

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/cpload/kubectl-cpload/internal/traffic"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sample() []string {
	return strings.Split(strings.TrimSpace(string(must(os.ReadFile("testdata/audit.jsonl")))), "\n")
}

// witness decodes lines with the API server's own type.
func witness(t *testing.T, lines []string) (events []Event) {
	for _, line := range lines {
		var a auditv1.Event
		if err := json.Unmarshal([]byte(line), &a); err != nil {
			t.Fatal(err)
		}
		e := Event{ID: string(a.AuditID), Stage: string(a.Stage), Call: traffic.Call{Verb: a.Verb, URI: a.RequestURI}, User: a.User.Username, Groups: a.User.Groups,
			UserAgent: a.UserAgent, Received: a.RequestReceivedTimestamp.UTC(), StageTime: a.StageTimestamp.UTC()}
		if o := a.ObjectRef; o != nil {
			e.Group, e.Resource = o.APIGroup, o.Resource
			e.Subresource, e.Namespace, e.Name = o.Subresource, o.Namespace, o.Name
		}
		if a.ResponseStatus != nil {
			e.Code = int(a.ResponseStatus.Code)
		}
		events = append(events, e)
	}
	return events
}

func collect(r io.Reader) (events []Event, tally Tally, err error) {
	tally, err = Read(context.Background(), "f", r, func(e *Event) {
		c := *e
		c.Groups = slices.Clone(e.Groups)
		events = append(events, c)
	})
	return events, tally, err
}

func quote(s string) string { return string(must(json.Marshal(s))) }

func indented(s, by string) string {
	var b bytes.Buffer
	if err := json.Indent(&b, []byte(s), "", by); err != nil {
		panic(err)
	}
	return b.String()
}

func zipped(s string) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	must(z.Write([]byte(s)))
	must(0, z.Close())
	return b.String()
}

// each puts every line into the pattern, as it is for RAW and as a JSON string for STR.
func each(lines []string, pattern, sep string) string {
	var out []string
	for _, l := range lines {
		out = append(out, strings.NewReplacer("RAW", l, "STR", quote(l), "LINE", quote(l+"\n"), "PRETTY", indented(l, "  ")).Replace(pattern))
	}
	return strings.Join(out, sep)
}

func sortedKeys(lines []string) (text string) {
	for _, line := range lines {
		var members map[string]json.RawMessage
		must(0, json.Unmarshal([]byte(line), &members))
		text += string(must(json.Marshal(members))) + "\n"
	}
	return text
}

func withBody(line string, size int) string {
	return `{"requestObject":{"items":[{"verb":"no"}],"data":"` + strings.Repeat("x", size) + `"},` + line[1:]
}

type form struct {
	name, text string
	other      int64
}

func forms() []form {
	l := sample()
	plain, commas := each(l, "RAW\n", ""), each(l, "RAW", ",")
	eventList := `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[` + commas + `]}`
	cloudWatch := `{"logStreamName":"kube-apiserver-audit-0","timestamp":1,"message":STR,"eventId":"1"}`
	aks := `{"category":"kube-audit","properties":{"log":STR,"stream":"stdout"}}`
	scheduler := `{"category":"kube-scheduler","properties":{"log":"I1225 bound {pod}"}}`
	big, others := withBody(l[0], 20<<10), l[1:]
	utf16 := func(e unicode.Endianness, b unicode.BOMPolicy) string {
		return must(unicode.UTF16(e, b).NewEncoder().String(each(l, "RAW\r\n", "")))
	}
	return []form{
		{"lines", plain, 0},
		{"no last line end", each(l, "RAW", "\n"), 0},
		{"blank lines and spaces", each(l, "\n \tRAW \n\n", ""), 0},
		{"a space in times", strings.ReplaceAll(plain, "-25T", "-25 "), 0},
		{"zones with no colon", strings.NewReplacer("-25T03", "-25T05", `Z"`, `+0200"`).Replace(plain), 0},
		{"CRLF", each(l, "RAW\r\n", ""), 0},
		{"CR", each(l, "RAW\r", ""), 0},
		{"BOMs", each(l, "\ufeffRAW\n", ""), 0},
		{"copytruncate", strings.Repeat("\x00", 999) + plain, 0},
		{"UTF-16LE", utf16(unicode.LittleEndian, unicode.UseBOM), 0},
		{"UTF-16BE", utf16(unicode.BigEndian, unicode.UseBOM), 0},
		{"gzip members", zipped(plain[:900]) + zipped(plain[900:]), 0},
		{"gzip twice", zipped(zipped(plain)), 0},
		{"pretty", each(l, "PRETTY\n", ""), 0},
		{"array", "[" + commas + "]", 0},
		{"pretty array", indented("["+commas+"]", "\t"), 0},
		{"unindented array", indented("["+commas+"]", ""), 0},
		{"EventLists", each(l, `{"kind":"EventList","items":[RAW]}`, "\n") + `{"kind":"EventList","items":null}`, 1},
		{"pretty EventList", indented(eventList, "  "), 0},
		{"items first", indented(`{"items":[`+commas+`],"kind":"EventList","metadata":{}}`, " "), 0},
		{"wrapped EventList", `{"message":` + quote(eventList) + `}`, 0},
		{"syslog", each(l, "Dec 25 03:56:46 cp-1 audit[12]: RAW\n", ""), 0},
		{"kubectl logs", each(l, "[pod/kube-apiserver-a/kube-apiserver] RAW\n", ""), 0},
		{"aws logs tail", each(l, "2026-12-25T03:56:46.542000+00:00 kube-apiserver-audit-0 RAW\n", ""), 0},
		{"aws text output", each(l, "EVENTS\t1\t2\tkube-apiserver-audit-0\tRAW\t3\n", ""), 0},
		{"S3 export", zipped(each(l, "2026-12-25T03:56:46.542Z RAW\n", "")), 0},
		{"CRI", "2026-12-25T03:56:46.5Z stdout P " + big[:16384] + "\n2026-12-25T03:56:46.5Z stdout F " + big[16384:] + "\n" +
			each(others, "2026-12-25T03:56:46.5Z stdout F RAW\n", ""), 0},
		{"Docker", `{"log":` + quote(big[:16384]) + `,"stream":"stdout"}` + "\n" + `{"log":"I1225 up\n","stream":"stderr"}` + "\n" +
			`{"log":` + quote(big[16384:]+"\n") + `,"stream":"stdout"}` + "\n" + each(others, `{"log":LINE,"stream":"stdout"}`, "\n"), 1},
		{"filter-log-events", indented(`{"events":[`+each(l, cloudWatch, ",")+`,{"timestamp":1,"message":"level=info"}],"searchedLogStreams":[{"logStreamName":"a"}]}`, "    "), 1},
		{"subscription", zipped(each(l, `{"messageType":"DATA_MESSAGE","subscriptionFilters":["a"],"logEvents":[{"id":"1","timestamp":1,"message":STR}]}`, "")), 0},
		{"messages only", indented("["+each(l, "STR", ",")+"]", "    "), 0},
		{"Insights export", "[" + each(l, `{"@timestamp":"x","@message":RAW}`, ",") + "]", 0},
		{"get-query-results", indented(`{"results":[`+each(l, `[{"field":"@message","value":STR},{"field":"@ptr","value":"x"}]`, ",")+`],"status":"Complete"}`, "    "), 0},
		{"sorted keys", sortedKeys(l), 0},
		{"trailing commas", each(l, "RAW,\n", ""), 0},
		{"logfmt", each(l, "level=info msg=STR\n", ""), 0},
		{"a quoted file", `{"file":` + quote(each(l, "Dec 25 03:56:46 cp-1: RAW\n", "")) + "}", 0},
		{"one item to a line", "{\"items\":[\n" + each(l, "RAW", ",\n") + ",\n]}", 0},
		{"other JSON", plain + `{"verb":"get","level":"info"}`, 1},
		{"AKS lines", each(l, aks+"\n", "") + scheduler, 1},
		{"AKS records", `{"records": [` + scheduler + "," + each(l, aks, ",") + `]}`, 1},
	}
}

func TestEveryFormGivesTheSameEvents(t *testing.T) {
	want := witness(t, sample())
	for _, f := range forms() {
		t.Run(f.name, func(t *testing.T) {
			for _, r := range []io.Reader{strings.NewReader(f.text), iotest.OneByteReader(strings.NewReader(f.text))} {
				got, tally, err := collect(r)
				if err != nil || tally.Bad != 0 || tally.CutOff || tally.Other != f.other || !reflect.DeepEqual(got, want) {
					t.Fatalf("%v; %+v; %d events, want the sample's %d", err, tally, len(got), len(want))
				}
			}
		})
	}
}

func TestALineCutAnywhereLosesOnlyItself(t *testing.T) {
	l := sample()
	want := witness(t, []string{l[0], l[2], l[3]})
	for _, prefix := range []string{"", "  ", "[pod/a/b] ", "2026-12-25T03:56:46Z stdout F "} {
		for n := 1; n < len(l[1]); n++ {
			for _, damaged := range []string{l[1][:n], l[1][n:]} {
				got, tally, err := collect(strings.NewReader(prefix + strings.Join([]string{l[0], damaged, l[2], l[3]}, "\n"+prefix)))
				if err != nil || !reflect.DeepEqual(got, want) || tally.Bad != 1 || tally.CutOff || !strings.HasPrefix(tally.Problems[0], "f:2: ") {
					t.Fatalf("prefix %q, line %.60q: %v; %+v", prefix, damaged, err, tally)
				}
			}
		}
	}
}

func TestDamageIsCounted(t *testing.T) {
	l := sample()
	two := l[0] + "\n" + l[1] + "\n"
	z := zipped(two)
	for _, c := range []struct {
		name, text string
		events     int64
		cutOff     bool
		problem    string
	}{
		{"last line", two + l[2][:99], 2, true, "f:3: the last record is cut off"},
		{"array", "[" + l[0] + "," + l[1] + ",", 2, true, "f:1: the last record is cut off"},
		{"batch", `{"items":[` + l[0] + "," + l[1][:99] + "\n" + two, 3, false, "f:1: the JSON is damaged"},
		{"pretty", indented(l[0], "  ")[:21] + "\n" + indented(l[1], "  "), 1, false, "f:1: the JSON is damaged"},
		{"gzip tail", z[:len(z)-4], 2, true, "f:2: the gzip data is cut off"},
		{"after gzip", z + two, 2, false, "f:2: what follows the gzip data"},
		{"text", "secret\r\n" + two, 2, false, "f:1: not JSON"},
		{"stray byte", l[0] + "\n" + strings.Replace(l[1], `"username":"`, `"username":"`+"\xe9", 1), 1, false, "f:2: a value here is not UTF-8 text; convert the file with `iconv"},
		{"a comment", "// exported today\n" + two, 2, false, "f:1: not JSON"},
		{"no ID", two + strings.Replace(l[2], "auditID", "secret", 1), 2, false, "f:3: an audit event with no auditID"},
		{"in a quoted list", two + quote(`{"items":[`+l[2]+",\n"+l[3][:200]), 3, false, "f:3: the quoted record is not valid JSON"},
		{"too deep", strings.Repeat(`{"a":`, maxDepth+2) + "\n" + two, 2, false, "f:1: the JSON is damaged"},
		{"no time", strings.Replace(two, `"stageTimestamp":"2`, `"stageTimestamp":"secret`, 1), 1, false, "f:1: an audit event with no stageTimestamp"},
		{"short message", `{"message":` + quote(l[0][:30]) + "}\n" + two, 2, false, "f:1: the quoted record is not valid JSON"},
		{"too large", "[" + quote(withBody(l[0], maxHeld)) + "," + withBody(l[1], maxHeld) + "]", 1, false, "f:1: a value of more than 16 MiB"},
	} {
		_, tally, err := collect(strings.NewReader(c.text))
		if err != nil || tally.Events != c.events || tally.Bad != 1 || tally.CutOff != c.cutOff ||
			!strings.HasPrefix(tally.Problems[0], c.problem) || strings.Contains(tally.Problems[0], "secret") {
			t.Errorf("%s: %v; %+v", c.name, err, tally)
		}
	}
}

func TestUnreadableFormsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`2017-03-21T03:57:09Z AUDIT: id="c939" ip="127.0.0.1" method="GET"`:                   "legacy text",
		"---\ninsertId: a\nprotoPayload:\n  serviceName: k8s.io\n":                            "--format=json",
		`{"tables":[{"name":"PrimaryResult","columns":[{"name":"AuditId"}],"rows":[["1"]]}]}`: "az monitor",
		"@timestamp,@message\n1,\"" + strings.ReplaceAll(sample()[0], `"`, `""`) + "\"\n":     "CSV",
		"PK\x03\x04...":       "zip",
		"\x28\xb5\x2f\xfd...": "zstd",
		"{\x00\"\x00a\x00":    "iconv",
		"BZh91AY":             "bzip2",
		zipped(strings.Repeat("\x00", 257) + "ustar\x0000" + sample()[0]): "tar",
		"version: 1\nspec:\n  requests:\n  - staleList: {}\n":             "import kperf",
		"apiVersion: cpload/v1\nkind: LoadProfile\n":                      "cpload run",
		"apiVersion: audit.k8s.io/v1\nkind: Policy\n":                     "audit policy",
	} {
		if _, _, err := collect(strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), "f: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
	if _, tally, err := collect(strings.NewReader("")); err != nil || !reflect.DeepEqual(tally, Tally{}) {
		t.Errorf("empty input: %v; %+v", err, tally)
	}
}

func TestTheImpersonatedUserWins(t *testing.T) {
	line, as := sample()[0], `"impersonatedUser":{"username":"jo","groups":["a","b"]}`
	got, _, _ := collect(strings.NewReader("{" + as + "," + line[1:] + "\n" + line[:len(line)-1] + "," + as + "}\n" + line))
	if len(got) != 3 || got[0].User != "jo" || !slices.Equal(got[0].Groups, []string{"a", "b"}) || !reflect.DeepEqual(got[0], got[1]) || got[2].User == "jo" {
		t.Errorf("got %+v", got)
	}
}

func TestFailureAndCancellationAreErrors(t *testing.T) {
	disk := errors.New("disk")
	for _, text := range []string{"", sample()[0], zipped(sample()[0])[:99]} {
		if _, _, err := collect(io.MultiReader(strings.NewReader(text), iotest.ErrReader(disk))); !errors.Is(err, disk) {
			t.Errorf("got %v, want the reader's error", err)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if _, err := Read(ctx, "f", &endless{text: sample()[0]}, func(*Event) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
}

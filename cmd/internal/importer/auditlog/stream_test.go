package auditlog

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"
)

// endless repeats its text.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func repeated(text string, times int) io.Reader {
	return io.LimitReader(&endless{text: text}, int64(len(text)*times))
}

func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestMemoryDoesNotGrowWithTheLog(t *testing.T) {
	const events = 30_000 // over 30 MB
	line := sample()[1]
	for name, r := range map[string]io.Reader{
		"lines":       repeated(line+"\n", events),
		"one wrapper": io.MultiReader(strings.NewReader(`{"a":[{"b":{"c":[`), repeated(line+",", events-1), strings.NewReader(line+"]}}]}")),
	} {
		before, seen := liveHeap(), 0
		tally, err := Read(context.Background(), "f", r, func(*Event) {
			if seen++; seen%10_000 == 0 {
				if grown := liveHeap() - before; grown > 2<<20 {
					t.Errorf("%s: the heap has grown by %d bytes after %d events", name, grown, seen)
				}
			}
		})
		if err != nil || tally.Events != events || tally.Bad != 0 {
			t.Errorf("%s: %v; %+v", name, err, tally)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, form := range forms() {
		f.Add([]byte(form.text[:min(len(form.text), 1500)]))
	}
	f.Add([]byte(gkeEntry("io.k8s.core.v1.pods.get", "core/v1/namespaces/a/pods/b")))
	f.Fuzz(func(t *testing.T, data []byte) {
		events, tally, _ := collect(bytes.NewReader(data))
		if int64(len(events)) != tally.Events || len(tally.Problems) != int(min(tally.Bad, maxProblems)) || (tally.CutOff && tally.Bad == 0) {
			t.Fatalf("%d events; %+v", len(events), tally)
		}
		for _, e := range events {
			if e.ID == "" && e.Form != GKE || e.Verb == "" || e.Received.IsZero() && e.StageTime.IsZero() || !utf8.ValidString(e.User) {
				t.Fatalf("incomplete event %+v", e)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for name, pattern := range map[string]string{"lines": "RAW\n", "cloudwatch": `{"timestamp":1,"message":STR}` + "\n"} {
		text := strings.Repeat(each(sample(), pattern, ""), 1000)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				must(Read(context.Background(), "f", strings.NewReader(text), func(*Event) {}))
			}
		})
	}
}

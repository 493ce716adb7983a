package wire

import (
	"bytes"
	standard "compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/cpload/kubectl-cpload/internal/check"
)

func TestTheEndOfAServersGzipIsRecognized(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, open := range map[string]func(io.Writer) (io.WriteCloser, error){
		"kube-apiserver": func(w io.Writer) (io.WriteCloser, error) { return standard.NewWriterLevel(w, standard.BestSpeed) },
		"the core":       func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) },
	} {
		for items := 1; items < 20_000; items += 1 + items/3 {
			var packed bytes.Buffer
			w, _ := open(&packed)
			var plain int64
			for range items {
				n, _ := fmt.Fprintf(w, `{"metadata":{"uid":"%x"}},`, random.Uint64())
				plain += int64(n)
			}
			check.Must(t, w.Close())
			stream := packed.Bytes()
			if length, whole := GzipLength(stream, stream, int64(len(stream))); !IsServersGzip(stream) || !whole || length != plain {
				t.Fatalf("%s, %d items: %d bytes, and whole is %t", name, items, length, whole)
			}
			if _, whole := GzipLength(stream, stream[:len(stream)/2], int64(len(stream)/2)); whole {
				t.Errorf("%s, %d items: half of it is whole", name, items)
			}
		}
	}
}

func TestTheEndOfAListIsToldFromThatOfAnItem(t *testing.T) {
	for tail, want := range map[string]bool{
		`"v"}}]}` + "\n": true, `}],"kind":"WidgetList","metadata":{"continue":"","resourceVersion":"7"}}`: true,
		`"data":{"k":"v"}}`: false, `"managedFields":[{}]},"data":{}}`: false, `"conditions":[],"phase":"Pending"}}`: false,
	} {
		check.Equal(t, tail, EndsAList([]byte(tail)), want)
	}
}

func FuzzEndsOfLists(f *testing.F) {
	f.Add([]byte(`{"items":[{"a":[]},{}],"kind":"WidgetList"}`))
	f.Add([]byte("k8s\x00\x12\x04\x12\x00\x12\x00"))
	f.Fuzz(func(t *testing.T, body []byte) {
		if length, whole := GzipLength(body, body, int64(len(body))); whole && length > mostInflation*int64(len(body)) {
			t.Errorf("%d bytes are said to hold %d", len(body), length)
		}
		if n, _ := CountItems(body); n > len(body)/2 {
			t.Errorf("%d bytes are said to hold %d items", len(body), n)
		}
		if list := fmt.Appendf(nil, `{"items":[%s]}`, body); json.Valid(list) && bytes.HasSuffix(body, []byte("}")) && !EndsAList(list) {
			t.Errorf("%s is said to be cut short", list)
		}
	})
}

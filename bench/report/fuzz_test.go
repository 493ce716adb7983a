package report

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/cpload/kubectl-cpload/bench"
)

func savedDocuments(t testing.TB) [][]byte {
	var all [][]byte
	for _, name := range []string{
		"v1/result", "v1/comparison", "v1/search", "v1/sweep", "v1/behaviours", "v1/merged",
		"7a799fb/usage", "7a799fb/subject", "7a799fb/clone", "7a799fb/comparison", "7a799fb/search",
	} {
		data, err := os.ReadFile("../testdata/" + name + ".json")
		var compact bytes.Buffer
		if err == nil {
			err = json.Compact(&compact, data)
		}
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, compact.Bytes())
	}
	// The stored samples have none of what these hold.
	first, _ := bench.Read("first", all[0]) // the samples open, as bench tests
	var nights []bench.Side
	for i := range 5 {
		r := replicas(unchanged)
		r.Runs[0].ID, r.Profile = strconv.Itoa(i), first.(*bench.Result).Profile
		r.Profile.Spec.Thresholds = nil
		nights = append(nights, bench.Side{Result: r})
	}
	trend, err := bench.NewTrend(bench.DefaultRule(), nights...)
	for _, doc := range []bench.Document{nights[0].Result, trend} {
		data, marshalErr := json.Marshal(doc)
		_, readErr := bench.Read("new", data)
		if err := errors.Join(err, marshalErr, readErr); err != nil {
			t.Fatal(err)
		}
		all = append(all, data)
	}
	return all
}

// showsSafely checks that whatever can be read can be written, in every format that fits.
func showsSafely(t *testing.T, data []byte) {
	doc, err := bench.Read("in", data)
	if err != nil {
		return
	}
	for _, format := range Formats(doc) {
		var out bytes.Buffer
		if err := Write(&out, doc, format); err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		switch text := out.Bytes(); {
		case bytes.ContainsAny(text, "\x1b\x00"):
			t.Errorf("%s has a control character", format)
		case len(text) > 1<<20+100*len(data):
			t.Errorf("%s takes %d bytes for %d", format, len(text), len(data))
		case format == "html" && bytes.Contains(text, []byte("<script")):
			t.Error("the page has a script")
		case format == "junit":
			err = xml.Unmarshal(text, new(struct{}))
		case format == "json":
			_, err = bench.Read("out", text)
		}
		if err != nil {
			t.Errorf("%s cannot be read back: %v", format, err)
		}
	}
}

func FuzzResultText(f *testing.F) {
	for _, document := range savedDocuments(f) {
		f.Add(document)
	}
	f.Add([]byte("apiVersion: cpload/v1\nkind: Sweep\nflags: [a]\npoints: []\n"))
	f.Fuzz(showsSafely)
}

var scalarField = regexp.MustCompile(`"(\w+)":("(?:[^"\\]|\\.)*"|[^"\[{,}]+)`)

// FuzzResultFields changes a field wherever it occurs, which reaches the writers far more often than changing bytes does.
func FuzzResultFields(f *testing.F) {
	documents := savedDocuments(f)
	for i, value := range []string{"0", "-1", "1e308", "9223372036854775807", "1e-320", `"\u001b<script>"`, `""`, "null"} {
		f.Add(uint8(i), uint8(17*i), value)
	}
	f.Fuzz(func(t *testing.T, document, field uint8, value string) {
		data := documents[int(document)%len(documents)]
		names := fieldNames(data)
		showsSafely(t, withField(data, names[int(field)%len(names)], value))
	})
}

func fieldNames(data []byte) (names []string) {
	for _, match := range scalarField.FindAllSubmatch(data, -1) {
		names = append(names, string(match[1]))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func withField(data []byte, name, value string) []byte {
	key := []byte(`"` + name + `":`)
	return scalarField.ReplaceAllFunc(data, func(field []byte) []byte {
		if bytes.HasPrefix(field, key) {
			return append(slices.Clone(key), value...)
		}
		return field
	})
}

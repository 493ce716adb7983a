package load

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/result"
)

func packed(plain string, level int) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, level)
	_, _ = io.WriteString(w, plain)
	w.Close()
	return out.String()
}

func TestAListThatIsCutShortFails(t *testing.T) {
	half := func(text string) string { return text[:len(text)/2] }
	firstItem := func(list string) string {
		item := gjson.Get(list, "items.0")
		return list[:item.Index+len(item.Raw)]
	}
	// An API server compresses at the fastest level, and a gateway at another.
	for name, c := range map[string]struct {
		change func(list string) string
		whole  bool
	}{
		"whole":                     {func(l string) string { return l }, true},
		"whole, in gzip":            {func(l string) string { return packed(l, gzip.BestSpeed) }, true},
		"whole, in a gateway's":     {func(l string) string { return packed(l, 6) }, true},
		"half of its gzip":          {change: func(l string) string { return half(packed(l, gzip.BestSpeed)) }},
		"half of a gateway's gzip":  {change: func(l string) string { return half(packed(l, 6)) }},
		"after its first item":      {change: firstItem},
		"the same, compressed anew": {change: func(l string) string { return packed(firstItem(l), gzip.BestSpeed) }},
		"the same, and closed":      {change: func(l string) string { return firstItem(l) + "]}" }},
		"to no items":               {change: func(l string) string { return l[:strings.Index(l, "[")] + "[]}" }},
	} {
		scenario(t, name, func(t *testing.T) {
			server, plain := new(fakeServer), 0
			server.intercept = func(r *http.Request, _ int) (*http.Response, error) {
				list, _ := io.ReadAll(server.serve(r).Body)
				plain = len(list)
				body := c.change(string(list))
				if body[0] != '{' {
					return answer(200, body, "Content-Encoding", "gzip"), nil
				}
				return answer(200, body), nil
			}
			totals := server.run(t, `duration: 1s, objects: [{name: o, resource: cm, count: 100, size: 3Ki}],
  clients: [{name: c, `+even+`rate: 10, requests: [{verb: list, objects: o}]}]`).Totals
			if c.whole {
				check.Equal(t, "succeeded, and plain bytes", [2]int64{totals.Succeeded, totals.PlainBytes}, [2]int64{10, 10 * int64(plain)})
				return
			}
			check.Equal(t, "bad responses", totals.Rejections[result.CauseBadResponse], 10)
			check.Equal(t, "no bytes that never came", totals.PlainBytes <= 10*int64(plain), true)
		})
	}
}

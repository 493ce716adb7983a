package auditlog

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/internal/textfile"
)

const (
	formPrefix     = "log shipper's prefix"
	formEventList  = "EventList"
	formCloudWatch = "EKS CloudWatch export"
	formInsights   = "CloudWatch Logs Insights results"
	formAKS        = "AKS diagnostic log"
	formDocker     = "Docker json-file log"

	maxWrappers = 4
)

// listForms holds the keys, quoted, whose value is a list of records.
var listForms = map[string]string{
	`"items"`:     formEventList,
	`"events"`:    formCloudWatch,
	`"logEvents"`: formCloudWatch,
	`"results"`:   formInsights,
	`"records"`:   formAKS,
}

// place is where a record was found.
type place struct {
	line   int64
	listed bool   // in a list
	spread bool   // over several lines
	form   string // of the outermost wrapper
	depth  int    // of wrappers
}

func (l *log) reject(at place, cause string) {
	if at.listed {
		l.bad(at.line, cause)
	} else {
		l.badLine(at.line, cause)
	}
}

func (l *log) record(raw []byte, at place) {
	if len(raw) > maxEvent {
		l.reject(at, fmt.Sprintf("a record of more than %d MiB", maxEvent>>20))
		return
	}
	l.parse(string(raw), at)
}

func valid(s string) bool {
	// gjson is the faster, but it recurses without limit, so it gets only what cannot nest very deep.
	if len(s) <= bufferSize {
		return gjson.Valid(s)
	}
	return json.Valid([]byte(s))
}

// parse takes the text of a record: an event, or something wrapped around one.
func (l *log) parse(text string, at place) {
	if !valid(text) {
		l.reject(at, "not valid JSON")
		return
	}
	decoded, err := l.parts.Decode([]byte(text))
	if err != nil {
		l.reject(at, textfile.ErrMixed.Error())
		return
	}
	text = string(decoded)
	v := gjson.Parse(text)
	if v.Type == gjson.String {
		l.unwrap(v, at, "events as JSON strings")
		return
	}
	f := &l.fields
	f.reset()
	v.ForEach(func(k, m gjson.Result) bool {
		f.set(k.Str, m)
		return true
	})
	switch lack := f.lacks(); {
	case lack == "":
		l.event(at)
	case f.ID != "" || f.URI != "":
		l.reject(at, "an audit event with no "+lack)
	default:
		l.wrapper(v, at)
	}
}

func (l *log) event(at place) {
	switch {
	case at.form != "":
		l.saw(at.form)
	case at.listed && l.batch != "":
		l.saw(l.batch)
	case at.listed:
		l.saw("JSON array")
	case at.spread:
		l.saw("pretty-printed JSON")
	default:
		l.saw("JSON Lines")
	}
	if l.afterPrefix == at.line {
		l.saw(formPrefix)
	}
	l.Events++
	l.visit(&l.fields.Event)
}

// wrapper takes an object that is not an event itself.
func (l *log) wrapper(v gjson.Result, at place) {
	if m := v.Get("message"); m.Exists() {
		form := "events in a message field"
		if v.Get("timestamp").Type == gjson.Number {
			form = formCloudWatch
		}
		l.unwrap(m, at, form)
	} else if m := v.Get("properties.log"); m.Exists() {
		switch category := v.Get("category").Str; {
		case category != "" && !strings.HasPrefix(category, "kube-audit"):
			l.Other++
		case category != "" && !mayHoldEvent(m.Raw):
			l.reject(at, "a kube-audit record with no audit event")
		default:
			l.unwrap(m, at, formAKS)
		}
	} else if m := v.Get("log"); m.Exists() {
		// Docker splits a long line, and only the last piece has the line end.
		last := strings.HasSuffix(m.Str, "\n")
		if at.depth == 0 && v.Get("stream").Str == "stdout" && (len(l.pieces) > 0 || !last && len(m.Str) >= dockerPiece && !valid(m.Str)) {
			l.piece(at.line, []byte(m.Str), last, formDocker)
		} else {
			l.unwrap(m, at, formDocker)
		}
	} else if m := v.Get(`\@message`); m.Exists() {
		l.unwrap(m, at, formInsights)
	} else if field := v.Get("field").Str; field != "" && at.listed {
		// Any other cell of an Insights row is no record of its own.
		if field == "@message" {
			l.unwrap(v.Get("value"), at, formInsights)
		}
	} else if items := v.Get("items"); v.Get("kind").Str == "EventList" {
		items.ForEach(func(_, item gjson.Result) bool {
			if item.Type != gjson.Null {
				l.unwrap(item, at, formEventList)
			}
			return true
		})
	} else {
		if v.Get("protoPayload").Exists() {
			l.foreign = errGKE
		} else if v.Get("AuditId").Exists() {
			l.foreign = errAKSTable
		}
		l.reject(at, "JSON, but not an audit event")
	}
}

// dockerPiece is below the 16 KiB at which Docker splits a line.
const dockerPiece = 8 << 10

// mayHoldEvent tells an event, even a damaged one, from a line of another log.
func mayHoldEvent(s string) bool {
	return strings.Contains(s, `auditID"`) || strings.Contains(s, `auditID\`) || strings.Contains(s, `audit.k8s.io/v1`)
}

// unwrap takes what a wrapper holds: an object, or a line of text.
func (l *log) unwrap(v gjson.Result, at place, form string) {
	if at.depth++; at.depth > maxWrappers {
		l.reject(at, "too many wrappers around an event")
		return
	}
	if at.form == "" {
		at.form = form
	}
	if v.IsObject() {
		l.parse(v.Raw, at)
	} else {
		l.wrappedLine(v.Str, at)
	}
}

func (l *log) wrappedLine(text string, at place) {
	start := strings.IndexByte(text, '{')
	switch {
	case start == 0 && !valid(text):
		l.reject(at, "the wrapped record is not valid JSON; the exporter may have cut it short")
	case start >= 0 && mayHoldEvent(text):
		l.parse(text[start:], at)
	default:
		l.Other++
	}
}

// piece joins the pieces into which a container runtime has split a line.
func (l *log) piece(line int64, b []byte, last bool, form string) {
	if len(l.pieces) == 0 {
		l.piecesLine = line
	}
	l.pieces = appendBounded(l.pieces, b)
	if !last {
		return
	}
	whole := l.pieces
	l.pieces = l.pieces[:0]
	l.record(whole, place{line: l.piecesLine, form: form, depth: 1})
}

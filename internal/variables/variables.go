// Package variables fills in $(NAME) in the string values of a JSON document.
//
// A value is only ever data: it is encoded where it lands, and never searched for more variables.
package variables

import (
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/tidwall/gjson"
)

var reference = regexp.MustCompile(`\$\(([^()]*)\)`)

// Value is what a variable stands for.
type Value struct {
	Text string
	// Bare says that Text is a JSON number or boolean, which it stays where it is a whole value.
	Bare bool
}

// Number returns the value of a whole number.
func Number(n int64) Value { return Value{strconv.FormatInt(n, 10), true} }

// Replace returns text with each $(NAME) that valueOf knows filled in.
func Replace(text string, valueOf func(name string) (string, bool)) string {
	return reference.ReplaceAllStringFunc(text, func(written string) string {
		if value, known := valueOf(written[2 : len(written)-1]); known {
			return value
		}
		return written
	})
}

// Template is a JSON document with holes.
type Template struct {
	holes []hole
	tail  []byte
}

type hole struct {
	before []byte
	name   string
	// whole says that the variable is all of a value, and so brings its own quotes, if any.
	whole bool
}

// Compile finds the variables in a valid document. One that isVariable does not accept stays as written.
func Compile(document []byte, isVariable func(name string) bool) *Template {
	t := new(Template)
	t.add(gjson.ParseBytes(document), isVariable)
	return t
}

func (t *Template) add(value gjson.Result, isVariable func(string) bool) {
	switch {
	case value.Type == gjson.String:
		t.addString(value.Str, isVariable)
	case value.IsObject() || value.IsArray():
		t.tail = append(t.tail, value.Raw[0])
		first := true
		value.ForEach(func(key, inner gjson.Result) bool {
			if !first {
				t.tail = append(t.tail, ',')
			}
			first = false
			if value.IsObject() {
				t.tail = append(append(t.tail, key.Raw...), ':')
			}
			t.add(inner, isVariable)
			return true
		})
		t.tail = append(t.tail, value.Raw[0]+2) // the closing bracket or brace
	default:
		t.tail = append(t.tail, value.Raw...)
	}
}

func (t *Template) addString(text string, isVariable func(string) bool) {
	open := func(name string, whole bool) {
		t.holes, t.tail = append(t.holes, hole{t.tail, name, whole}), nil
	}
	matches, done := reference.FindAllStringSubmatchIndex(text, -1), 0
	if len(matches) == 1 && matches[0][1]-matches[0][0] == len(text) && isVariable(text[2:len(text)-1]) {
		open(text[2:len(text)-1], true)
		return
	}
	t.tail = append(t.tail, '"')
	for _, at := range matches {
		if name := text[at[2]:at[3]]; isVariable(name) {
			t.tail, done = appendEscaped(t.tail, text[done:at[0]]), at[1]
			open(name, false)
		}
	}
	t.tail = append(appendEscaped(t.tail, text[done:]), '"')
}

// Names returns the variables in the order in which they stand, with repeats.
func (t *Template) Names() []string {
	names := make([]string, len(t.holes))
	for i, h := range t.holes {
		names[i] = h.name
	}
	return names
}

// Fill returns the document with each variable's value.
func (t *Template) Fill(valueOf func(name string) Value) []byte {
	size := len(t.tail)
	for _, h := range t.holes {
		size += len(h.before) + 32
	}
	out := make([]byte, 0, size)
	for _, h := range t.holes {
		out = append(out, h.before...)
		if value := valueOf(h.name); h.whole && !value.Bare {
			out = append(appendEscaped(append(out, '"'), value.Text), '"')
		} else {
			out = appendEscaped(out, value.Text)
		}
	}
	return append(out, t.tail...)
}

func appendEscaped(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // a string always marshals
			return append(out, quoted[1:len(quoted)-1]...)
		}
	}
	return append(out, text...)
}

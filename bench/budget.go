package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// A saved document spells out its fields, so its text is about as large as its values are in memory. Items that are
// left empty are not: "{}," stands for a run of over a kilobyte. The budget follows the file's size, so that no
// document that a release saved is refused, however many runs it has.
const (
	freeBytes = 16 << 20
	maxGrowth = 4
)

var errSwells = fmt.Errorf("it has so many empty items that it would take more than %d times its size in memory, which no saved result does", maxGrowth)

// checkGrowth refuses valid JSON that would swell when read into doc, before any of it is.
func checkGrowth(data gjson.Result, doc Document) error {
	if !newBudget(freeBytes+maxGrowth*int64(len(data.Raw))).affords(reflect.TypeOf(doc), data) {
		return errSwells
	}
	return nil
}

type budget struct {
	left   int64
	fields map[reflect.Type]map[string]reflect.Type
}

func newBudget(bytes int64) *budget {
	return &budget{bytes, map[reflect.Type]map[string]reflect.Type{}}
}

// affords charges for the memory that a value of type t points to.
func (b *budget) affords(t reflect.Type, value gjson.Result) bool {
	allocate := func(_, item gjson.Result) bool {
		b.left -= int64(t.Elem().Size())
		return b.affords(t.Elem(), item)
	}
	switch kind := t.Kind(); {
	case value.Type != gjson.JSON || t == reflect.TypeFor[json.RawMessage]():
	case kind == reflect.Pointer:
		allocate(value, value)
	case kind == reflect.Slice || kind == reflect.Map:
		value.ForEach(allocate)
	case kind == reflect.Struct:
		if fields := b.fieldsOf(t); len(fields) > 0 {
			value.ForEach(func(key, inner gjson.Result) bool {
				field, known := fields[foldKey(key.Str)]
				return !known || b.affords(field, inner)
			})
		}
	}
	return b.left >= 0
}

// fieldsOf returns the fields that can hold more, by their keys. A profile's have yaml tags.
func (b *budget) fieldsOf(t reflect.Type) map[string]reflect.Type {
	if b.fields[t] == nil {
		b.fields[t] = map[string]reflect.Type{}
		for _, f := range reflect.VisibleFields(t) {
			switch f.Type.Kind() {
			case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Struct:
				if key, _, _ := strings.Cut(cmp.Or(f.Tag.Get("json"), f.Tag.Get("yaml")), ","); f.IsExported() {
					b.fields[t][foldKey(cmp.Or(key, f.Name))] = f.Type
				}
			default:
			}
		}
	}
	return b.fields[t]
}

// foldKey maps every spelling that a decoder takes for a key to one.
func foldKey(key string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, key)
}

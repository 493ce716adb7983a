// Package release holds what each release promised to programs written against it.
package release

import (
	"reflect"
	"strings"
	"testing"
)

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("a constant is now %v, and was %v", got, want)
	}
}

// field checks that S still has the field, with the type F and the same name in a file.
func field[S, F any](t *testing.T, name string, tag reflect.StructTag) {
	t.Helper()
	owner := reflect.TypeFor[S]()
	got, ok := owner.FieldByName(name)
	if !ok || len(got.Index) != 1 || got.Type != reflect.TypeFor[F]() {
		t.Errorf("%s no longer has a field %s of the type %s", owner, name, reflect.TypeFor[F]())
	}
	for _, key := range []string{"json", "yaml"} {
		now, _, _ := strings.Cut(got.Tag.Get(key), ",")
		if then, _, _ := strings.Cut(tag.Get(key), ","); now != then {
			t.Errorf("%s.%s is now %q in %s, and was %q", owner, name, now, key, then)
		}
	}
}

package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// heldError names objects that are all deleted already, and wait for their finalizers.
type heldError struct{ error }

// OnlyHeld reports whether finalizers hold all that one or more removals left, so that deleting it again cannot help.
func OnlyHeld(err error) bool {
	if joined, is := err.(interface{ Unwrap() []error }); is {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !OnlyHeld(err) })
	}
	_, held := errors.AsType[heldError](err)
	return held
}

// explainFinalizers makes an error of the lines that name what is left. whole says that nothing else is.
func explainFinalizers(lines []string, left []Object, whole bool) error {
	holds := map[string]int{}
	for _, o := range left {
		if !o.Deleting || len(o.Finalizers) == 0 {
			whole = false
			continue
		}
		for _, name := range o.Finalizers {
			holds[name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(holds)) {
		lines = append(lines, fmt.Sprintf("the finalizer %q holds %d of them; its controller must run, and they then go by themselves",
			name, holds[name]))
	}
	err := errors.New(strings.Join(lines, "\n  "))
	if whole {
		return heldError{err}
	}
	return err
}

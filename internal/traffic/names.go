package traffic

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cpload/kubectl-cpload/internal/safetext"
)

// MaxName is the longest name of a group or a set, in bytes.
const MaxName = 63

// Names hands out names that a profile accepts and that differ, in any letter case. It holds those taken, in lower case.
type Names map[string]bool

// Take returns the name that is wanted, or one like it with a number.
func (taken Names) Take(wanted string) string {
	name := cmp.Or(strings.TrimSpace(Clip(wanted, MaxName)), "unknown")
	for stem, n := Clip(name, MaxName-len("-10000")), 2; taken[strings.ToLower(name)]; n++ {
		name = stem + "-" + strconv.Itoa(n)
	}
	taken[strings.ToLower(name)] = true
	return name
}

// Clip returns a copy of at most limit bytes of text, in which nothing acts on a terminal or ends a line.
func Clip(text string, limit int) string {
	return safetext.Cut(safetext.Line(text[:min(len(text), limit+utf8.UTFMax)]), limit)
}

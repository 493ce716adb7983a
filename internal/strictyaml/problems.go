package strictyaml

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/cpload/kubectl-cpload/internal/safetext"
)

const (
	maxProblemsShown = 50
	maxQuoted        = 80
	// maxMessage is for another parser's error, which may quote a whole value.
	maxMessage = 8 << 10
)

// Problem is one thing wrong with one field.
type Problem struct {
	Line    int    // 0 if unknown
	Path    string // like spec.clients[0].burst; empty for the whole document
	Message string
}

// Problems collects what is wrong with a value.
type Problems []Problem

// Addf records a problem with the field at path.
func (ps *Problems) Addf(path, format string, args ...any) {
	*ps = append(*ps, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

// In returns an error with one "SOURCE:LINE: PATH: MESSAGE" line for each
// problem, without the parts that are unknown, or nil if there is none.
func (ps Problems) In(source string) error {
	if len(ps) == 0 {
		return nil
	}
	return &Error{source, slices.SortedStableFunc(slices.Values(ps), func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })}
}

// Error is the problems of one source, in the order of their lines.
type Error struct {
	Source   string
	Problems Problems
}

func (e *Error) Error() string {
	source, sorted := e.Source, e.Problems
	var lines []string
	for _, p := range sorted[:min(len(sorted), maxProblemsShown)] {
		place := source
		if source != "" && p.Line > 0 {
			place += ":" + strconv.Itoa(p.Line)
		}
		parts := slices.DeleteFunc([]string{place, p.Path, safetext.Abridge(p.Message, maxMessage)}, func(s string) bool { return s == "" })
		lines = append(lines, safetext.Line(strings.Join(parts, ": ")))
	}
	if rest := len(sorted) - len(lines); rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more problems", rest))
	}
	return strings.Join(lines, "\n")
}

// Quote makes a user's text fit for a message: quoted, escaped and short.
func Quote(s string) string {
	return strconv.Quote(shorten(s))
}

func shorten(s string) string { return safetext.Abridge(s, maxQuoted) }

// fold maps the spellings of a name (rampTo, ramp-to, RAMP_TO) to one.
func fold(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, s)
}

// Nearest returns the name that word most likely stands for, or "" if none is close.
func Nearest(word string, names []string) string {
	word = fold(shorten(word))
	best, bestDistance := "", maxQuoted
	for _, name := range names {
		folded := fold(shorten(name))
		distance := levenshtein.ComputeDistance(word, folded)
		near := distance <= max(2, len(word)/3) && distance < len(word) ||
			min(len(word), len(folded)) >= 3 && (strings.Contains(folded, word) || strings.Contains(word, folded))
		// Among equals, one of the same length is likelier: two letters were swapped.
		if near && (distance < bestDistance || distance == bestDistance && len(folded) == len(word) && len(fold(best)) != len(word)) {
			best, bestDistance = name, distance
		}
	}
	return best
}

// Suggest is the way out of an unknown word: the nearest name, or else all of them.
func Suggest(word string, names []string) string {
	const maxListed = 20
	if near := Nearest(word, names); near != "" {
		return "did you mean " + Quote(near) + "?"
	}
	if len(names) == 0 {
		return "none is defined"
	}
	if len(names) > maxListed {
		names = append(names[:maxListed:maxListed], "...")
	}
	return "choose from " + strings.Join(names, ", ")
}

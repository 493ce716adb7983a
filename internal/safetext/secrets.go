package safetext

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	// shortest keeps a tiny value from mangling ordinary words. One below it is looked for only between quotes.
	shortest = 6
	// chunk is the length of the pieces by which a long value is known, so that a part of it is found too.
	chunk = 16
	// layers is how many encodings deep a value is looked for, as in JSON in an annotation of a quoted object.
	layers = 4
	// head is the length of the start of a piece that rules most places out. No piece is shorter.
	head = 4
)

// Secrets are values to keep out of messages. The zero value holds none, and is safe for concurrent use.
type Secrets struct {
	mu sync.RWMutex
	// lengths has, for each head, a bit for the length of each piece that starts with it.
	lengths map[string]uint32
	pieces  map[string]bool
}

// part finds what may be repeated without the text around it: a value after = or :, or a word that has a digit.
var part = regexp.MustCompile(`[=:][ "'\\]*([^\s"'\\=:@/,;&{}\[\]]{6,})|([\w+-]*\d[\w+-]*)`)

// Add notes values, with their parts, and with what they say if they are base64.
func (s *Secrets) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pieces == nil {
		s.lengths, s.pieces = map[string]uint32{}, map[string]bool{}
	}
	for _, value := range values {
		s.add(value)
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && utf8.Valid(decoded) {
			s.add(string(decoded))
		}
	}
}

func (s *Secrets) add(value string) {
	if value = strings.TrimSpace(value); len(value) < shortest {
		if len(value) > 2 {
			s.addPieces(`"` + value + `"`)
			s.addPieces(`"` + base64.StdEncoding.EncodeToString([]byte(value)) + `"`)
		}
		return
	}
	s.addPieces(value)
	for _, match := range part.FindAllStringSubmatch(value, -1) {
		if word := match[1] + match[2]; len(word) >= shortest {
			s.addPieces(word)
		}
	}
}

func (s *Secrets) addPieces(value string) {
	size := min(len(value), chunk)
	for at := 0; at < len(value); at += size {
		piece := value[min(at, len(value)-size):][:size]
		s.pieces[piece] = true
		s.lengths[piece[:head]] |= 1 << size
	}
}

// Hide returns text without the secrets, whether they are plain, escaped, or in base64 or hexadecimal.
func (s *Secrets) Hide(text string) string { return blank(text, s.spans(text)) }

// HideEchoes is Hide for a server's message, which also loses the values and objects that it quotes.
// Those may hold what no list knows of, such as a password that an operator or a webhook put there.
func (s *Secrets) HideEchoes(message string) string {
	return blank(message, append(s.spans(message), echoes(message)...))
}

// span is a stretch of a text, from its first byte to the one after its last.
type span struct{ from, to int }

func blank(text string, spans []span) string {
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	var out strings.Builder
	done := 0
	for i, s := range spans {
		if i == 0 || s.from > done {
			out.WriteString(text[done:s.from] + "[redacted]")
		}
		done = max(done, s.to)
	}
	return out.String() + text[done:]
}

func (s *Secrets) spans(text string) []span {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.pieces) == 0 {
		return nil
	}
	return s.find(text, layers)
}

func (s *Secrets) find(text string, depth int) []span {
	found := s.findPlain(text)
	if depth == 0 {
		return found
	}
	for _, e := range escapings {
		if plain, origin := e.undo(text); origin != nil {
			for _, at := range s.find(plain, depth-1) {
				found = append(found, span{origin[at.from], origin[at.to]})
			}
		}
	}
	for _, at := range encoded.FindAllStringIndex(text, -1) {
		// What was never encoded decodes to noise, which is not worth as deep a look.
		holds := func(plain string) bool { return len(s.find(plain, max(depth-2, 0))) > 0 }
		if slices.ContainsFunc(decodings(text[at[0]:at[1]]), holds) {
			found = append(found, span{at[0], at[1]})
		}
	}
	return found
}

// findPlain takes the whole word that a piece is in, since the rest of it may be a piece that was cut short.
func (s *Secrets) findPlain(text string) (found []span) {
	var last span
	for at := 0; at+head <= len(text); at++ {
		lengths := s.lengths[text[at:at+head]]
		for size := min(chunk, len(text)-at); lengths != 0 && size >= head; size-- {
			if lengths&(1<<size) == 0 || at+size <= last.to || !s.pieces[text[at:at+size]] {
				continue
			}
			next := span{at, at + size}
			for next.from > last.to && inWord(text[next.from]) && inWord(text[next.from-1]) {
				next.from--
			}
			for next.to < len(text) && inWord(text[next.to-1]) && inWord(text[next.to]) {
				next.to++
			}
			found, last = append(found, next), next
		}
	}
	return found
}

func inWord(c byte) bool {
	return c >= utf8.RuneSelf || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

var (
	encoded   = regexp.MustCompile(`[\w+/-]{8,}={0,2}`)
	toStd     = strings.NewReplacer("-", "+", "_", "/", "=", "")
	escapings = []escaping{
		{regexp.MustCompile(`(\\u[[:xdigit:]]{4})+|\\U[[:xdigit:]]{8}|\\x[[:xdigit:]]{2}|\\.`), unquote},
		{regexp.MustCompile(`%[[:xdigit:]]{2}|\+`), func(escape string) string {
			plain, _ := url.QueryUnescape(escape) // the pattern admits no bad one
			return plain
		}},
		{regexp.MustCompile(`&#?\w{2,8};`), html.UnescapeString},
	}
)

// decodings returns what a run of characters says as hexadecimal, and as base64 that begins at any of them.
func decodings(run string) []string {
	plain, _ := hex.DecodeString(run) // here and below, what came before an error is still of use
	all, run := []string{string(plain)}, toStd.Replace(run)
	for start := range 4 {
		plain, _ = base64.RawStdEncoding.DecodeString(run[start:])
		all = append(all, string(plain))
	}
	return all
}

// escaping is one way of writing awkward characters.
type escaping struct {
	escape *regexp.Regexp
	plain  func(escape string) string
}

// undo also returns where in text each byte of plain, and its end, came from. That is nil if nothing was escaped.
func (e escaping) undo(text string) (plain string, origin []int) {
	matches := e.escape.FindAllStringIndex(text, -1)
	if matches == nil {
		return text, nil
	}
	var out strings.Builder
	done := 0
	for _, at := range append(matches, []int{len(text), len(text)}) {
		out.WriteString(text[done:at[0]])
		for ; done < at[0]; done++ {
			origin = append(origin, done)
		}
		out.WriteString(e.plain(text[at[0]:at[1]]))
		for len(origin) < out.Len() {
			origin = append(origin, at[0])
		}
		done = at[1]
	}
	return out.String(), append(origin, len(text))
}

// unquote reads an escape of JSON's or of Go's.
func unquote(escape string) (plain string) {
	if json.Unmarshal([]byte(`"`+escape+`"`), &plain) == nil {
		return plain
	}
	if plain, err := strconv.Unquote(`"` + escape + `"`); err == nil {
		return plain
	}
	return escape[1:]
}

// Aliases numbers the values of something whose values are hidden, so that they can still be told apart.
type Aliases map[string][]string

// Of returns the same alias for the same value of a name: REDACTED-1 for the first, and so on.
func (a Aliases) Of(name, value string) string {
	if !slices.Contains(a[name], value) {
		a[name] = append(a[name], value)
	}
	return "REDACTED-" + strconv.Itoa(1+slices.Index(a[name], value))
}

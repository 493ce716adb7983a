//go:build e2e

package differential

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const absent = "(absent)"

// facts are a script's answers, normalised, as one value for each path such as "2.body.metadata.name".
type facts map[string]string

var (
	uidPattern  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	timePattern = regexp.MustCompile(`20[2-9]\d-\d\d-\d\dT\d\d:\d\d:\d\dZ`) // scripts write earlier times, which stay
	agePattern  = regexp.MustCompile(`^"\d+s"$`)
	// What a server picks at random for a Service. Scripts name addresses in 10.0.0.0/24, which stay.
	pickedIP       = regexp.MustCompile(`^"10\.(0\.[1-9]\d*|[1-9]\d*\.\d+)\.\d+"$`)
	pickedPort     = regexp.MustCompile(`^3[0-2]\d{3}$`)
	quotedRevision = regexp.MustCompile(`(ResourceVersion in (?:the )?(?:precondition|record|object meta):? \(?)(\d+)`)
	headRevision   = regexp.MustCompile(`(current: |too old resource version: \d+ \()\d+`)
)

// normaliser takes out what two correct servers need not share, and keeps the
// rest of it: which UIDs are equal, and how resourceVersions are ordered.
type normaliser struct {
	facts     facts
	paths     []string
	revisions []int64 // of objects
	generated []string
	picked    []string
}

func normalise(answers []answer) facts {
	n := &normaliser{facts: facts{}}
	for i, got := range answers {
		prefix := strconv.Itoa(i + 1)
		n.set(prefix+".status", strconv.Itoa(got.status))
		for _, name := range comparedHeaders {
			if values := got.header.Values(name); values != nil {
				n.set(prefix+"."+name, strings.Join(values, ", "))
			}
		}
		n.flatten(prefix+".body", got.body)
	}
	slices.Sort(n.revisions)
	n.revisions = slices.Compact(n.revisions)

	var uids []string
	for _, path := range n.paths {
		value := uidPattern.ReplaceAllStringFunc(n.facts[path], func(uid string) string {
			if !slices.Contains(uids, uid) {
				uids = append(uids, uid)
			}
			return fmt.Sprintf("<uid %d>", slices.Index(uids, uid)+1)
		})
		n.facts[path] = n.rewrite(path, value)
	}
	return n.facts
}

func (n *normaliser) set(path, value string) {
	n.facts[path] = value
	n.paths = append(n.paths, path)
}

func (n *normaliser) flatten(path string, node any) {
	switch node := node.(type) {
	case map[string]any:
		if len(node) == 0 {
			n.set(path, "{}")
		}
		n.noteMetadata(node)
		for _, key := range slices.Sorted(maps.Keys(node)) {
			n.flatten(path+"."+key, node[key])
		}
	case []any:
		if len(node) == 0 {
			n.set(path, "[]")
		}
		for i, item := range node {
			n.flatten(path+"."+itemKey(path, i, item), item)
		}
	default:
		text, _ := json.Marshal(node) // it came from JSON
		n.set(path, string(text))
	}
}

// itemKey is the index, except in lists whose order says nothing.
func itemKey(path string, index int, item any) string {
	switch {
	case strings.HasSuffix(path, ".managedFields"): // ordered by the second in which each was written
		return textAt(item, "manager") + "/" + textAt(item, "operation") + "/" + textAt(item, "subresource")
	case strings.HasSuffix(path, ".subresources"): // one that is left out must not shift the others
		return textAt(item, "subresource")
	case textAt(item, "reason") == "FieldManagerConflict": // in the order of a Go map
		return textAt(item, "field") + "/" + textAt(item, "message")
	default:
		return strconv.Itoa(index)
	}
}

func (n *normaliser) noteMetadata(fields map[string]any) {
	name, prefix := textAt(fields, "name"), textAt(fields, "generateName")
	if revision, err := strconv.ParseInt(textAt(fields, "resourceVersion"), 10, 64); err == nil && name != "" {
		n.revisions = append(n.revisions, revision)
	}
	// A server cuts the prefix to leave room for five random characters.
	if kept := prefix[:min(len(prefix), 58)]; kept != "" && len(name) == len(kept)+5 && strings.HasPrefix(name, kept) && !slices.Contains(n.generated, name) {
		n.generated = append(n.generated, name)
	}
}

func (n *normaliser) rewrite(path, value string) string {
	switch {
	case strings.HasSuffix(path, "metadata.resourceVersion"):
		return n.rank(strings.Trim(value, `"`))
	case strings.HasSuffix(path, "metadata.continue"):
		return "<token>"
	case strings.HasSuffix(path, "status.token") && value != `""`:
		return "<token>"
	case strings.Contains(path, "spec.clusterIP") && pickedIP.MatchString(value), strings.HasSuffix(path, "odePort") && pickedPort.MatchString(value):
		if !slices.Contains(n.picked, value) {
			n.picked = append(n.picked, value)
		}
		return fmt.Sprintf("<picked %d>", slices.Index(n.picked, value)+1)
	case strings.Contains(path, ".cells.") && agePattern.MatchString(value):
		return "<age>"
	}
	for i, name := range n.generated {
		value = strings.ReplaceAll(value, name, fmt.Sprintf("%s<random %d>", name[:len(name)-5], i+1))
	}
	value = quotedRevision.ReplaceAllStringFunc(value, func(match string) string {
		parts := quotedRevision.FindStringSubmatch(match)
		return parts[1] + n.rank(parts[2])
	})
	return timePattern.ReplaceAllString(headRevision.ReplaceAllString(value, "$1<head>"), "<time>")
}

// rank counts the versions of the script's objects up to this one. Other
// scripts run alongside, so a list or bookmark ranks with the last write before it.
func (n *normaliser) rank(version string) string {
	revision, err := strconv.ParseInt(version, 10, 64)
	if err != nil {
		return version
	}
	rank, _ := slices.BinarySearch(n.revisions, revision+1)
	return fmt.Sprintf("<version %d>", rank)
}

type mismatch struct{ path, core, real string }

// String is what the patterns of excuses are matched against.
func (m mismatch) String() string {
	return fmt.Sprintf("%s: core %.400s, real %.400s", m.path, m.core, m.real)
}

func (m mismatch) step() int {
	prefix, _, _ := strings.Cut(m.path, ".")
	step, _ := strconv.Atoi(prefix)
	return step
}

// compare reports a step whose status differs by that alone.
func compare(core, theirs facts) []mismatch {
	paths := maps.Clone(core)
	maps.Copy(paths, theirs)
	var found []mismatch
	for path := range paths {
		m := mismatch{path, cmp.Or(core[path], absent), cmp.Or(theirs[path], absent)}
		status := strconv.Itoa(m.step()) + ".status"
		if m.core != m.real && (path == status || core[status] == theirs[status]) {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b mismatch) int { return cmp.Or(a.step()-b.step(), strings.Compare(a.path, b.path)) })
	return found
}

func TestNormalisingKeepsWhatMatters(t *testing.T) {
	type object struct{ uid, version, created string }
	observe := func(objects ...object) facts {
		var answers []answer
		for _, o := range objects {
			answers = append(answers, answer{status: 200, body: map[string]any{"metadata": map[string]any{
				"name": "a", "uid": strings.Repeat(o.uid, 8) + "-0000-0000-0000-000000000000", "resourceVersion": o.version, "creationTimestamp": o.created,
			}}})
		}
		return normalise(answers)
	}
	const now, later = "2030-01-01T00:00:00Z", "2030-01-01T00:00:07Z"
	base := observe(object{"a", "9", now}, object{"a", "10", now})
	for name, c := range map[string]struct {
		other   facts
		differs bool
	}{
		"other values in the same relations": {observe(object{"b", "70", later}, object{"b", "95", later}), false},
		"a version that stands still":        {observe(object{"a", "9", now}, object{"a", "9", now}), true},
		"a version that goes back":           {observe(object{"a", "10", now}, object{"a", "9", now}), true},
		"a UID that changes":                 {observe(object{"a", "9", now}, object{"b", "10", now}), true},
		"a missing time":                     {observe(object{"a", "9", now}, object{"a", "10", ""}), true},
		"a missing answer":                   {observe(object{"a", "9", now}), true},
	} {
		if found := compare(c.other, base); (len(found) > 0) != c.differs {
			t.Errorf("%s: got mismatches %v", name, found)
		}
	}
}

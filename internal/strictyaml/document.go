package strictyaml

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cpload/kubectl-cpload/internal/textfile"
)

// MaxSize is the largest file that Load accepts, in bytes.
const MaxSize = 4 << 20

const maxDepth = 100

// maxProblems is where Decode stops, since each problem costs a search for the nearest name.
const maxProblems = 100

// Document is one parsed file, with the problems found in it so far.
type Document struct {
	source string
	// root holds no alias and no merge key.
	root *yaml.Node
	// lines has the line of each path that Decode found a value for.
	lines    map[string]int
	problems Problems
	// damaged holds the paths that Decode could not read, and their parents.
	damaged map[string]damage

	variables Variables // may be nil
	// blank holds the paths whose value was a variable with nothing in it.
	blank map[string]bool

	budget *budget
	// stopped says that Decode gave up part way.
	draft, stopped bool
	// several says that the file may hold more than one document.
	several bool
}

type damage int

const (
	damagedChild damage = iota + 1
	damagedSelf
)

// Load parses the one YAML or JSON document in data. Errors call it source.
func Load(source string, data []byte) (*Document, error) {
	d := newDocument(source)
	d.budget.bytes = int64(len(data))
	return d.load(data)
}

// LoadPart is Load for a file that d names, and for which it has made a Reserve. The two have one budget.
// Several documents are read as the items of a Kubernetes List.
func (d *Document) LoadPart(source string, data []byte) (*Document, error) {
	part := newDocument(source)
	part.budget, part.several = d.budget, true
	return part.load(data)
}

func (d *Document) load(data []byte) (*Document, error) {
	if len(data) > MaxSize {
		return nil, d.fatal(0, "the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	data, strays, err := textfile.Decode(data)
	if err != nil {
		return nil, d.notText(err)
	}
	if marks := ValueMarks(data); marks > maxNodes {
		return nil, d.fatal(0, "the file passes the limit of %d lines and list items", maxNodes)
	} else if d.budget.nodes+int64(marks) > maxNodes {
		return nil, d.fatal(0, "%v", errTooMany)
	}
	text := stripFence(lineEnds.Replace(strings.TrimLeft(string(data), "\ufeff")))
	root, err := d.parse(text)
	if err != nil {
		return nil, err
	}
	e := expander{doc: d, strays: strays}
	d.root, err = e.expand(root, 0, false)
	if e.badKey > 0 {
		err = d.blameTemplating(text, e.badKey, err)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Document) notText(err error) error {
	if stray, ok := errors.AsType[textfile.StrayError](err); ok {
		return d.fatal(stray.Line, "%s", textfile.NotUTF8)
	}
	return d.fatal(0, "%v", err)
}

func (d *Document) parse(text string) (*yaml.Node, error) {
	plain := text
	if strings.HasPrefix(strings.TrimSpace(text), "//") || strings.HasPrefix(strings.TrimSpace(text), "{") {
		plain = slashComment.ReplaceAllString(text, "")
	}
	if json.Valid([]byte(plain)) {
		root, err := parseJSON([]byte(plain))
		if err != nil {
			return nil, d.fatal(0, "%v", err)
		}
		return root, nil
	}
	text = repairTyping(text)
	roots, err := parseYAML(text, d.several)
	if err != nil && indentedByTabsAlone(text) {
		text = expandTabs(text)
		roots, err = parseYAML(text, d.several)
	}
	switch {
	case err != nil:
		return nil, d.syntaxError(text, err)
	case len(roots) == 0:
		return nil, d.fatal(0, "the file is empty")
	case len(roots) == 1 || strings.HasPrefix(strings.TrimSpace(text), "{{"): // which is no document, and is refused later
	case d.several:
		items := &yaml.Node{Kind: yaml.SequenceNode, Content: roots, Line: roots[0].Line}
		return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{stringNode("kind"), stringNode("List"), stringNode("items"), items}, Line: items.Line}, nil
	default:
		return nil, d.fatal(roots[1].Line, "a second document starts here; keep each in a file of its own")
	}
	return roots[0], nil
}

// LoadJSON parses JSON that a program wrote. MaxSize does not apply, since a
// value may encode larger than the file that it came from.
func LoadJSON(source string, data []byte) (*Document, error) {
	d := newDocument(source)
	var err error
	if d.root, err = parseJSON(data); err != nil {
		return nil, d.fatal(0, "%v", err)
	}
	return d, nil
}

// FromPairs makes a document, without lines, of keys and their values.
func FromPairs(source string, pairs [][2]string) *Document {
	d := newDocument(source)
	d.root = &yaml.Node{Kind: yaml.MappingNode}
	for _, p := range pairs {
		d.root.Content = append(d.root.Content, stringNode(p[0]), stringNode(p[1]))
	}
	return d
}

func newDocument(source string) *Document {
	return &Document{source: source, lines: map[string]int{}, damaged: map[string]damage{}, blank: map[string]bool{}, budget: new(budget)}
}

// Draft returns the same document for a first reading, which takes what it can and keeps no problem.
func (d *Document) Draft() *Document {
	draft := newDocument(d.source)
	draft.root, draft.draft, *draft.budget = d.root, true, *d.budget
	return draft
}

// parseYAML returns the documents that are not empty, and stops at the second unless all are wanted.
func parseYAML(text string, all bool) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	dec := yaml.NewDecoder(strings.NewReader(text))
	for all || len(roots) < 2 {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) == 1 && !isNull(doc.Content[0]) {
			roots = append(roots, doc.Content[0])
		}
	}
	return roots, nil
}

var yamlErrorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func (d *Document) syntaxError(text string, err error) error {
	message, line := err.Error(), 0
	if m := yamlErrorPrefix.FindStringSubmatch(message); m != nil {
		message = message[len(m[0]):]
		line, _ = strconv.Atoi(m[1]) // 0 where the parser gave none
	}
	if strings.Contains(message, "exceeded max depth") {
		return d.fatal(line, "%v", errTooDeep)
	}
	// The parser names the line of the fault, or one just before it.
	for i, l := range strings.SplitN(text, "\n", line+2) {
		if i+1 >= line && i <= line && strings.Contains(indentation(l), "\t") {
			return d.fatal(i+1, "tabs and spaces are mixed in the indentation, so its depth is ambiguous; indent with spaces")
		}
	}
	return d.blameTemplating(text, line, d.fatal(line, "not valid YAML: %s; check the indentation, quotes and brackets from here on", message))
}

// Top returns the text of a top-level field and its line, or "" and 0.
func (d *Document) Top(name string) (string, int) {
	if d.root.Kind != yaml.MappingNode {
		return "", 0
	}
	for key, value := range pairs(d.root) {
		if fold(key.Value) == fold(name) {
			return strings.TrimSpace(value.Value), key.Line
		}
	}
	return "", 0
}

// Expect refuses a document of another kind or version, before its every field
// is reported as unknown.
func (d *Document) Expect(apiVersion, kind string) error {
	gotVersion, versionLine := d.Top("apiVersion")
	gotKind, kindLine := d.Top("kind")
	group, _, _ := strings.Cut(apiVersion, "/")
	ours := strings.HasPrefix(strings.ToLower(gotVersion), group)
	switch {
	case gotVersion == "" || gotKind == "":
		return d.fatal(d.root.Line, `this is not a %s: it must start with "apiVersion: %s" and "kind: %s"`, kind, apiVersion, kind)
	case fold(gotKind) == fold(kind) && strings.EqualFold(gotVersion, apiVersion):
		return nil
	case fold(gotKind) == fold(kind):
		return d.fatal(versionLine, "apiVersion: %s is not one that this release reads; write %s, or upgrade if the file is from a newer release", Quote(gotVersion), apiVersion)
	case Nearest(gotKind, []string{kind}) != "" && ours:
		return d.fatal(kindLine, "kind: unknown kind %s; did you mean %q?", Quote(gotKind), kind)
	case ours:
		return d.fatal(kindLine, "kind: this is a %s document, not a %s", Quote(gotKind), kind)
	}
	return d.fatal(kindLine, "kind: this is a Kubernetes manifest (%s), not a %s", Quote(gotVersion+" "+gotKind), kind)
}

// Has reports whether the file gave a value for a path such as spec.stages[1].scale.
func (d *Document) Has(path string) bool {
	_, ok := d.lines[path]
	return ok
}

// Err returns Decode's problems together with those that the caller found in
// the decoded value, each at its line, or nil. It leaves out those of the
// caller's that merely follow from a value that Decode could not read.
func (d *Document) Err(found Problems) error {
	if d.stopped {
		return fmt.Errorf("%w\nthe rest of the file was not read", d.problems.In(d.source))
	}
	all := append(Problems(nil), d.problems...)
	for _, p := range found {
		if d.follows(p.Path) {
			continue
		}
		for path := p.Path; p.Line == 0 && path != ""; path = parent(path) {
			p.Line = d.lines[path]
		}
		all = append(all, p)
	}
	return all.In(d.source)
}

func (d *Document) follows(path string) bool {
	if d.damaged[path] != 0 {
		return true
	}
	// A field that is missing beside a bad one may well be that one, misspelt.
	for missing := !d.Has(path); path != ""; missing = missing && !d.Has(path) {
		path = parent(path)
		if d.damaged[path] == damagedSelf || missing && d.damaged[path] != 0 {
			return true
		}
	}
	return false
}

func (d *Document) refuse(n *yaml.Node, path, format string, args ...any) {
	if d.draft || d.stopped {
		return
	}
	d.problems = append(d.problems, Problem{Line: n.Line, Path: path, Message: fmt.Sprintf(format, args...)})
	d.stopped = len(d.problems) >= maxProblems
	d.damaged[parent(path)] = max(d.damaged[parent(path)], damagedChild)
	d.damaged[path] = damagedSelf
}

func (d *Document) fatal(line int, format string, args ...any) error {
	return Problems{{Line: line, Message: fmt.Sprintf(format, args...)}}.In(d.source)
}

func parent(path string) string {
	return path[:max(0, strings.LastIndexAny(path, ".["))]
}

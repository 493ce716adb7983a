package strictyaml

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// The limits on all that one input comes to.
const (
	maxNodes    = 500_000
	maxExpanded = 20 << 20
)

var errTooMany = fmt.Errorf("with aliases expanded, parameters filled in and template files read, the input passes the limit of %d values or %d MiB; "+
	"repeat less, or make a large object with its set's size", maxNodes, maxExpanded>>20)

// budget is what an input has come to so far. Every way in which a small file can stand for much draws on it,
// before the memory is taken.
type budget struct{ nodes, bytes int64 }

func (b *budget) spend(nodes, bytes int) error {
	if b.nodes, b.bytes = b.nodes+int64(nodes), b.bytes+int64(bytes); b.nodes > maxNodes || b.bytes > maxExpanded {
		return errTooMany
	}
	return nil
}

// Reserve charges d for a file that LoadPart will be given, so that too many are refused before any is parsed.
func (d *Document) Reserve(size int64) error {
	return d.budget.spend(0, int(min(size, MaxSize)))
}

// ValueMarks counts what can start a value. A parser builds its whole tree, at 160 bytes a value, before any can be counted.
func ValueMarks(text []byte) (n int) {
	for _, mark := range []string{",", "[", "{", "- ", "? "} {
		n += bytes.Count(text, []byte(mark))
	}
	return n + max(bytes.Count(text, []byte("\n")), bytes.Count(text, []byte("\r")))
}

// CheckAliases bounds what aliases add to a stream of documents that another parser is to read, and to find any other fault in.
func CheckAliases(text []byte) error {
	if !bytes.Contains(text, []byte("&")) || !bytes.Contains(text, []byte("*")) {
		return nil
	}
	var added budget
	for in := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		if parsed := in.Decode(&doc) == nil; !parsed {
			return nil
		}
		if !added.affords(&doc, 0) {
			return fmt.Errorf("line %d: its aliases stand for more than the limit of %d values or %d MiB; repeat less", doc.Line, maxNodes, maxExpanded>>20)
		}
	}
}

// affords charges for what lies under an alias. aliases is how many lead to n.
func (b *budget) affords(n *yaml.Node, aliases int) bool {
	if n.Kind == yaml.AliasNode {
		return aliases < maxDepth && b.affords(n.Alias, aliases+1)
	}
	if aliases > 0 && b.spend(1, len(n.Value)) != nil {
		return false
	}
	for _, child := range n.Content {
		if !b.affords(child, aliases) {
			return false
		}
	}
	return true
}

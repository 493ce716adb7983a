// Package strictyaml reads and writes the documents that users edit.
//
// A file that differs from a clean one only in how it was saved or typed
// (encoding, line ends, letter case, spacing, quoting) decodes to the same
// value. Anything unknown or ambiguous is refused, with its line, its field and
// the way out, and all such problems are reported together. What a Schema
// encodes, it decodes to an equal value, except that an empty list becomes nil.
// Size and nesting are bounded, and so is all that a file expands to, by one budget.
//
// # Spellings
//
//   - A duration may be 500ms, 1h05m, 30 seconds or 0. A bare 30 is ambiguous.
//   - A size may be 512, 1Ki or 1KiB (1,024), or 1k or 1KB (1,000). 1m is ambiguous.
//   - A rate may be 100, 100/s or 600/m.
//   - A percentage may be 1% or 0. A bare 1 or 0.01 is ambiguous.
//   - A whole number may be 1000, 1,000, 1_000 or 1e3. Both 1.000 and 010 are ambiguous.
//   - Any other number may be 1.5, 1,5 or 1,000.5. There, 1,500 is ambiguous.
//
// Keys, keywords and a file's references to its own names are read in any letter case. Numbers and booleans may be quoted. Any
// line ends, anchors and merge keys, no-break spaces, curly quotes, a Markdown fence around the file and // comment lines in
// JSON are all read. A file must be UTF-8, or UTF-16 with a byte-order mark. A value in another encoding is refused, with its
// line and the command that converts the file. A template's values mean what they do to kubectl, so there yes is true and 0644
// is octal.
package strictyaml

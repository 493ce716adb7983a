package cli

import (
	"github.com/cpload/kubectl-cpload/internal/textfile"
	"github.com/cpload/kubectl-cpload/profiles"
)

// maxDocument is above the parsers' own limit, so that they are the ones to explain it.
const maxDocument = 64 << 20

// readInput reads at most limit bytes of a file, or of stdin for "-". source names it in messages.
func (a *app) readInput(path string, limit int64) (source string, data []byte, err error) {
	a.inputs = append(a.inputs, path)
	if path == "-" {
		data, err = textfile.ReadFrom("stdin", a.In, limit)
		return "stdin", data, badInput(err)
	}
	data, err = textfile.Read(path, limit)
	return path, data, badInput(err)
}

// openProfile takes a built-in's name, a file or "-".
func (a *app) openProfile(name string) (_ *profiles.Source, err error) {
	var source profiles.Source
	a.sources = append(a.sources, &source)
	if name == "-" {
		source.Name, source.Text, err = a.readInput(name, maxDocument)
		return &source, err
	}
	source, err = profiles.Open(name)
	return &source, badInput(err)
}

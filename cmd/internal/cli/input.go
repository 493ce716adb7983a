package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/textfile"
	"github.com/cpload/kubectl-cpload/profiles"
)

// maxDocument is above the parsers' own limit, so that they are the ones to explain it.
const maxDocument = 64 << 20

// maxResult is well above the file of a thousand runs.
const maxResult = 512 << 20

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

func (a *app) readDocument(path string) (bench.Document, error) {
	source, data, err := a.readInput(path, maxResult)
	if err != nil {
		return nil, err
	}
	doc, err := bench.Read(source, data)
	bench.Redact(doc)
	return doc, badInput(err)
}

// readResults takes files, folders, patterns and lists of them.
func (a *app) readResults(arguments ...string) ([]bench.Side, error) {
	var parts []bench.Side
	for _, argument := range arguments {
		for _, path := range resultFiles(argument) {
			doc, err := a.readDocument(path)
			if err != nil {
				return nil, err
			}
			result, ok := doc.(*bench.Result)
			if !ok {
				return nil, usagef("%s is not the result of `run`; `report` shows it", path)
			}
			parts = append(parts, bench.Side{Label: path, Result: result})
		}
	}
	return parts, nil
}

// resultFiles leaves a name that matches nothing as it is, for reading it to fail on.
func resultFiles(argument string) []string {
	if entries, err := os.ReadDir(argument); err == nil {
		var files []string
		for _, entry := range entries {
			if !entry.IsDir() && strings.EqualFold(filepath.Ext(entry.Name()), ".json") {
				files = append(files, filepath.Join(argument, entry.Name()))
			}
		}
		return files
	}
	if _, err := os.Stat(argument); err == nil {
		return []string{argument}
	}
	if first, rest, isList := strings.Cut(strings.Trim(argument, ","), ","); isList {
		return append(resultFiles(first), resultFiles(rest)...)
	}
	if matches, _ := filepath.Glob(strings.Trim(argument, ",")); len(matches) > 0 {
		return matches
	}
	return []string{argument}
}

package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/outfile"
)

// outputFlags say where a command's document goes.
type outputFlags struct {
	format, file string
	set          *pflag.FlagSet
}

func (f *outputFlags) addFormat(flags *pflag.FlagSet) {
	f.set = flags
	flags.StringVarP(&f.format, "output", "o", "table", "`format` on stdout: "+strings.Join(fold.Map(report.Formats(), func(f report.Format) string { return string(f) }), ", "))
}

func (f *outputFlags) add(flags *pflag.FlagSet) {
	f.addFormat(flags)
	flags.StringVar(&f.file, "out", "", "also save the result, as JSON, in this `file`")
}

// check fails before any load if a document of this kind could not be delivered.
func (f *outputFlags) check(kind bench.Document) error {
	if err := report.Check(kind, report.Format(f.format)); err != nil {
		return usagef("-o: %w", err)
	}
	if f.file == "-" {
		return usagef("--out needs a file; -o json writes the result to stdout")
	}
	if f.file == "" {
		if f.set.Changed("out") {
			return usagef("--out is empty; give it a value, or leave it out")
		}
		return nil
	}
	if err := outfile.Check(f.file); err != nil {
		return fmt.Errorf("--out: %w; choose a file in a folder that exists and that you may write to", err)
	}
	return nil
}

// spareInputs refuses an --out that would replace a file which the command has read.
func (a *app) spareInputs(f *outputFlags) error {
	out, err := os.Stat(f.file)
	if err != nil || !out.Mode().IsRegular() {
		return nil
	}
	inputs := slices.Clone(a.inputs)
	for _, source := range a.sources {
		inputs = append(inputs, source.Files...)
	}
	for _, path := range inputs {
		if input, err := os.Stat(path); err == nil && os.SameFile(input, out) || path == "-" && isFile(a.In, f.file) {
			return usagef("--out %s is one of this command's inputs, and would be replaced; choose another file", f.file)
		}
	}
	return nil
}

// isFile reports whether one of the process's streams is the file at path.
func isFile(stream any, path string) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	own, err := file.Stat()
	named, missing := os.Stat(path)
	return err == nil && missing == nil && os.SameFile(own, named)
}

// ownStream returns stdout or stderr if --out is the same file. To open that again would write over what it holds.
func (a *app) ownStream(f *outputFlags) io.Writer {
	for _, stream := range []io.Writer{a.Out, a.Err} {
		if isFile(stream, f.file) {
			return stream
		}
	}
	return nil
}

// saveSoFar keeps an unfinished document in the --out file, if a later one can replace it there.
func (a *app) saveSoFar(f *outputFlags, doc bench.Document) error {
	if a.ownStream(f) != nil || outfile.IsStream(f.file) {
		return nil
	}
	return a.save(f, doc)
}

// save writes the --out file. If that fails after all, the document goes to a temporary one.
func (a *app) save(f *outputFlags, doc bench.Document) error {
	if f.file == "" {
		return nil
	}
	var data bytes.Buffer
	err := report.Write(&data, doc, report.JSON)
	if err != nil {
		return err
	}
	if stream := a.ownStream(f); stream == nil {
		err = outfile.Write(f.file, data.Bytes(), 0o666)
	} else if _, err = data.WriteTo(stream); err != nil {
		err = fmt.Errorf("cannot write %s: %w", f.file, err)
	}
	return rescue(doc, err)
}

// rescue saves a document in a temporary file if it could not be delivered, and adds that to the error.
func rescue(doc bench.Document, err error) error {
	if err == nil {
		return nil
	}
	spare, spareErr := os.CreateTemp("", "cpload-result-*.json")
	if spareErr != nil {
		return err
	}
	if errors.Join(report.Write(spare, doc, report.JSON), spare.Close()) != nil {
		_ = os.Remove(spare.Name()) // half a result is of no use
		return err
	}
	return fmt.Errorf("%w; the result is in %s instead", err, spare.Name())
}

func (a *app) print(f *outputFlags, doc bench.Document) error {
	if err := styleFor(a.Out).Write(a.Out, doc, report.Format(f.format)); err != nil {
		return fmt.Errorf("writing to stdout: %w", err)
	}
	return nil
}

// deliver is for a document that was worked out from files. It prints even if saving fails.
func (a *app) deliver(f *outputFlags, doc bench.Document) error {
	if err := a.spareInputs(f); err != nil {
		return err
	}
	return errors.Join(a.save(f, doc), a.print(f, doc))
}

// deliverMeasured is for a document that cannot be made again, and so must end up somewhere.
func (a *app) deliverMeasured(f *outputFlags, doc bench.Document) error {
	if f.file == "" {
		return rescue(doc, a.print(f, doc))
	}
	return errors.Join(a.save(f, doc), a.print(f, doc))
}

package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/bench/report"
	"github.com/cpload/kubectl-cpload/cmd/internal/outfile"
	"github.com/cpload/kubectl-cpload/internal/fold"
)

// outputFlags say where a command's document goes.
type outputFlags struct {
	format, file string
	set          *pflag.FlagSet
	// kind is an empty document of the kind that the command makes.
	kind bench.Document
}

// addFormat offers the formats that a document of the kind can be written in.
func (f *outputFlags) addFormat(cmd *cobra.Command, kind bench.Document) {
	f.set, f.kind = cmd.Flags(), kind
	formats := fold.Map(report.Formats(kind), func(format report.Format) string { return string(format) })
	f.set.StringVarP(&f.format, "output", "o", string(report.Table), "`format` on stdout: "+strings.Join(formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", oneOf(formats...)) // the flag was just added
}

func (f *outputFlags) add(cmd *cobra.Command, kind bench.Document) {
	f.addFormat(cmd, kind)
	f.set.StringVar(&f.file, "out", "", "also save the result, as JSON, in this `file`")
}

var reportExtensions = map[string]report.Format{
	".html": report.HTML, ".htm": report.HTML, ".md": report.Markdown, ".csv": report.CSV, ".xml": report.JUnit, ".hlog": report.HLog,
}

// check fails before any load if the document could not be delivered.
func (f *outputFlags) check() error {
	if err := report.Check(f.kind, report.Format(f.format)); err != nil {
		if strings.Contains(f.format, ".") && f.set.Lookup("out") != nil {
			return usagef("-o: %w; --out saves the result in a file", err)
		}
		return usagef("-o: %w", err)
	}
	if f.file == "-" {
		return usagef("--out needs a file; -o json writes the result to stdout")
	}
	if f.file == "" {
		return refuseEmpty(f.set, "out")
	}
	if format, isReport := reportExtensions[strings.ToLower(filepath.Ext(f.file))]; isReport {
		return usagef("--out saves JSON, which %[1]s would not open as; write -o %[2]s > %[1]s, and name a .json file to keep the result too", f.file, format)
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
		if input, err := os.Stat(path); err == nil && os.SameFile(input, out) || path == "-" && isFile(a.stdin, f.file) {
			return usagef("--out %s is one of this command's inputs, and would be replaced; choose another file", f.file)
		}
	}
	return nil
}

// isFile reports whether file, which may be nil, is the one at path.
func isFile(file *os.File, path string) bool {
	own, err := file.Stat()
	named, missing := os.Stat(path)
	return err == nil && missing == nil && os.SameFile(own, named)
}

// ownStream returns stdout or stderr if --out is the same file. To open that again would write over what it holds.
func (a *app) ownStream(f *outputFlags) *os.File {
	for _, stream := range []*os.File{a.stdout, a.stderr} {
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
	if err := (report.Style{Color: hasColor(a.stdout)}).Write(a.Out, doc, report.Format(f.format)); err != nil {
		return fmt.Errorf("writing to stdout: %w", err)
	}
	return nil
}

// deliver prints even if saving fails.
func (a *app) deliver(f *outputFlags, doc bench.Document) error {
	return errors.Join(a.save(f, doc), a.print(f, doc))
}

// deliverMeasured is for a document that cannot be made again, and so must end up somewhere.
func (a *app) deliverMeasured(f *outputFlags, doc bench.Document) error {
	err := a.deliver(f, doc)
	if f.file == "" {
		return rescue(doc, err)
	}
	return err
}

// fromFiles is the body of a command that works a document out from saved ones, and exits by its outcome.
func (a *app) fromFiles(f *outputFlags, work func(args []string) (bench.Document, error)) func(*cobra.Command, []string) error {
	return action(func(_ context.Context, args []string) error {
		if err := f.check(); err != nil {
			return err
		}
		doc, err := work(args)
		if err = cmp.Or(badInput(err), a.spareInputs(f)); err != nil {
			return err
		}
		return cmp.Or(a.deliver(f, doc), outcomeError(doc))
	})
}

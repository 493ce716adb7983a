package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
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

// save writes the --out file. If that fails after all, the document goes to a temporary one.
func (f *outputFlags) save(doc bench.Document) error {
	if f.file == "" {
		return nil
	}
	var data bytes.Buffer
	if err := report.Write(&data, doc, report.JSON); err != nil {
		return err
	}
	err := outfile.Write(f.file, data.Bytes(), 0o666)
	if err == nil {
		return nil
	}
	if spare, spareErr := os.CreateTemp("", "cpload-result-*.json"); spareErr == nil {
		_, spareErr = spare.Write(data.Bytes())
		if errors.Join(spareErr, spare.Close()) == nil {
			return fmt.Errorf("%w; the result is in %s instead", err, spare.Name())
		}
		_ = os.Remove(spare.Name()) // half a result is of no use
	}
	return err
}

func (a *app) print(f *outputFlags, doc bench.Document) error {
	if err := styleFor(a.Out).Write(a.Out, doc, report.Format(f.format)); err != nil {
		return fmt.Errorf("writing to stdout: %w", err)
	}
	return nil
}

// deliver prints even if saving fails, so that the document is not lost.
func (a *app) deliver(f *outputFlags, doc bench.Document) error {
	return errors.Join(f.save(doc), a.print(f, doc))
}

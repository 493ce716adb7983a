package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/bench"
	"github.com/cpload/kubectl-cpload/internal/outfile"
	"github.com/cpload/kubectl-cpload/internal/report"
)

// outputFlags say where a result goes.
type outputFlags struct {
	format, file string
}

func (f *outputFlags) add(flags *pflag.FlagSet) {
	flags.StringVarP(&f.format, "output", "o", "table", "`format` on stdout: table, json or yaml")
	flags.StringVar(&f.file, "out", "", "also save the result, as JSON, in this `file`")
}

// check fails before any load if the result could not be delivered.
func (f *outputFlags) check() error {
	if !slices.Contains([]string{"table", "json", "yaml"}, f.format) {
		return usagef("-o must be table, json or yaml, not %q", f.format)
	}
	if f.file == "-" {
		return usagef("--out needs a file; -o json writes the result to stdout")
	}
	if f.file == "" {
		return nil
	}
	if err := outfile.Check(f.file); err != nil {
		return fmt.Errorf("--out: %w; choose a file in a folder that exists and that you may write to", err)
	}
	return nil
}

// save writes the --out file. If that fails after all, the result goes to a temporary one.
func (f *outputFlags) save(result *bench.Result) error {
	if f.file == "" {
		return nil
	}
	var data bytes.Buffer
	if err := report.JSON(&data, result); err != nil {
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

func (a *app) print(f *outputFlags, result *bench.Result) (err error) {
	switch f.format {
	case "json":
		err = report.JSON(a.Out, result)
	case "yaml":
		err = report.YAML(a.Out, result)
	default:
		err = report.Table(a.Out, result, styleFor(a.Out))
	}
	if err != nil {
		return fmt.Errorf("writing to stdout: %w", err)
	}
	return nil
}

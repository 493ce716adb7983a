package cli

import (
	"context"
	"errors"
	"math"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cpload/kubectl-cpload/cmd/internal/importer/audit"
	"github.com/cpload/kubectl-cpload/cmd/internal/importer/auditlog"
	"github.com/cpload/kubectl-cpload/internal/textfile"
)

const maxTop = 500

type importAuditFlags struct {
	audit.Options
	since, until string
}

func (a *app) importAuditCommand() *cobra.Command {
	var f importAuditFlags
	cmd := &cobra.Command{
		Use:   "audit FILE...",
		Short: "Write a profile that sends the traffic of an audit log",
		Long: `Write a profile that sends the traffic of a Kubernetes audit log to generated objects.

The files may be compressed and in any order; - is stdin. The profile goes to stdout.
What it stands for, and what it leaves out, goes to stderr.`,
		Example: `  kubectl cpload import audit audit.log audit-*.log.gz > mine.yaml
  kubectl cpload import audit audit.log --user 'system:node:*' --anonymize`,
		Args: takes(1, math.MaxInt),
		RunE: action(func(ctx context.Context, args []string) error { return a.importAudit(ctx, &f, args) }),
	}
	flags := cmd.Flags()
	flags.IntVar(&f.Top, "top", 20, "keep this `number` of the busiest client groups")
	flags.StringVar(&f.since, "since", "", "keep requests from this `time` on, such as 2025-06-01T09:00:00Z; UTC if it has no zone")
	flags.StringVar(&f.until, "until", "", "keep requests before this `time`")
	flags.StringArrayVar(&f.Users, "user", nil, "keep only users that match this `pattern`, with * and ?; may be repeated")
	flags.StringArrayVar(&f.ExcludeUsers, "exclude-user", nil, "leave out users that match this `pattern`; may be repeated")
	flags.BoolVar(&f.Anonymize, "anonymize", false, "name no user, user agent, custom kind or date")
	flags.BoolVar(&f.Impersonate, "impersonate", false, "have each group impersonate its original user")
	flags.DurationVar(&f.Duration, "duration", 0, "the profile's `length`; rates are kept (default: the log's, up to 5m)")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.Replace(name, "anonymise", "anonymize", 1))
	})
	return cmd
}

func (f *importAuditFlags) check() (err error) {
	if f.Since, err = parseMoment("--since", f.since); err != nil {
		return err
	}
	if f.Until, err = parseMoment("--until", f.until); err != nil {
		return err
	}
	switch {
	case f.Top < 1 || f.Top > maxTop:
		return usagef("--top must be from 1 to %d", maxTop)
	case f.Duration != 0 && (f.Duration < time.Second || f.Duration > 30*24*time.Hour):
		return usagef("--duration must be from 1s to 720h")
	case f.until != "" && !f.Until.After(f.Since):
		return usagef("--until must be later than --since")
	case f.Anonymize && f.Impersonate:
		return usagef("--impersonate names the users that --anonymize hides; keep one")
	}
	return nil
}

func parseMoment(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	spelled := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, spelled); err == nil {
			return t, nil
		}
	}
	return time.Time{}, usagef("%s: %q is not a date and time; write one like 2025-06-01T09:00:00Z", flag, text)
}

func (a *app) importAudit(ctx context.Context, f *importAuditFlags, paths []string) error {
	if err := f.check(); err != nil {
		return err
	}
	importer, err := a.readAuditLogs(ctx, paths, f.Options)
	if err != nil {
		return err
	}
	draft, err := importer.Draft()
	if err != nil {
		a.say("%s", strings.Join(draft.Summary[1:], "\n"))
		return usagef("%w; widen the filters, or give a longer log", err)
	}
	text, err := draft.Text()
	if err != nil {
		return usagef("the log's traffic does not fit in one profile; narrow it with --top, --user or --since: %w", err)
	}
	a.say("%s", strings.Join(draft.Summary, "\n"))
	return a.write(text)
}

func (a *app) readAuditLogs(ctx context.Context, paths []string, options audit.Options) (*audit.Importer, error) {
	// A mistyped name should not wait for the gigabytes before it.
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil && path != "-" {
			return nil, badInput(textfile.CannotRead(path, err))
		}
	}
	// By default, garbage may grow as large as the importer's tables, which a very varied log fills.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	importer, events := audit.New(options), int64(0)
	for _, path := range paths {
		n, err := a.readAuditLog(ctx, path, importer)
		if err != nil {
			return nil, err
		}
		events += n
	}
	if events == 0 {
		return nil, usagef("found no audit event; give the file that kube-apiserver's --audit-log-path names, or an export of it")
	}
	for _, warning := range importer.Warnings() {
		a.say("warning: %s", warning)
	}
	return importer, nil
}

func (a *app) readAuditLog(ctx context.Context, path string, into *audit.Importer) (events int64, err error) {
	from, source := a.In, "stdin"
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return 0, badInput(textfile.CannotRead(path, err))
		}
		defer file.Close()
		from, source = file, path
	}
	tally, err := auditlog.Read(ctx, source, from, into.Add)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return 0, badInput(err)
	}
	if tally.Bad > 0 {
		a.say("warning: %s: bad lines or records, which are in none of the counts below: %s", source, humanize.Comma(tally.Bad))
	}
	for _, problem := range tally.Problems {
		a.say("  %s", problem)
	}
	if tally.CutOff {
		a.say("warning: %s is cut off; it is read up to there", source)
	}
	if tally.Other > 0 {
		a.say("%s: records with no audit event, passed over: %s", source, humanize.Comma(tally.Other))
	}
	if tally.Events == 0 {
		a.say("warning: %s holds no audit event", source)
	}
	return tally.Events, nil
}

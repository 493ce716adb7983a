package auditlog

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/cpload/kubectl-cpload/internal/filekind"
	"github.com/cpload/kubectl-cpload/internal/textfile"
)

var archives = []struct {
	offset           int
	magic, name, way string
}{
	{0, "PK\x03\x04", "a zip archive", "unzip -p"},
	{0, "\x28\xb5\x2f\xfd", "zstd data", "zstd -dc"},
	{0, "BZh", "bzip2 data", "bzip2 -dc"},
	{0, "\xfd7zXZ\x00", "xz data", "xz -dc"},
	{257, "ustar\x00", "a tar archive", "tar -xOf"},
	{257, "ustar  \x00", "a tar archive", "tar -xOf"},
}

func refuseArchive(head []byte) error {
	for _, a := range archives {
		if len(head) > a.offset && bytes.HasPrefix(head[a.offset:], []byte(a.magic)) {
			return fmt.Errorf("this is %s, which cannot be read; unpack it, or pipe it: `%s FILE | kubectl cpload import audit -`", a.name, a.way)
		}
	}
	return nil
}

// refuseText names a file by its beginning. It is asked only about one that held no event, so it never refuses a log.
func refuseText(head []byte) error {
	for _, form := range []struct{ pattern, message string }{
		{`AUDIT: id=`, "this is the legacy text audit format, which cannot be read; start kube-apiserver with --audit-log-format=json and record a new log"},
		{`(?m)^[ -]*(auditID|protoPayload):\s`, "these audit events are YAML, which cannot be read; give them as JSON, as `gcloud logging read --format=json` does"},
		{`"PrimaryResult"[^}]*"columns"`, "these rows do not name their columns, so they cannot be read; export them with `az monitor log-analytics query`"},
		{`""(kind|auditID)""|(?i)\A[^{\n]*([,;\t]"?(@?message|auditID|verb|protoPayload)\b|\b(@?message|auditID|verb)"?[,;\t])`, "this is CSV, which cannot be read; export the log as JSON"},
	} {
		if regexp.MustCompile(form.pattern).Match(head) {
			return errors.New(form.message)
		}
	}
	if bytes.IndexByte(bytes.Trim(head, "\x00"), 0) >= 0 { // a log that was truncated while open begins with zeros
		return textfile.ErrBinary
	}
	return filekind.Mistaken(head, filekind.AuditLog)
}

package auditlog

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
)

var (
	errLegacy = errors.New("this is the legacy text audit format, which cannot be read; " +
		"start kube-apiserver with --audit-log-format=json and record a new log")
	errGKE = errors.New("these are Google Cloud Audit Logs (protoPayload), which cannot be read; " +
		"give Kubernetes audit events (audit.k8s.io/v1), or write the profile by hand")
	errAKSTable = errors.New("these are rows of Azure's AKSAudit table, which cannot be read; " +
		"export the kube-audit category to a storage account or an event hub and give that")
	errCSV     = errors.New("this is CSV, which cannot be read; export the log as JSON")
	errYAML    = errors.New("these audit events are YAML, which cannot be read; give them as JSON")
	errPolicy  = errors.New("this is an audit policy, not an audit log; give the file that --audit-log-path names")
	errKperf   = errors.New("this is a kperf profile, not an audit log; use `kubectl cpload import kperf`")
	errProfile = errors.New("this is a cpload profile, not an audit log; use `kubectl cpload run`")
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

// foreignText names a file by its beginning. It is asked only about one that held no event, so it never refuses a log.
func foreignText(head []byte) error {
	for _, f := range []struct {
		pattern string
		err     error
	}{
		{`AUDIT: id=`, errLegacy},
		{`protoPayload`, errGKE},
		{`\b(loadProfile|staleList|quorumList|staleGet|quorumGet|shares)"?\s*:`, errKperf},
		{`apiVersion"?\s*:\s*["']?cpload/`, errProfile},
		{`\bkind"?\s*:\s*"?Policy\b`, errPolicy},
		{`(?m)^[ -]*auditID: `, errYAML},
		{`""(kind|auditID)""|(?i)\A[^{\n]*([,;\t]"?(@?message|auditID|verb)\b|\b(@?message|auditID|verb)"?[,;\t])`, errCSV},
	} {
		if regexp.MustCompile(f.pattern).Match(head) {
			return f.err
		}
	}
	return nil
}

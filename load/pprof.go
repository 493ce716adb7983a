package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"
)

const maxProfile = 64 << 20

var (
	unsafeInFileName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	gzipMagic        = []byte{0x1f, 0x8b}
)

// profiler saves the server's pprof profiles, and gives up at the first failure.
// In its methods, the end of loading starts no more of them, and that of ctx drops the one under way.
type profiler struct {
	admin      *admin
	dir, runID string
	failed     atomic.Pointer[error]
}

// cpu takes one profile after another, since a Go process allows one at a time, in whole seconds.
func (p *profiler) cpu(ctx, loading context.Context, start time.Time, stages schedule) {
	for i, stage := range stages {
		if stage.Measure && p.await(loading, start.Add(stage.start)) {
			// The slack keeps the time taken to fetch the last profile from costing this one a second.
			length := max(time.Second, (time.Until(start.Add(stage.end())) + time.Second/2).Truncate(time.Second))
			p.save(ctx, p.fileName(i, stage.Name, "cpu"), "profile", length)
		}
	}
}

func (p *profiler) heap(ctx, loading context.Context, start time.Time, stages schedule) {
	for i, stage := range stages {
		if stage.Measure && p.await(loading, start.Add(stage.end())) {
			p.save(ctx, p.fileName(i, stage.Name, "heap"), "heap", 0)
		}
	}
}

func (p *profiler) await(loading context.Context, t time.Time) bool {
	return p.failed.Load() == nil && sleep(loading, time.Until(t))
}

func (p *profiler) fileName(index int, stage, kind string) string {
	return fmt.Sprintf("%s-%d-%.60s-%s.pprof", p.runID, index+1, unsafeInFileName.ReplaceAllString(stage, "_"), kind)
}

func (p *profiler) save(ctx context.Context, name, endpoint string, length time.Duration) {
	data, err := p.fetch(ctx, endpoint, length)
	if err == nil {
		err = writeNew(p.dir, name, data)
	}
	if err != nil && ctx.Err() == nil {
		p.failed.CompareAndSwap(nil, &err)
	}
}

func (p *profiler) fetch(ctx context.Context, endpoint string, length time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, length+scrapePatience)
	defer cancel()
	r := request{method: http.MethodGet, path: "/debug/pprof/" + endpoint, header: newHeader(p.admin.agent, "*/*", "", false)}
	if length > 0 {
		r.query = "seconds=" + strconv.Itoa(int(length.Seconds()))
	}
	var data []byte
	switch f := p.admin.conn.exchange(ctx, r, readAll(&data, maxProfile)).failure; {
	case f == nil && bytes.HasPrefix(data, gzipMagic):
		return data, nil
	case f == nil:
		return nil, fmt.Errorf("%s did not give a profile", r.path)
	case f.code == http.StatusForbidden:
		return nil, errors.New("you may not get /debug/pprof/*; ask for that, or leave out --pprof")
	case f.code == http.StatusNotFound:
		return nil, errors.New("it has no /debug/pprof, which kube-apiserver serves with --profiling and the core does not")
	default:
		return nil, fmt.Errorf("%s: %w", r.path, f)
	}
}

// writeNew never replaces a file.
func writeNew(dir, name string, data []byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name()) // half a profile is of no use
	}
	return err
}

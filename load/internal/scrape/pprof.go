package scrape

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/internal/wire"
)

const maxProfile = 64 << 20

var (
	unsafeInFileName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	gzipMagic        = []byte{0x1f, 0x8b}
)

// profiler saves the server's pprof profiles, and gives up at the first failure.
// In its methods, the end of loading starts no more of them, and that of ctx drops the one under way.
type profiler struct {
	client      *kube.Client
	dir, prefix string
	failed      atomic.Pointer[error]
}

// cpu takes one profile after another, since a Go process allows one at a time, in whole seconds.
func (p *profiler) cpu(ctx, loading context.Context, start time.Time, stages schedule.Schedule) {
	for i, stage := range stages {
		if stage.Measure && p.await(loading, start.Add(stage.Start)) {
			// The slack keeps the time taken to fetch the last profile from costing this one a second.
			length := max(time.Second, (time.Until(start.Add(stage.End())) + time.Second/2).Truncate(time.Second))
			p.save(ctx, p.fileName(i, stage.Name, "cpu"), "profile", length)
		}
	}
}

func (p *profiler) heap(ctx, loading context.Context, start time.Time, stages schedule.Schedule) {
	for i, stage := range stages {
		if stage.Measure && p.await(loading, start.Add(stage.End())) {
			p.save(ctx, p.fileName(i, stage.Name, "heap"), "heap", 0)
		}
	}
}

func (p *profiler) await(loading context.Context, t time.Time) bool {
	return p.failed.Load() == nil && pause.Until(loading, t)
}

func (p *profiler) fileName(index int, stage, kind string) string {
	return fmt.Sprintf("%s-%d-%.60s-%s.pprof", p.prefix, index+1, unsafeInFileName.ReplaceAllString(stage, "_"), kind)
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
	ctx, cancel := context.WithTimeout(ctx, length+scrapeTimeout)
	defer cancel()
	path := "/debug/pprof/" + endpoint
	request := p.client.Request(http.MethodGet, path).SetHeader("Accept", "*/*")
	if length > 0 {
		request.Param("seconds", strconv.Itoa(int(length.Seconds())))
	}
	data, err := fetch(ctx, request, func(body io.Reader) ([]byte, error) { return wire.ReadAll(body, maxProfile) })
	switch {
	case err == nil && bytes.HasPrefix(data, gzipMagic):
		return data, nil
	case err == nil:
		return nil, fmt.Errorf("%s did not give a profile", path)
	case apierrors.IsForbidden(err):
		return nil, errors.New("you may not get /debug/pprof/*; ask for that, or leave out --pprof")
	case apierrors.IsNotFound(err):
		return nil, errors.New("it has no /debug/pprof, which kube-apiserver serves with --profiling and the core does not")
	}
	return nil, fmt.Errorf("%s: %w", path, err)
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

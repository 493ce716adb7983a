package workers

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// partLabel tells the workers' objects from the profile's, which may share their namespace.
	partLabel   = "cpload/workers"
	partSetup   = "setup"
	partReport  = "report"
	partPayload = "payload"

	controlKey = "control.json"
	reportKey  = "report.json"
	payloadKey = "payload"
	profileKey = "profile.json"

	// chunkSize leaves room under the 1 MiB that a ConfigMap or a Secret holds.
	chunkSize   = 768 << 10
	maxChunks   = 512
	maxUnpacked = 1 << 30

	// sendTimeout is how long a worker tries to deliver its result, and stopTimeout
	// the same once it has been told to stop.
	sendTimeout = 5 * time.Minute
	stopTimeout = 20 * time.Second
)

// assignment is what every worker of a run is told.
type assignment struct {
	load.Options
	RunID string `json:"runID"`
	Count int    `json:"count"`
	// Home is the Job's namespace.
	Home string `json:"home"`
	// WaitSeconds is how long a worker lives without a time to start.
	WaitSeconds int64 `json:"waitSeconds"`
}

func (a assignment) name(suffix string) string { return kube.Name(a.RunID, suffix) }
func (a assignment) controlName() string       { return a.name("control") }
func (a assignment) jobName() string           { return a.name("workers") }
func (a assignment) readyName(i int) string    { return a.name(fmt.Sprintf("ready-%d", i)) }
func (a assignment) resultName(i int) string   { return a.name(fmt.Sprintf("result-%d", i)) }
func (a assignment) chunkName(i, n int) string { return a.name(fmt.Sprintf("result-%d-%d", i, n)) }

func (a assignment) labels(part string) map[string]string {
	return map[string]string{kube.RunIDLabel: a.RunID, partLabel: part}
}

func (a assignment) selector(parts string) string {
	return fmt.Sprintf("%s=%s,%s in (%s)", kube.RunIDLabel, a.RunID, partLabel, parts)
}

// control is what the host tells the workers.
type control struct {
	// StartAt is on the host's clock, which is Clock away from the API server's.
	StartAt time.Time   `json:"startAt,omitzero"`
	Clock   kube.Offset `json:"clock,omitzero"`
	// Claims has, for each index, the claim of the one process that may send its load.
	Claims []string `json:"claims,omitempty"`
	Stop   bool     `json:"stop,omitempty"`
}

// report says that a worker is ready or, once all its chunks are stored, that it is done.
type report struct {
	Version string `json:"version"`
	Claim   string `json:"claim"`
	Error   string `json:"error,omitempty"`
	Chunks  int    `json:"chunks,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
}

func pack(data []byte) [][]byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return slices.Collect(slices.Chunk(packed.Bytes(), chunkSize))
}

func unpack(chunks [][]byte, limit int64) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(bytes.Join(chunks, nil)))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it unpacks to more than %d bytes", limit)
	}
	return data, err
}

func checksum(chunks [][]byte) string {
	sum := sha256.New()
	for _, chunk := range chunks {
		sum.Write(chunk)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// decodeRun refuses anything but a whole, consistent run of that index.
func (a assignment) decodeRun(index int, r report, chunks [][]byte) (*result.Run, error) {
	if checksum(chunks) != r.SHA256 {
		return nil, errors.New("its checksum is wrong")
	}
	data, err := unpack(chunks, maxUnpacked)
	if err != nil {
		return nil, err
	}
	var run result.Run
	if err := json.Unmarshal(data, &run); err != nil {
		return nil, err
	}
	if run.ID != a.RunID || run.Shard == nil || run.Shard.Index != index || run.Shard.Count != a.Count {
		return nil, errors.New("it is from another run or another worker")
	}
	if err := run.Check(); err != nil {
		return nil, err
	}
	return &run, nil
}

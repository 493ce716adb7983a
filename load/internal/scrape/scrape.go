package scrape

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/safetext"
)

const (
	// maxScrape bounds a page of metrics once decompressed, and maxScrapeKept the lines of it that are parsed.
	maxScrape     = 64 << 20
	maxScrapeKept = 32 << 20
	maxLabel      = 253
)

// The series that are read. A histogram is read by its _sum and _count: its first bucket is too wide to be of use.
const (
	metricRejected    = "apiserver_flowcontrol_rejected_requests_total"
	metricWait        = "apiserver_flowcontrol_request_wait_duration_seconds"
	metricSeats       = "apiserver_flowcontrol_current_executing_seats"
	metricSeatLimit   = "apiserver_flowcontrol_current_limit_seats"
	metricUtilization = "apiserver_flowcontrol_priority_level_seat_utilization"
	metricEtcd        = "etcd_request_duration_seconds"
	metricWebhook     = "apiserver_admission_webhook_admission_duration_seconds"
	metricTerminated  = "apiserver_terminated_watchers_total"
	metricDatabase    = "apiserver_storage_size_bytes"
	metricCPU         = "process_cpu_seconds_total"
	metricCPULimit    = "go_sched_gomaxprocs_threads"
	metricMemory      = "process_resident_memory_bytes"
	metricRequests    = "apiserver_request_total"
	metricObjective   = "apiserver_request_sli_duration_seconds_bucket"
	metricStart       = "process_start_time_seconds"
)

// cumulative says, for each series that is read, whether it counts from the start of the process.
var cumulative = map[string]bool{
	metricRejected: true, metricTerminated: true, metricCPU: true,
	metricWait + "_sum": true, metricWait + "_count": true,
	metricUtilization + "_sum": true, metricUtilization + "_count": true,
	metricEtcd + "_sum": true, metricEtcd + "_count": true,
	metricWebhook + "_sum": true, metricWebhook + "_count": true,
	metricSeats: false, metricSeatLimit: false, metricDatabase: false, metricMemory: false, metricStart: false, metricCPULimit: false,
}

// bulky are the series that are read only at a stage's ends. They count from the start too, but
// a server may drop some with a definition, so their going does not show a restart.
var bulky = map[string]bool{metricRequests: true, metricObjective: true}

type sample struct {
	labels map[string]string
	value  float64
}

// scrape holds samples by their name, and then by all their labels.
type scrape map[string]map[string]sample

// readScrape parses only the lines that are needed, some hundreds among tens of
// thousands, so that it takes little CPU from the load.
func readScrape(body io.Reader, withBulky bool) (scrape, error) {
	limited := &io.LimitedReader{R: body, N: maxScrape + 1}
	lines := bufio.NewScanner(limited)
	lines.Buffer(make([]byte, 64<<10), 1<<20)
	var kept bytes.Buffer
	for lines.Scan() && kept.Len() < maxScrapeKept {
		line := lines.Bytes()
		name := line[:max(bytes.IndexAny(line, "{ "), 0)]
		if _, wanted := cumulative[string(name)]; wanted || withBulky && bulky[string(name)] {
			kept.Write(line)
			kept.WriteByte('\n')
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return nil, errors.New("it has a line of over 1 MiB")
	case lines.Err() != nil:
		return nil, lines.Err()
	case limited.N == 0:
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxScrape>>20)
	case kept.Len() >= maxScrapeKept:
		return nil, fmt.Errorf("the series that are needed take over %d MiB", maxScrapeKept>>20)
	case kept.Len() == 0:
		return nil, errors.New("it has none of an API server's metrics")
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&kept)
	if err != nil {
		return nil, err
	}
	s := scrape{}
	for name, family := range families {
		s[name] = map[string]sample{}
		for _, metric := range family.GetMetric() {
			one := sample{map[string]string{}, metric.GetUntyped().GetValue()}
			if !(one.value >= 0 && one.value < math.MaxInt64) { // NaN fails too
				continue
			}
			var id []string
			for _, label := range metric.GetLabel() {
				value := label.GetValue()
				id = append(id, fmt.Sprintf("%s=%q", label.GetName(), value))
				if !bulky[name] {
					value = credentials.HideInName(value)
				}
				one.labels[label.GetName()] = safetext.Cut(value, maxLabel)
			}
			slices.Sort(id)
			s[name][strings.Join(id, ",")] = one
		}
	}
	return s, nil
}

// follows reports whether s can be a later reading of the process that gave earlier.
func (s scrape) follows(earlier scrape) bool {
	if s[metricStart][""].value != earlier[metricStart][""].value {
		return false
	}
	for name, samples := range earlier {
		for id, then := range samples {
			if cumulative[name] && s[name][id].value < then.value {
				return false
			}
		}
	}
	return true
}

// since returns s with its counters taken from earlier on. A counter is absent until it is first used.
func (s scrape) since(earlier scrape) scrape {
	change := scrape{}
	for name, samples := range s {
		change[name] = map[string]sample{}
		for id, now := range samples {
			if cumulative[name] || bulky[name] {
				now.value = max(now.value-earlier[name][id].value, 0)
			}
			change[name][id] = now
		}
	}
	return change
}

// sumBy adds up a name's samples for each value of a label. where is labels and the values that they must have.
func (s scrape) sumBy(name, label string, where ...string) map[string]float64 {
	sums := map[string]float64{}
	for _, one := range s[name] {
		matches := true
		for pair := range slices.Chunk(where, 2) {
			matches = matches && one.labels[pair[0]] == pair[1]
		}
		if matches {
			sums[one.labels[label]] += one.value
		}
	}
	return sums
}

// optional returns nil for what the server did not give.
func optional[T int64 | float64](sums map[string]float64, key string) *T {
	if value, given := sums[key]; given {
		return new(T(value))
	}
	return nil
}

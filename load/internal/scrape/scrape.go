package scrape

import (
	"io"
	"slices"

	"github.com/cpload/kubectl-cpload/internal/credentials"
	"github.com/cpload/kubectl-cpload/internal/promtext"
	"github.com/cpload/kubectl-cpload/internal/safetext"
)

const maxLabel = 253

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

func readScrape(body io.Reader, withBulky bool) (scrape, error) {
	s := scrape{}
	wanted := func(name []byte) bool {
		_, always := cumulative[string(name)]
		return always || withBulky && bulky[string(name)]
	}
	err := promtext.Read(body, wanted, func(one promtext.Sample) {
		for label, value := range one.Labels {
			if !bulky[one.Name] {
				value = credentials.HideInName(value)
			}
			one.Labels[label] = safetext.Cut(value, maxLabel)
		}
		if s[one.Name] == nil {
			s[one.Name] = map[string]sample{}
		}
		s[one.Name][one.ID] = sample{one.Labels, one.Value}
	})
	if err != nil {
		return nil, err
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

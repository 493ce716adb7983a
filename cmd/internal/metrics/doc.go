// Package metrics serves a run's counts to Prometheus while the run is on.
//
// Counters cover the measured stages, and add up over the runs of one command.
// They are for watching: the result, with its exact histograms, is the record.
//
// # The series
//
//   - cpload_requests_total{outcome}: The requests that have ended, by outcome: succeeded, failed or unsent.
//   - cpload_attempts_total, cpload_rejections_total{cause}: The HTTP requests that were sent, and those that failed.
//   - cpload_request_duration_seconds: A histogram of the total latency.
//   - cpload_request_part_seconds_total{part}: The throttle and server parts of that latency.
//   - cpload_outstanding_requests, cpload_watch_events_total, cpload_run_elapsed_seconds: Figures of the whole run, without
//     labels.
//
// The counters carry the labels clients and verb.
package metrics

// Package bench turns runs into a result file and judges it against thresholds.
//
// A result is self-contained: everything that is shown of it can be worked out
// again from the file. Histograms are merged, never percentiles.
package bench

// Package bench turns runs into saved documents and judges them: against
// thresholds, against each other, and in a search for the highest load that holds.
//
// A document is self-contained: everything that is shown of it can be worked out
// again from the file. Histograms are merged, never percentiles, and a
// comparison's unit is the run, never the request.
package bench

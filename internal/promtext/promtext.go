// Package promtext reads chosen series from an API server's page of metrics.
package promtext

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
)

// maxPage bounds a page once decompressed, and maxKept the lines of it that are parsed.
const maxPage, maxKept = 64 << 20, 32 << 20

// Sample is one line of a page. Its labels are the server's own text.
type Sample struct {
	// ID tells it from the others of its Name.
	Name, ID string
	Labels   map[string]string
	// Value is at least 0, and fits an int64.
	Value float64
}

// Read parses only the lines that are wanted, some hundreds among tens of thousands, so that it takes little CPU.
func Read(body io.Reader, wanted func(name []byte) bool, visit func(Sample)) error {
	limited := &io.LimitedReader{R: body, N: maxPage + 1}
	lines := bufio.NewScanner(limited)
	lines.Buffer(make([]byte, 64<<10), 1<<20)
	var kept bytes.Buffer
	for lines.Scan() && kept.Len() < maxKept {
		line := lines.Bytes()
		name := line[:max(bytes.IndexAny(line, "{ "), 0)]
		if wanted(name) {
			kept.Write(line)
			kept.WriteByte('\n')
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return errors.New("it has a line of over 1 MiB")
	case lines.Err() != nil:
		return lines.Err()
	case limited.N == 0:
		return fmt.Errorf("it is over the limit of %d MiB", maxPage>>20)
	case kept.Len() >= maxKept:
		return fmt.Errorf("the series that are needed take over %d MiB", maxKept>>20)
	case kept.Len() == 0:
		return errors.New("it has none of an API server's metrics")
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&kept)
	if err != nil {
		return err
	}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			s := Sample{Name: name, Labels: map[string]string{}, Value: metric.GetUntyped().GetValue()}
			if !(s.Value >= 0 && s.Value < math.MaxInt64) { // NaN fails too
				continue
			}
			var id []string
			for _, label := range metric.GetLabel() {
				s.Labels[label.GetName()], id = label.GetValue(), append(id, fmt.Sprintf("%s=%q", label.GetName(), label.GetValue()))
			}
			slices.Sort(id)
			s.ID = strings.Join(id, ",")
			visit(s)
		}
	}
	return nil
}

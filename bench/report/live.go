package report

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	plainEvery = 5 * time.Second
	eraseLine  = "\r\x1b[K"
	trackWidth = 12
)

// Live shows a run's progress. It is safe for concurrent use, and ignores write
// errors: a closed log must not end a run.
type Live struct {
	w        io.Writer
	terminal bool
	width    int
	style    Style

	mu      sync.Mutex
	drawn   bool      // the terminal's current line is ours
	printed time.Time // when the last plain line was written
}

// NewLive returns a Live that rewrites one line of a terminal of the given
// width, or, elsewhere, writes a plain line every five seconds.
func NewLive(w io.Writer, terminal bool, width int, s Style) *Live {
	if width <= 0 {
		width = 80
	}
	return &Live{w: w, terminal: terminal, width: width, style: s, printed: time.Now()}
}

// Update shows p.
func (l *Live) Update(p result.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.terminal {
		fmt.Fprint(l.w, eraseLine+l.fitted(glance(p, l.width >= 80)))
		l.drawn = true
		return
	}
	if time.Since(l.printed) < plainEvery {
		return
	}
	l.printed = time.Now()
	var texts []string
	for _, c := range glance(p, false) {
		texts = append(texts, c.text)
	}
	fmt.Fprintln(l.w, strings.Join(texts, gutter))
}

// Clear erases the line, so that something else can be printed. Update draws it again.
func (l *Live) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drawn {
		fmt.Fprint(l.w, eraseLine)
		l.drawn = false
	}
}

// fitted drops whole fields from the end, so that no figure is cut. It leaves
// the last column free, because a line that wraps cannot be rewritten.
func (l *Live) fitted(fields []cell) string {
	first := head(fields[0].text, l.width-1)
	line, used := l.style.paint(fields[0].tone, first), columns(first)
	for _, c := range fields[1:] {
		if used += len(gutter) + columns(c.text); used >= l.width {
			break
		}
		line += gutter + l.style.paint(c.tone, c.text)
	}
	return line
}

// glance returns the safe text of p's fields, the most useful first.
func glance(p result.Progress, withTrack bool) []cell {
	fields := []cell{{Text(string(p.Phase)), title}}
	if p.Phase == result.Loading && p.Stage != "" {
		fields[0].text = shorten(Text(p.Stage), 16)
		if !p.Measured {
			fields[0] = cell{fields[0].text + " (unmeasured)", faint}
		}
	}
	advance := func(done, total int64, text string) {
		if withTrack && total > 0 {
			filled := int(min(max(float64(done)/float64(total), 0), 1) * trackWidth)
			fields = append(fields, cell{strings.Repeat("█", filled) + strings.Repeat("░", trackWidth-filled), faint})
		}
		fields = append(fields, cell{text: text})
	}
	switch p.Phase {
	case result.SettingUp:
		if p.Total > 0 {
			advance(p.Done, p.Total, count(p.Done)+"/"+count(p.Total))
		}
		return fields
	case result.Loading:
		advance(int64(p.Elapsed), int64(p.Duration), fmt.Sprintf("%s/%s", p.Elapsed.Truncate(time.Second), p.Duration.Round(time.Millisecond)))
	default:
		fields = append(fields, cell{text: p.Elapsed.Truncate(time.Second).String()})
	}

	p99 := unmeasured
	if p.P99 > 0 {
		p99 = millis(float64(p.P99) / float64(time.Millisecond))
	}
	rejected := alarming(p.Rejections.Total(), caution)
	rejected.text += " rejected"
	if causes := largestFirst(p.Rejections); len(causes) == 1 {
		rejected.text += " (" + Text(string(causes[0])) + ")"
	} else if len(causes) > 1 {
		rejected.text += " (top: " + Text(string(causes[0])) + ")"
	}
	fields = append(fields, cell{rate(p.Rate), strong}, cell{text: "p99 " + p99}, rejected,
		cell{count(p.Outstanding) + " open", faint})
	if p.WatchEvents > 0 {
		fields = append(fields, cell{counted(p.WatchEvents, "event"), faint})
	}
	return fields
}

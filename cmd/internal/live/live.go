// Package live shows a run's progress: on one line and, in a terminal, with a line below it for each group and for the server.
package live

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/cpload/kubectl-cpload/internal/figure"
	"github.com/cpload/kubectl-cpload/internal/fold"
	"github.com/cpload/kubectl-cpload/internal/styled"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	plainEvery = 5 * time.Second
	eraseLine  = "\r" + ansi.EraseLineRight
	gutter     = "  "
	trackWidth = 12
)

// Line is safe for concurrent use, and ignores write errors: a closed log must not end a run.
type Line struct {
	w               io.Writer
	terminal, color bool
	width           int

	mu      sync.Mutex
	drawn   int       // how many of the terminal's last lines are ours
	printed time.Time // when the last plain line was written
}

// New returns a Line that rewrites one line of a terminal of the given
// width, or, elsewhere, writes a plain line every five seconds.
func New(w io.Writer, terminal bool, width int, color bool) *Line {
	if width <= 0 {
		width = 80
	}
	return &Line{w: w, terminal: terminal, width: width, color: color, printed: time.Now()}
}

// Update shows p.
func (l *Line) Update(p result.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.terminal {
		lines := fold.Map(append([][]styled.Text{fields(p, l.width >= 80)}, details(p)...), l.fitted)
		fmt.Fprint(l.w, l.eraser()+strings.Join(lines, "\n"))
		l.drawn = len(lines)
	} else if time.Since(l.printed) >= plainEvery {
		l.printed = time.Now()
		fmt.Fprintln(l.w, strings.Join(fold.Map(append(fields(p, false), server(p)...), func(t styled.Text) string { return t.Paint(false) }), gutter))
	}
}

// Clear erases the line, so that something else can be printed. Update draws it again.
func (l *Line) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drawn > 0 {
		fmt.Fprint(l.w, l.eraser())
		l.drawn = 0
	}
}

// eraser leaves the cursor at the start of the first line that is ours.
func (l *Line) eraser() string {
	return eraseLine + strings.Repeat(ansi.CursorUp(1)+eraseLine, max(l.drawn-1, 0))
}

// details has a line for each group, and one for the server.
func details(p result.Progress) (lines [][]styled.Text) {
	for _, g := range p.Groups {
		failed := styled.Caution.Unless0(g.Failed)
		failed.Raw += " failed"
		lines = append(lines, []styled.Text{
			styled.Faint.Of(fmt.Sprintf("  %-16s", styled.Shorten(g.Clients, 16))), styled.Plain.Of(fmt.Sprintf("%9s", figure.Rate(g.Rate))),
			styled.Plain.Of(fmt.Sprintf("p99 %-7s", latency(g.P99))), failed,
		})
	}
	if figures := server(p); len(figures) > 0 {
		figures[0].Raw = "  " + figures[0].Raw
		lines = append(lines, figures)
	}
	return lines
}

func server(p result.Progress) []styled.Text {
	if p.Server == nil || p.Server.MemoryBytes == nil {
		return nil
	}
	text := "server " + figure.Size(*p.Server.MemoryBytes)
	if cpus := p.Server.CPUs; cpus != nil {
		text += ", " + figure.ThreeDigits(*cpus) + " CPUs"
	}
	return []styled.Text{styled.Faint.Of(text)}
}

func latency(d time.Duration) string {
	if d == 0 {
		return figure.Unmeasured
	}
	return figure.Millis(float64(d) / float64(time.Millisecond))
}

// fitted drops whole fields from the end, so that no figure is cut. It leaves
// the last column free, because a line that wraps cannot be rewritten.
func (l *Line) fitted(fields []styled.Text) string {
	line := ansi.Truncate(fields[0].Paint(l.color), l.width-1, "")
	for _, field := range fields[1:] {
		longer := line + gutter + field.Paint(l.color)
		if ansi.StringWidth(longer) >= l.width {
			break
		}
		line = longer
	}
	return line
}

// fields returns what there is to say of p, the most useful first.
func fields(p result.Progress, withTrack bool) []styled.Text {
	out := []styled.Text{styled.Title.Of(string(p.Phase))}
	if p.Phase == result.Loading && p.Stage != "" {
		out[0].Raw = styled.Shorten(p.Stage, 16)
		if !p.Measured {
			out[0] = styled.Faint.Of(out[0].Raw + " (unmeasured)")
		}
	}
	advance := func(done, total int64, text string) {
		if withTrack && total > 0 {
			filled := int(min(max(float64(done)/float64(total), 0), 1) * trackWidth)
			out = append(out, styled.Faint.Of(strings.Repeat("█", filled)+strings.Repeat("░", trackWidth-filled)))
		}
		out = append(out, styled.Plain.Of(text))
	}
	switch p.Phase {
	case result.SettingUp:
		if p.Total > 0 {
			advance(p.Done, p.Total, figure.Count(p.Done)+"/"+figure.Count(p.Total))
		}
		if p.WaitingFor != "" {
			out = append(out, styled.Plain.Of("waiting for "+p.WaitingFor))
		}
		return out
	case result.Loading:
		advance(int64(p.Elapsed), int64(p.Duration), fmt.Sprintf("%s/%s", p.Elapsed.Truncate(time.Second), p.Duration.Round(time.Millisecond)))
	default:
		out = append(out, styled.Plain.Of(p.Elapsed.Truncate(time.Second).String()))
	}

	rejected := styled.Caution.Unless0(p.Rejections.Total())
	rejected.Raw += " rejected"
	if causes := figure.LargestFirst(p.Rejections); len(causes) == 1 {
		rejected.Raw += " (" + string(causes[0]) + ")"
	} else if len(causes) > 1 {
		rejected.Raw += " (top: " + string(causes[0]) + ")"
	}
	out = append(out, styled.Strong.Of(figure.Rate(p.Rate)), styled.Plain.Of("p99 "+latency(p.P99)), rejected, styled.Faint.Of(figure.Count(p.Outstanding)+" open"))
	if p.WatchEvents > 0 {
		out = append(out, styled.Faint.Of(figure.Counted(p.WatchEvents, "event")))
	}
	return out
}

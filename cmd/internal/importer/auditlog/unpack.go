package auditlog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cpload/kubectl-cpload/internal/textfile"
)

const (
	bufferSize = 64 << 10
	// Firehose may compress what CloudWatch has compressed already.
	maxGzipLayers = 3

	gzipCutOff = "the gzip data is cut off"
)

// unpack turns the bytes of a file into UTF-8 text whose lines end in LF.
func (l *log) unpack(ctx context.Context, r io.Reader) (*bufio.Reader, error) {
	in := bufio.NewReaderSize(&sticky{r: r}, bufferSize)
	for layers := 0; ; layers++ {
		head, _ := in.Peek(512) // a failure comes again with the next read
		if err := refuseArchive(head); err != nil {
			return nil, err
		}
		if !bytes.HasPrefix(head, []byte("\x1f\x8b")) {
			text := textfile.NewReader(in)
			return bufio.NewReaderSize(&sticky{r: &lineEnds{ctx: ctx, r: text}}, bufferSize), nil
		}
		if layers == maxGzipLayers {
			return nil, errors.New("this is gzip within gzip, many times over; unpack it first")
		}
		z, err := gzip.NewReader(in)
		if err != nil {
			return nil, fmt.Errorf("the gzip header is damaged (%w); copy the file again", err)
		}
		in = bufio.NewReaderSize(&sticky{r: &gunzip{z: z, log: l}}, bufferSize)
	}
}

// sticky repeats a reader's first error, which bufio hands out only once, so that no Peek can lose it.
type sticky struct {
	r   io.Reader
	err error
}

func (s *sticky) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}

// gunzip keeps what comes before a missing or foreign tail.
type gunzip struct {
	z   *gzip.Reader
	log *log
}

func (g *gunzip) Read(p []byte) (int, error) {
	n, err := g.z.Read(p)
	switch {
	case err == nil, errors.Is(err, io.EOF):
		return n, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		g.log.gzipTail = gzipCutOff
	case errors.Is(err, gzip.ErrHeader):
		g.log.gzipTail = "what follows the gzip data is not gzip and was not read; give it as a file of its own"
	default:
		return n, fmt.Errorf("unpacking gzip: %w", err)
	}
	return n, io.EOF
}

// lineEnds turns CRLF and a lone CR into LF. Every byte passes through it, so it also watches the context.
type lineEnds struct {
	ctx     context.Context
	r       io.Reader
	afterCR bool
}

func (e *lineEnds) Read(p []byte) (int, error) {
	if err := e.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := e.r.Read(p)
	if !e.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	out := p[:0]
	for _, c := range p[:n] {
		switch {
		case c == '\r':
			out = append(out, '\n')
		case c != '\n' || !e.afterCR:
			out = append(out, c)
		}
		e.afterCR = c == '\r'
	}
	return len(out), err
}

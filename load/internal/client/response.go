package client

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/net/http2/hpack"

	"github.com/cpload/kubectl-cpload/load/internal/wire"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// maxRefusal is how much of a refusal is read to find its cause.
	maxRefusal = 1 << 20
	// maxHeld is how much of a body is held for Expect.Read until it has all come, so that
	// reading is not timed as the server's. A longer one is read as it arrives.
	maxHeld, maxHeldSoon = 4 << 20, 2 * wire.HeadSize
	// maxInflated bounds a list that is inflated to be counted.
	maxInflated = 64 << 20
	// shortList is the length up to which every list is counted.
	shortList = 2 << 10
)

// ErrEnough ends a request whose reader has what it came for.
var ErrEnough = errors.New("the rest of the response is not needed")

// response takes an answer from either transport. Of a body that nobody reads it keeps only the two ends.
type response struct {
	Expect
	Reply
	gzipped bool
	held    []byte
	// tail is the last bytes, which show whether the body is whole.
	tail [wire.TailSize]byte

	// pipe leads to Read, once the body has outgrown held. readDone brings its error.
	pipe     *io.PipeWriter
	readDone chan error
}

// Header implements h2.Receiver.
func (r *response) Header(status int, fields []hpack.HeaderField) error {
	r.Code = status
	for _, f := range slices.Backward(fields) { // the first of each name wins
		switch f.Name {
		case "content-type":
			r.ContentType = f.Value
		case "content-encoding":
			r.gzipped = f.Value == "gzip"
		case "retry-after":
			r.RetryAfter = f.Value
		case "warning":
			r.Warning = f.Value
		case "audit-id":
			r.AuditID = f.Value
		case "x-kubernetes-pf-flowschema-uid":
			r.FlowSchema = f.Value
		case "x-kubernetes-pf-prioritylevel-uid":
			r.PriorityLevel = f.Value
		}
	}
	switch {
	case !r.Accepted():
	case strings.HasPrefix(r.ContentType, "text/html"):
		return r.unfit(errors.New("it is a web page; a proxy may want you to log in"))
	case r.Stream != nil:
		if r.gzipped {
			r.Stream = inflate(r.Stream)
		}
		return r.Stream.Open(&r.Reply)
	case r.Expect.Meta && r.gzipped:
		r.Expect.Meta, r.Read = false, r.readMeta // its size is known only once it is inflated
	}
	return nil
}

// Data implements h2.Receiver.
func (r *response) Data(p []byte) error {
	r.Bytes += int64(len(p))
	if r.Accepted() && r.Stream != nil {
		return r.Stream.Data(p)
	}
	kept := copy(r.tail[:], r.tail[min(len(p), len(r.tail)):])
	copy(r.tail[kept:], p[max(len(p)-len(r.tail), 0):])
	switch {
	case !r.Accepted():
		if r.hold(p, maxRefusal) < len(p) {
			return ErrEnough
		}
	case r.Expect.Meta:
		if r.hold(p, wire.MaxObject) < len(p) {
			return wire.OversizeError(wire.MaxObject)
		}
	case r.Read == nil:
		r.keep(p)
	case r.Soon:
		return r.pass(p[r.hold(p, maxHeldSoon):])
	default:
		return r.pass(p[r.hold(p, maxHeld):])
	}
	return nil
}

func (r *response) readMeta(plain io.Reader) error {
	object, err := wire.ReadAll(plain, wire.MaxObject)
	r.Reply.Meta = wire.ReadMeta(object).Clone()
	return err
}

// hold keeps as much of p as the limit leaves room for, and returns how much that is.
func (r *response) hold(p []byte, limit int) int {
	n := min(len(p), limit-len(r.held))
	r.held = append(r.held, p[:n]...)
	return n
}

// keep holds as much of a body that nobody reads as checking it will take.
func (r *response) keep(p []byte) {
	if len(r.held) < wire.HeadSize {
		p = p[r.hold(p, wire.HeadSize):]
	}
	if r.Count || r.strangeGzip() {
		r.hold(p, maxHeld)
	}
}

// strangeGzip reports whether something other than an API server compressed the body, so that its end cannot be recognized.
func (r *response) strangeGzip() bool { return r.gzipped && !wire.IsServersGzip(r.held) }

// pass gives Read what did not fit in held.
func (r *response) pass(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	if r.pipe == nil {
		var rest *io.PipeReader
		rest, r.pipe = io.Pipe()
		r.readDone = make(chan error, 1)
		go func() {
			err := r.decompressed(io.MultiReader(bytes.NewReader(r.held), rest), r.Read)
			rest.CloseWithError(err)
			r.readDone <- err
		}()
	}
	if _, err := r.pipe.Write(p); wire.IsOversize(err) {
		return err
	}
	return nil // a reader that has stopped leaves the rest to be counted
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func (r *response) decompressed(body io.Reader, read func(io.Reader) error) error {
	if !r.gzipped {
		return read(body)
	}
	plain := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(plain)
	if err := plain.Reset(body); err != nil {
		return err
	}
	return read(plain)
}

// head returns the start of the body, decompressed.
func (r *response) head(limit int) (head []byte) {
	if !r.gzipped {
		return r.held[:min(len(r.held), limit)]
	}
	_ = r.decompressed(bytes.NewReader(r.held), func(plain io.Reader) (err error) { // held may stop anywhere
		head, err = io.ReadAll(io.LimitReader(plain, int64(limit)))
		return err
	})
	return head
}

// finish judges the response, once the transport has returned err. gaveUp says that we ended the request.
func (r *response) finish(err error, gaveUp bool) *Failure {
	var readErr error
	if r.pipe != nil {
		r.pipe.CloseWithError(err)
		readErr = <-r.readDone
	}
	r.PlainBytes = r.Bytes
	if stream, is := r.Stream.(*inflating); is {
		stream.stop()
		r.PlainBytes = stream.plain
	}
	switch {
	case r.Code != 0 && !r.Accepted():
		body := r.head(maxRefusal)
		if r.ReadRefusal != nil {
			_ = r.ReadRefusal(bytes.NewReader(body)) // the refusal is the failure to tell
		}
		return refusal(&r.Reply, body)
	case errors.Is(err, ErrEnough), err == nil && r.Stream != nil:
		return nil
	case err != nil:
		return transportFailure(err, gaveUp)
	}
	if err := r.check(); err != nil {
		r.PlainBytes = r.Bytes
		return r.unfit(err)
	}
	if r.Expect.Meta {
		r.Reply.Meta = wire.ReadMeta(r.held).Clone()
	}
	if r.Read != nil && r.pipe == nil {
		readErr = r.decompressed(bytes.NewReader(r.held), r.Read)
	}
	if readErr != nil {
		return NewFailure(result.CauseOther, r.Code, "the response cannot be read: "+readErr.Error())
	}
	return nil
}

// check finds a body that is cut short or of the wrong kind, and sets PlainBytes.
func (r *response) check() error {
	tail := r.tail[len(r.tail)-int(min(r.Bytes, int64(len(r.tail)))):]
	if r.gzipped {
		var whole bool
		if r.PlainBytes, whole = wire.GzipLength(r.held, tail, r.Bytes); !whole {
			return errors.New("its gzip is cut off")
		}
	}
	if err := r.checkKind(tail); err != nil {
		return err
	}
	count := r.List && (r.Count || r.PlainBytes <= shortList) && r.PlainBytes <= maxInflated
	switch {
	case int64(len(r.held)) == r.Bytes && (count || r.strangeGzip()):
		return r.checkAll(count)
	case r.List && !r.gzipped && !wire.IsProtobuf(r.held) && !wire.EndsAList(tail):
		return errors.New("it is cut off")
	}
	return nil
}

// checkAll reads a body that is held whole.
func (r *response) checkAll(count bool) (err error) {
	defer func(began time.Time) { r.Checking = time.Since(began) }(time.Now())
	body := r.held
	if r.gzipped {
		err = r.decompressed(bytes.NewReader(r.held), func(plain io.Reader) error {
			kept, into := new(bytes.Buffer), io.Discard
			if count {
				kept.Grow(int(r.PlainBytes) + bytes.MinRead)
				into = kept
			}
			n, err := io.Copy(into, io.LimitReader(plain, r.PlainBytes+1))
			if body = kept.Bytes(); err != nil || n != r.PlainBytes {
				return errors.New("its gzip is cut off or damaged")
			}
			return nil
		})
	}
	if r.Counted = count && err == nil; r.Counted {
		r.Items, err = wire.CountItems(body)
	}
	return err
}

func (r *response) checkKind(tail []byte) error {
	if r.Text {
		return nil
	}
	outline := wire.Outline{Head: r.head(wire.HeadSize), Length: r.PlainBytes}
	if end := bytes.TrimSpace(tail); !r.gzipped && len(end) > 0 {
		outline.Last = end[len(end)-1]
	}
	kind, err := outline.Kind()
	switch {
	case err != nil:
		return err
	case kind == "Status" && decodeStatus(outline.Head).Status == "Failure":
		return fmt.Errorf("it is a failure: %s", decodeStatus(outline.Head).Message)
	case kind != "" && len(r.Kinds) > 0 && !slices.Contains(r.Kinds, kind):
		return fmt.Errorf("it is a %.60q, not a %s", kind, r.Kinds[0])
	}
	return nil
}

func (r *response) unfit(why error) *Failure {
	return NewFailure(result.CauseBadResponse, r.Code, "the response is not what was asked for: "+why.Error())
}

package api

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/features"

	"github.com/cpload/kubectl-cpload/core/internal/registry"
)

// gzipAbove is the size of the largest answer that kube-apiserver does not compress.
const gzipAbove = 128 << 10

var (
	listBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, gzipAbove) }}
	compressors = sync.Pool{New: func() any {
		compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for a bad level
		return compressor
	}}
)

// lister is upstream's handler without its three main costs: encoding the same
// objects again, a frame for every few of them, and the standard library's gzip.
func lister(resource *registry.Resource, scope handlers.RequestScope) http.Handler {
	formats := slices.Clone(scope.Serializer.SupportedMediaTypes())
	for i, format := range formats {
		if format.MediaType == runtime.ContentTypeJSON {
			formats[i].Serializer = resource.ListJSON(format.Serializer)
		}
	}
	scope.Serializer = withFormats{scope.Serializer, formats}
	list := handlers.ListResource(resource.Storage(), resource.Storage(), &scope, false, minWatchTimeout)

	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body := &listBody{w: w, mayCompress: responsewriters.ContentEncodingSupported(req, features.APIResponseCompression) == "gzip"}
		req.Header.Del("Accept-Encoding")
		buffer, _ := listBuffers.Get().(*bufio.Writer)
		buffer.Reset(body)
		list(listWriter{body, buffer}, req)
		body.mayCompress = false // an answer that is still whole in the buffer is small
		_ = buffer.Flush()       // only a client that has left can fail it
		body.close()
		buffer.Reset(nil)
		listBuffers.Put(buffer)
	})
}

type withFormats struct {
	runtime.NegotiatedSerializer
	formats []runtime.SerializerInfo
}

func (s withFormats) SupportedMediaTypes() []runtime.SerializerInfo { return s.formats }

// listWriter holds the status back until the body's size has decided its encoding.
type listWriter struct {
	body   *listBody
	buffer *bufio.Writer
}

func (w listWriter) Header() http.Header         { return w.body.w.Header() }
func (w listWriter) WriteHeader(code int)        { w.body.code = cmp.Or(w.body.code, code) }
func (w listWriter) Write(p []byte) (int, error) { return w.buffer.Write(p) }

// listBody takes what leaves the buffer.
type listBody struct {
	w           http.ResponseWriter
	code        int
	mayCompress bool
	out         io.Writer // nil until the header has been sent
}

func (b *listBody) Write(p []byte) (int, error) {
	if b.out == nil {
		b.out = b.w
		if b.mayCompress {
			b.w.Header().Set("Content-Encoding", "gzip")
			b.w.Header().Add("Vary", "Accept-Encoding")
			compressor, _ := compressors.Get().(*gzip.Writer)
			frames, _ := listBuffers.Get().(*bufio.Writer)
			frames.Reset(b.w)
			compressor.Reset(frames)
			b.out = compressed{compressor, frames}
		}
		b.w.WriteHeader(cmp.Or(b.code, http.StatusOK))
	}
	return b.out.Write(p)
}

// compressed gathers the compressor's small writes.
type compressed struct {
	*gzip.Writer
	frames *bufio.Writer
}

func (b *listBody) close() {
	if out, ok := b.out.(compressed); ok {
		_, _ = out.Close(), out.frames.Flush() // only a client that has left can fail them
		out.Reset(nil)
		out.frames.Reset(nil)
		compressors.Put(out.Writer)
		listBuffers.Put(out.frames)
	}
}

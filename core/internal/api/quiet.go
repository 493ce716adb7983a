package api

import (
	"context"
	"errors"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Clients that hang up are routine in a load test, but upstream's handlers
// report each to the process-wide log, and then pause. What follows keeps the
// hang-up from them.

// quietWriter drops what can no longer be delivered.
type quietWriter struct{ http.ResponseWriter }

func (w quietWriter) Write(p []byte) (int, error) {
	_, _ = w.ResponseWriter.Write(p)
	return len(p), nil
}

// quietBody makes a broken upload the client's error.
type quietBody struct{ io.ReadCloser }

func (b quietBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, apierrors.NewBadRequest("read the request body: " + err.Error())
	}
	return n, err
}

// uninterrupted runs a write to its end, or its deadline, whether or not its client waits.
func uninterrupted(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx := context.WithoutCancel(req.Context())
		if deadline, ok := req.Context().Deadline(); ok {
			var cancel context.CancelFunc
			ctx, cancel = context.WithDeadline(ctx, deadline)
			defer cancel()
		}
		next(w, req.WithContext(ctx))
	})
}

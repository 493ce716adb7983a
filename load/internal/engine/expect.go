package engine

import (
	"net/http"

	"github.com/cpload/kubectl-cpload/load/internal/client"
	"github.com/cpload/kubectl-cpload/load/result"
)

// judge returns how an attempt counts, given how it went. Only the figures go by this: whatever
// keeps track of the objects must know that a refused write stored nothing, and that an accepted one did.
func (c *call) judge(f *client.Failure) *client.Failure {
	switch {
	case c.op == nil || c.op.Expect == "":
		return f
	case f == nil:
		return client.NewFailure(result.CauseNotRefused, 0, "the server accepted a request for which the profile expects "+string(c.op.Expect))
	case f.Cause == result.Cause(c.op.Expect) && f.Code >= http.StatusBadRequest:
		return nil
	}
	return f
}

// Package credentials keeps every credential that this process has sent out of the
// messages that it prints or saves, should a server or a proxy echo one.
//
// The list is the whole process's: a token is as secret in another client's error as in its own.
package credentials

import (
	"net/http"
	"regexp"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/safetext"
)

const (
	// shortest keeps a tiny password from mangling ordinary words.
	shortest = 6
	// maxSample is how much of a message Sample keeps.
	maxSample = 400
)

var known sync.Map // of strings, as keys

func learn(secret string) {
	if _, seen := known.Load(secret); !seen && len(secret) >= shortest {
		known.Store(secret, true)
	}
}

// Track notes config's credentials, and makes it note those that a plugin or a file supplies later.
// end becomes the innermost of config's wrappers, below any of the caller's own.
func Track(config *rest.Config, end func(http.RoundTripper) http.RoundTripper) {
	learn(config.BearerToken)
	learn(config.Password)
	own := config.WrapTransport
	config.WrapTransport = func(next http.RoundTripper) http.RoundTripper { return learner{end(next)} }
	config.Wrap(own)
}

type learner struct{ next http.RoundTripper }

func (l learner) RoundTrip(r *http.Request) (*http.Response, error) {
	_, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	learn(strings.TrimSpace(secret))
	return l.next.RoundTrip(r)
}

// echoed catches a credential that something between us and the server has added.
var echoed = regexp.MustCompile(`\b(Bearer|Basic) [\w.~+/=-]{6,}`)

// Hide returns the message without any credential.
func Hide(message string) string {
	for secret := range known.Range {
		message = strings.ReplaceAll(message, secret.(string), "[redacted]")
	}
	return echoed.ReplaceAllString(message, "$1 [redacted]")
}

// Sample is Hide for a message that goes in a result: short, and valid text.
func Sample(message string) string {
	// The cut leaves room for the longest token to begin inside the sample.
	message = Hide(message[:min(len(message), 64<<10)])
	// Abridge would drop a stray byte, and so could join the halves of a credential that Hide did not match.
	return safetext.Abridge(strings.ToValidUTF8(message, "\ufffd"), maxSample)
}

// HideIn returns an error that wraps err, and whose message has no credential.
func HideIn(err error) error {
	if err == nil {
		return nil
	}
	return hidden{err}
}

type hidden struct{ error }

func (h hidden) Error() string { return Hide(h.error.Error()) }
func (h hidden) Unwrap() error { return h.error }

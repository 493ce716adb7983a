// Package credentials keeps what this process has sent in confidence out of the messages that it prints or
// saves, should a server or a proxy echo it: every credential, and every value of a template or a body.
//
// The list is the whole process's: a token is as secret in another client's error as in its own.
package credentials

import (
	"net/http"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/safetext"
)

const (
	// maxSample is how much of a message Sample keeps, and maxRead how much of it it looks at.
	maxSample = 400
	maxRead   = 8 << 10
)

var (
	// all holds the credentials of sent, and whatever was given to Withhold.
	sent, all safetext.Secrets
	seen      sync.Map // of credentials, as keys
)

func learn(secret string) {
	if _, known := seen.Load(secret); !known {
		sent.Add(secret)
		Withhold(secret)
		seen.Store(secret, true)
	}
}

// Withhold notes values that are about to be sent, any of which may be a secret.
func Withhold(values ...string) { all.Add(values...) }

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

// Hide returns a server's message without any credential, withheld value or quoted object.
func Hide(message string) string { return all.HideEchoes(message) }

// HideInName hides only credentials, from a name by which figures are matched. A template may well hold the same name.
func HideInName(name string) string { return sent.HideEchoes(name) }

// Sample is Hide for a message that goes in a result: short, and valid text.
func Sample(message string) string {
	if len(message) > maxRead { // the start of a secret is not known for one, so the cut is between words
		message = strings.TrimRightFunc(message[:maxRead], func(r rune) bool { return r != ' ' && r != '"' }) + "..."
	}
	// Abridge would drop a stray byte, and so could join the halves of a credential that Hide did not match.
	return safetext.Abridge(strings.ToValidUTF8(Hide(message), "\ufffd"), maxSample)
}

// HideIn returns an error that wraps err, and whose message has been through Hide.
func HideIn(err error) error {
	if err == nil {
		return nil
	}
	return hidden{err}
}

type hidden struct{ error }

func (h hidden) Error() string { return Hide(h.error.Error()) }
func (h hidden) Unwrap() error { return h.error }

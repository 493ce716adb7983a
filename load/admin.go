package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	// setupGroup stands in the User-Agent of every request that is not measured.
	setupGroup = "setup"
	// adminParallelism bounds what set-up and clean-up have in flight.
	adminParallelism = 8
	// adminPatience is how long one unmeasured request may take, retries included.
	adminPatience = 90 * time.Second
	// adminFaults is how often one is tried again after an error, as opposed to a 429.
	adminFaults = 3
	pageSize    = "500"

	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// deleteOptions overrides the default of Jobs, which would add a finalizer.
var deleteOptions = []byte(`{"apiVersion":"v1","kind":"DeleteOptions","propagationPolicy":"Background"}`)

func userAgent(version, group string) string {
	if version == "" {
		version = "dev"
	}
	return "kubectl-cpload/" + version + " (" + group + ")"
}

// admin sends the unmeasured requests of one identity, and retries them.
type admin struct {
	conn    *conn
	agent   string
	secrets secrets
}

func newAdmin(config *rest.Config, version string) (*admin, error) {
	c, err := newConn(config, true)
	if err != nil {
		return nil, err
	}
	return &admin{conn: c, agent: userAgent(version, setupGroup), secrets: secretsOf(config)}, nil
}

// do returns a *failure when the server or the transport refuses for good.
func (a *admin) do(ctx context.Context, r request, read bodyReader) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, adminPatience)
	defer cancel()
	if r.header == nil {
		r.header = newHeader(a.agent, mediaJSON, mediaJSON, false)
	}
	for tries, faults := 0, 0; ; tries++ {
		got := a.conn.exchange(ctx, r, read)
		f := got.failure
		if f == nil {
			return got.header, nil
		}
		f.message = a.secrets.hide(f.message)
		if !passing(f) {
			if faults++; faults > adminFaults || !transient(f) {
				return nil, f
			}
		}
		// Retry-After grows to 32 s, which would outlast clean-up's patience.
		if !sleep(ctx, min(max(f.retryAfter, backoff(tries)), 4*time.Second)) {
			return nil, f
		}
	}
}

// passing reports whether f is a state that waiting ends: overload, or a new
// namespace that its controllers have not furnished yet.
func passing(f *failure) bool {
	if f.code == http.StatusTooManyRequests {
		return f.cause != CauseWebhookDenied
	}
	return f.code == http.StatusForbidden &&
		containsAny(f.message, `/default: serviceaccount "default" not found`, "status unknown for quota")
}

func transient(f *failure) bool {
	switch f.cause {
	case CauseStreamReset, CauseServerTimeout, CauseUnavailable, CauseStorageError, CauseVersionTooNew:
		return true
	case CauseConnection:
		return !strings.Contains(f.message, "tls: ")
	}
	return false
}

// failedWith reports whether err is a failed attempt with one of the causes.
func failedWith(err error, causes ...Cause) bool {
	var f *failure
	if !errors.As(err, &f) {
		return false
	}
	for _, cause := range causes {
		if f.cause == cause {
			return true
		}
	}
	return false
}

func decodeInto[T any](out *T, limit int64) bodyReader {
	return func(body io.Reader, _ bool) error {
		return json.NewDecoder(&boundedReader{from: body, limit: limit}).Decode(out)
	}
}

// review posts a question such as a SelfSubjectAccessReview, and reads the answer into it.
func review[T any](ctx context.Context, a *admin, path string, question *T) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	_, err = a.do(ctx, request{method: http.MethodPost, path: path, body: body}, decodeInto(question, maxFrame))
	return err
}

func (a *admin) get(ctx context.Context, path string) ([]byte, error) {
	var body []byte
	_, err := a.do(ctx, request{method: http.MethodGet, path: path}, readAll(&body, maxFrame))
	return body, err
}

// create returns the stored object. Names hold the run's ID, so one that already
// exists was made by an earlier try whose answer was lost.
func (a *admin) create(ctx context.Context, collection, name string, object []byte) ([]byte, error) {
	var body []byte
	_, err := a.do(ctx, request{method: http.MethodPost, path: collection, body: object}, readAll(&body, maxFrame))
	if failedWith(err, CauseAlreadyExists) {
		return a.get(ctx, collection+"/"+name)
	}
	return body, err
}

// delete succeeds when the object is gone. With a uid, it spares a namesake.
func (a *admin) delete(ctx context.Context, path, uid string) error {
	body := deleteOptions
	if uid != "" {
		quoted, _ := json.Marshal(uid) // a string always marshals
		body = fmt.Appendf(nil, `%s,"preconditions":{"uid":%s}}`, body[:len(body)-1], quoted)
	}
	_, err := a.do(ctx, request{method: http.MethodDelete, path: path, body: body}, nil)
	if failedWith(err, CauseNotFound, CauseConflict) {
		return nil
	}
	return err
}

// metadataPage is one page of a list, and the server's time when it was sent.
type metadataPage struct {
	metav1.PartialObjectMetadataList
	now time.Time
}

func (a *admin) listPage(ctx context.Context, path string, query url.Values) (metadataPage, error) {
	var page metadataPage
	header, err := a.do(ctx, request{
		method: http.MethodGet, path: path, query: query.Encode(),
		header: newHeader(a.agent, acceptMetadataList, "", true),
	}, decodeInto(&page.PartialObjectMetadataList, maxMetadataPage))
	if err != nil {
		return page, err
	}
	if page.now, err = http.ParseTime(header.Get("Date")); err != nil {
		page.now = time.Now()
	}
	return page, nil
}

// list visits a collection's pages until visit returns false.
func (a *admin) list(ctx context.Context, path string, selectors url.Values, visit func(metadataPage) bool) error {
	query := url.Values{"limit": {pageSize}}
	maps.Copy(query, selectors)
	for {
		page, err := a.listPage(ctx, path, query)
		if err != nil || !visit(page) || page.Continue == "" {
			return err
		}
		query.Set("continue", page.Continue)
	}
}

// inParallel calls step for 0 to n-1, a few at a time. After an error or the end
// of ctx it starts no more, but lets those under way finish.
func inParallel(ctx context.Context, n int, step func(i int) error) error {
	steps, stopped := errgroup.WithContext(ctx)
	steps.SetLimit(adminParallelism)
	for i := 0; i < n && stopped.Err() == nil; i++ {
		steps.Go(func() error {
			if stopped.Err() != nil {
				return nil
			}
			return step(i)
		})
	}
	if err := steps.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// secrets are the credentials to keep out of messages, should a server or a proxy echo them.
type secrets []string

func secretsOf(configs ...*rest.Config) secrets {
	var all secrets
	for _, config := range configs {
		for _, secret := range []string{config.BearerToken, config.Password} {
			// Hiding a very short one would mangle ordinary words.
			if len(secret) >= 6 {
				all = append(all, secret)
			}
		}
	}
	return all
}

func (s secrets) hide(message string) string {
	for _, secret := range s {
		message = strings.ReplaceAll(message, secret, "[redacted]")
	}
	return echoedCredential.ReplaceAllString(message, "$1 [redacted]")
}

// echoedCredential catches tokens that come from files and plugins, which a rest.Config does not hold.
var echoedCredential = regexp.MustCompile(`\b(Bearer|Basic) [\w.~+/=-]{6,}`)

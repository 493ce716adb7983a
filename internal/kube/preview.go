package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/cpload/kubectl-cpload/internal/credentials"
)

// These requests store nothing. They tell a plan what a run will meet.

const (
	// previewTimeout bounds a request that a plan can do without.
	previewTimeout = 15 * time.Second
	pageSize       = 500
)

// ErrUntried marks a dry run that says nothing of the real thing.
var ErrUntried = errors.New("a dry run was not possible, so a refusal will show only in set-up")

// Try creates an object in a dry run, and returns it as the server would store it. Like kubectl, it has the
// server refuse a field that it does not know, which a real create would drop without a word.
func (c *Client) Try(ctx context.Context, at Place, object []byte) (stored []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	request := c.Request(http.MethodPost, at.Path()).Param("fieldManager", FieldManager).Param("dryRun", metav1.DryRunAll).
		Param("fieldValidation", metav1.FieldValidationStrict).Body(object)
	faults := 0
	err = RetryWhile(ctx, func(err error) bool {
		faults++
		return IsTransient(err) && !IsAboutNamespace(err) && faults <= maxFaults
	}, func(ctx context.Context) error {
		stored, err = sendOnce(ctx, request)
		return err
	})
	if err != nil && (statusCode(err) == 0 || isBusy(err) && at.Namespace != metav1.NamespaceDefault || apierrors.IsTooManyRequests(err) || Says(err, "does not support dry run")) {
		return nil, fmt.Errorf("%w: %w", ErrUntried, err)
	}
	if meta := gjson.GetBytes(stored, "metadata"); err == nil && meta.Get("resourceVersion").Str != "" { // an extension server may ignore dryRun
		err = c.Delete(context.WithoutCancel(ctx), at, gjson.GetBytes(object, "metadata.name").Str, types.UID(meta.Get("uid").Str))
	}
	return stored, err
}

// IsAboutNamespace reports whether a refusal comes of what one namespace has or lacks: a quota, a limit range or an account.
func IsAboutNamespace(err error) bool {
	return apierrors.IsForbidden(err) && Says(err, " quota", " usage per ", "error looking up service account")
}

// Items returns the whole objects of a collection that have some labels.
func Items[T any](ctx context.Context, c *Client, at Place, labelSelector string) (items []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	for next := ""; ; {
		request := c.Request(http.MethodGet, at.Path()).Param("limit", strconv.Itoa(pageSize))
		body, err := send(ctx, request.SpecificallyVersionedParams(&metav1.ListOptions{LabelSelector: labelSelector, Continue: next}, metav1.ParameterCodec, metav1.SchemeGroupVersion))
		var page struct {
			Metadata metav1.ListMeta
			Items    []T
		}
		if err == nil {
			err = json.Unmarshal(body, &page)
		}
		if items, next = append(items, page.Items...), page.Metadata.Continue; err != nil || next == "" {
			return items, err
		}
	}
}

// Count returns how many objects a collection has, at the cost of reading one. A server that does not count gives 1 for many.
func (c *Client) Count(ctx context.Context, at Place) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	page, err := c.ListPage(ctx, at, metav1.ListOptions{Limit: 1})
	if err == nil && page.RemainingItemCount != nil {
		return len(page.Items) + int(*page.RemainingItemCount), nil
	}
	return len(page.Items), err
}

// Sample returns the first page of a list, in the form that accept asks for.
func (c *Client) Sample(ctx context.Context, at Place, options metav1.ListOptions, accept string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	return sendOnce(ctx, c.Request(http.MethodGet, at.Path()).SetHeader("Accept", accept).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion))
}

// Changes watches a collection for a time, and counts its events. It returns 0 for one that cannot be watched.
func (c *Client) Changes(ctx context.Context, at Place, length time.Duration) (events int) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	page, err := c.ListPage(ctx, at, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0
	}
	ctx, stop := context.WithTimeout(ctx, length)
	defer stop()
	options := metav1.ListOptions{Watch: true, ResourceVersion: page.ResourceVersion}
	body, err := c.Request(http.MethodGet, at.Path()).SetHeader("Accept", strings.Replace(acceptMetadataList, "List", "", 1)).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
	if err != nil {
		return 0
	}
	defer body.Close()
	var event struct{ Type watch.EventType }
	for stream := json.NewDecoder(http.MaxBytesReader(nil, body, maxObject)); stream.Decode(&event) == nil && event.Type != watch.Error; {
		events++
	}
	return events
}

// TryList asks for a list, or as a stream for a watch-list, that is narrowed to an object which does not exist.
func (c *Client) TryList(ctx context.Context, at Place, fieldSelector string, stream bool) error {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + Name(NewRunID(), "none")}
	if fieldSelector != "" {
		options.FieldSelector += "," + fieldSelector
	}
	if !stream {
		_, err := c.ListPage(ctx, at, options)
		return err
	}
	options.Watch, options.AllowWatchBookmarks, options.SendInitialEvents, options.ResourceVersionMatch = true, true, new(true), metav1.ResourceVersionMatchNotOlderThan
	var first struct {
		Type   watch.EventType
		Object json.RawMessage
	}
	err := Retry(ctx, func(ctx context.Context) error {
		body, err := c.Request(http.MethodGet, at.Path()).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Stream(ctx)
		if err != nil {
			return err
		}
		defer body.Close()
		return json.NewDecoder(http.MaxBytesReader(nil, body, maxObject)).Decode(&first)
	})
	if err != nil || first.Type != watch.Error {
		return err
	}
	failure := new(apierrors.StatusError)
	return credentials.HideIn(errors.Join(json.Unmarshal(first.Object, &failure.ErrStatus), failure))
}

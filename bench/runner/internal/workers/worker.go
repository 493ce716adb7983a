package workers

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
)

const (
	// A worker polls the control beside its watch: often until the start, and then seldom.
	eagerPoll, idlePoll = time.Second, 10 * time.Second
	// clockReadings, spread over a second, place the API server's clock to a fraction of one.
	clockReadings = 5
)

var (
	errDuplicate = errors.New("another pod has taken this worker's place, and its load must not be sent twice")
	errStopped   = errors.New("the plugin stopped the run")
)

type worker struct {
	*pod
	runner         *client
	version, claim string
	say            func(string)
	stop           context.CancelCauseFunc
	// started is closed once start, the control with a time to start, has come.
	started chan struct{}
	once    sync.Once
	start   control
	skew    time.Duration
}

// Work is the life of one pod of the Job, which getenv describes.
func Work(ctx context.Context, getenv func(string) string, version string, say func(string)) error {
	p, err := readPod(getenv)
	if err != nil {
		return err
	}
	w := &worker{pod: p, version: version, claim: rand.Text()[:10], say: say, started: make(chan struct{})}
	if w.runner, err = newClient(p.account, version); err != nil {
		return err
	}
	ctx, w.stop = context.WithCancelCause(ctx)
	defer w.stop(nil)
	wait := time.Duration(w.WaitSeconds) * time.Second
	orphaned := time.AfterFunc(wait, func() {
		select {
		case <-w.started:
		default:
			w.stop(fmt.Errorf("no time to start came within %s, so the plugin is gone; no load was sent", wait))
		}
	})
	defer orphaned.Stop()

	if err := w.syncClock(ctx); err != nil {
		return err
	}
	go w.watchControl(ctx)
	go w.pollControl(ctx)
	run, err := w.run(ctx)
	if errors.Is(err, errDuplicate) {
		return err
	}
	if ctx.Err() != nil && !w.mayLoad() {
		return context.Cause(ctx)
	}
	return errors.Join(err, w.deliver(ctx, run, err))
}

// syncClock reads the control until it knows the API server's clock. A run that has started has no place for a new pod.
func (w *worker) syncClock(ctx context.Context) error {
	for n := range clockReadings {
		if n > 0 {
			pause.For(ctx, time.Second/clockReadings)
		}
		// New rights take a moment to reach every API server.
		err := kube.RetryWhile(ctx, func(err error) bool { return !apierrors.IsNotFound(err) }, w.readControl)
		select {
		case <-w.started:
			return errDuplicate
		default:
		}
		if err != nil {
			return errors.Join(context.Cause(ctx), fmt.Errorf("reading the ConfigMap %s: %w", w.controlName(), err))
		}
	}
	return context.Cause(ctx)
}

func (w *worker) mayLoad() bool {
	select {
	case <-w.started:
		return w.index < len(w.start.Claims) && w.start.Claims[w.index] == w.claim
	default:
		return false
	}
}

func (w *worker) run(ctx context.Context) (*result.Run, error) {
	if w.version != w.Version {
		return nil, fmt.Errorf("this image has cpload %s, but the plugin is %s", w.version, w.Version)
	}
	profile, err := readProfile(w.profileDir)
	if err != nil {
		return nil, fmt.Errorf("reading the profile: %w", err)
	}
	w.Shard = &result.Shard{Index: w.index, Count: w.Count, RunID: w.RunID}
	plan, err := load.Prepare(ctx, w.target, profile, w.Options)
	if err != nil {
		return nil, err
	}
	session, err := plan.NewSession()
	if err != nil {
		return nil, err
	}
	defer session.Abandon() // the host removes the objects
	run, err := session.RunShard(ctx, load.Observer{Started: func() { w.say("Load started.") }}, w.awaitStart)
	if run != nil && w.skew != 0 {
		run.StartedAt = run.StartedAt.Add(w.skew)
		run.Warnings = append(run.Warnings, result.Warning{Code: "worker-clock", Message: fmt.Sprintf(
			"worker %d: its clock is about %s from the plugin's, so its start was corrected by the API server's", w.index, w.skew.Abs().Round(time.Millisecond))})
	}
	return run, err
}

// awaitStart reports that this worker is ready, and returns the time to start at, on its own clock.
func (w *worker) awaitStart(ctx context.Context) (time.Time, error) {
	taken, err := w.store(ctx, w.reportObject(w.readyName(w.index), report{}))
	if taken {
		return time.Time{}, errDuplicate
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("reporting ready: %w", err)
	}
	w.say(fmt.Sprintf("Worker %d of %d is ready.", w.index, w.Count))
	select {
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	case <-w.started:
	}
	if !w.mayLoad() {
		return time.Time{}, errDuplicate
	}
	w.skew = skew(w.start.Clock, w.runner.Clock.Lead())
	return w.start.StartAt.Add(-w.skew), nil
}

func (w *worker) readControl(ctx context.Context) error {
	object, err := w.runner.CoreV1().ConfigMaps(w.Home).Get(ctx, w.controlName(), metav1.GetOptions{})
	if err == nil {
		w.applyControl(object)
	}
	return err
}

func (w *worker) applyControl(object *corev1.ConfigMap) {
	var c control
	if json.Unmarshal([]byte(object.Data[controlKey]), &c) != nil {
		return
	}
	if !c.StartAt.IsZero() {
		w.once.Do(func() {
			w.start = c
			close(w.started)
		})
	}
	if c.Stop {
		w.stop(errStopped)
	}
}

func (w *worker) watchControl(ctx context.Context) {
	for ok := true; ok; ok = pause.For(ctx, 2*eagerPoll) {
		stream, err := w.runner.CoreV1().ConfigMaps(w.Home).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + w.controlName()})
		if err != nil {
			continue
		}
		for event := range stream.ResultChan() {
			if event.Type == watch.Deleted {
				w.stop(errStopped)
			} else if object, ok := event.Object.(*corev1.ConfigMap); ok {
				w.applyControl(object)
			}
		}
		stream.Stop()
	}
}

func (w *worker) pollControl(ctx context.Context) {
	for interval := eagerPoll; pause.For(ctx, interval); {
		once, cancel := context.WithTimeout(ctx, idlePoll)
		if apierrors.IsNotFound(w.readControl(once)) {
			w.stop(errStopped)
		}
		cancel()
		if w.mayLoad() {
			interval = idlePoll
		}
	}
}

// deliver stores the chunks and then the report, so that the host never sees half a result.
func (w *worker) deliver(ctx context.Context, run *result.Run, failure error) error {
	ctx, cancel := pause.Outlasting(ctx, stopTimeout)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	var r report
	if failure != nil {
		r.Error = brief(failure.Error())
	}
	if run != nil {
		if err := w.storeRun(ctx, run, &r); err != nil {
			r = report{Error: brief("its result could not be stored: " + err.Error())}
			w.say(r.Error)
		}
	}
	if _, err := w.store(ctx, w.reportObject(w.resultName(w.index), r)); err != nil {
		return fmt.Errorf("sending the result: %w", err)
	}
	return nil
}

func (w *worker) storeRun(ctx context.Context, run *result.Run, r *report) error {
	data, err := json.Marshal(run)
	if err != nil {
		return err
	}
	chunks := pack(data)
	r.Chunks, r.SHA256 = len(chunks), checksum(chunks)
	for n, chunk := range chunks {
		if _, err := w.store(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: w.chunkName(w.index, n), Labels: w.labels(partPayload)},
			BinaryData: map[string][]byte{payloadKey: chunk},
		}); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) reportObject(name string, r report) *corev1.ConfigMap {
	r.Version, r.Claim = w.version, w.claim
	text, _ := json.Marshal(r) // it has only strings and numbers
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: w.labels(partReport)},
		Data:       map[string]string{reportKey: string(text)},
	}
}

// store reports whether the name was surely taken by another. After a try that may
// have landed it cannot know, and the control's claims settle it.
func (w *worker) store(ctx context.Context, object *corev1.ConfigMap) (taken bool, err error) {
	tries := 0
	err = kube.RetryWhile(ctx, kube.IsTransient, func(ctx context.Context) error {
		tries++
		return w.runner.CoreV1().RESTClient().Post().Namespace(w.Home).Resource("configmaps").
			Param("fieldManager", kube.FieldManager).Body(object).MaxRetries(0).Do(ctx).Error()
	})
	if apierrors.IsAlreadyExists(err) {
		return tries == 1, nil
	}
	return false, err
}

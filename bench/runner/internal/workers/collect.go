package workers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/internal/pause"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

// Collect implements [load.Shards]. When ctx ends, or a threshold has stopped one worker's
// load, it tells them all to stop and waits only a little longer.
func (h *Host) Collect(ctx context.Context) []result.Part {
	// Looking is load too, so it waits for the end unless a worker may stop early.
	if !slices.ContainsFunc(h.Profile.Spec.Thresholds, func(t profiles.Threshold) bool { return t.Abort }) {
		pause.Until(ctx, h.control.StartAt.Add(h.Profile.Duration()))
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	waiting, cancel := pause.Outlasting(ctx, stopTimeout)
	defer cancel()
	waiting, cancel = context.WithTimeout(waiting, max(time.Until(h.control.StartAt.Add(h.loadTime())), 0)+sendTimeout)
	defer cancel()

	parts, settled := make([]result.Part, h.Count), make([]bool, h.Count)
	troubles := make([]string, h.Count)
	for {
		if ctx.Err() != nil && !h.control.Stop {
			h.control.Stop = true
			if err := h.publish(waiting); err != nil {
				h.say(fmt.Sprintf("warning: the workers could not be told to stop: %v", err))
			}
		}
		seen, err := h.takeSnapshot(waiting, false)
		_ = kube.InParallel(waiting, h.Count, func(i int) error { // troubles has the errors
			if settled[i] {
				return nil
			}
			trouble := err
			if err == nil {
				parts[i], trouble = h.part(waiting, seen, i)
			}
			if settled[i], troubles[i] = parts[i] != (result.Part{}), ""; trouble != nil {
				troubles[i] = trouble.Error()
			}
			if run := parts[i].Run; run != nil && run.Aborted != nil {
				stop()
			}
			return nil
		})
		if !slices.Contains(settled, false) || !pause.For(waiting, h.pollInterval()) {
			break
		}
	}
	for i := range parts {
		if !settled[i] {
			parts[i].Problem = "no result came in time: " + cmp.Or(brief(troubles[i]), "its pod has not ended, so its node may be lost")
		}
		if parts[i].Problem != "" {
			h.say(fmt.Sprintf("warning: worker %d: %s", i, parts[i].Problem))
		}
	}
	return parts
}

// part is empty while a worker's result may still come.
func (h *Host) part(ctx context.Context, seen *snapshot, i int) (result.Part, error) {
	a := h.assignment
	r, reported := seen.reports[a.resultName(i)]
	switch {
	case !reported:
		if why := seen.whyEnded(i); why != "" {
			return result.Part{Problem: why + ", and sent no result"}, nil
		}
		return result.Part{}, nil
	case r.Version != a.Version || r.Chunks == 0:
		return result.Part{Problem: cmp.Or(a.problemIn(r), "it sent no load")}, nil
	case r.Claim != h.control.Claims[i]:
		return result.Part{Problem: "its result is from another pod than the one that started"}, nil
	case r.Chunks < 0 || r.Chunks > maxChunks:
		return result.Part{Problem: fmt.Sprintf("its result is in %d chunks, and at most %d are read", r.Chunks, maxChunks)}, nil
	}
	chunks := make([][]byte, r.Chunks)
	for n := range chunks {
		err := kube.Retry(ctx, func(ctx context.Context) error {
			chunk, err := h.runner.CoreV1().ConfigMaps(a.Home).Get(ctx, a.chunkName(i, n), metav1.GetOptions{})
			if err == nil {
				chunks[n] = chunk.BinaryData[payloadKey]
			}
			return err
		})
		if err != nil && kube.IsTransient(err) {
			return result.Part{}, err
		}
		if err != nil {
			return result.Part{Problem: "its result cannot be fetched: " + brief(err.Error())}, nil
		}
	}
	run, err := a.decodeRun(i, r, chunks)
	if err != nil {
		return result.Part{Problem: "its result cannot be used: " + brief(err.Error())}, nil
	}
	return result.Part{Run: run, Problem: brief(r.Error)}, nil
}

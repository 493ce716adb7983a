package workers

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/load"
)

// collect returns a part for each worker. When ctx ends, it tells them to stop and waits only a little longer.
func (h *Host) collect(ctx context.Context) []load.Part {
	patient, cancel := outlasting(ctx, stopPatience)
	defer cancel()
	patient, cancel = context.WithTimeout(patient, max(time.Until(h.control.StartAt.Add(h.loadTime())), 0)+sendPatience)
	defer cancel()

	parts, settled := make([]load.Part, h.Count), make([]bool, h.Count)
	troubles := make([]string, h.Count)
	for left := h.Count; left > 0; {
		if ctx.Err() != nil && !h.control.Stop {
			h.control.Stop = true
			if err := h.publish(patient); err != nil {
				h.say(fmt.Sprintf("warning: the workers could not be told to stop: %v", err))
			}
		}
		seen, err := h.look(patient, false)
		var group errgroup.Group
		group.SetLimit(parallelism)
		for i := range parts {
			switch {
			case settled[i]:
			case err == nil:
				group.Go(func() error {
					part, err := h.part(patient, seen, i)
					if parts[i], settled[i], troubles[i] = part, part != (load.Part{}), ""; err != nil {
						troubles[i] = err.Error()
					}
					return nil
				})
			case patient.Err() == nil:
				troubles[i] = err.Error()
			}
		}
		_ = group.Wait() // troubles has the errors
		left = 0
		for _, done := range settled {
			if !done {
				left++
			}
		}
		if left > 0 && !sleep(patient, h.pollInterval()) {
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
func (h *Host) part(ctx context.Context, seen *sighting, i int) (load.Part, error) {
	a := h.assignment
	r, reported := seen.reports[a.resultName(i)]
	switch {
	case !reported:
		if death := seen.death(i); death != "" {
			return load.Part{Problem: death + ", and sent no result"}, nil
		}
		return load.Part{}, nil
	case r.Version != a.Version || r.Chunks == 0:
		return load.Part{Problem: cmp.Or(a.objection(r), "it sent no load")}, nil
	case r.Claim != h.control.Claims[i]:
		return load.Part{Problem: "its result is from another pod than the one that started"}, nil
	case r.Chunks < 0 || r.Chunks > maxChunks:
		return load.Part{Problem: fmt.Sprintf("its result is in %d chunks, and at most %d are read", r.Chunks, maxChunks)}, nil
	}
	chunks := make([][]byte, r.Chunks)
	for n := range chunks {
		err := h.runner.call(ctx, func(ctx context.Context) error {
			chunk, err := h.runner.CoreV1().ConfigMaps(a.Home).Get(ctx, a.chunkName(i, n), metav1.GetOptions{})
			if err == nil {
				chunks[n] = chunk.BinaryData[payloadKey]
			}
			return err
		})
		if err != nil && transient(err) {
			return load.Part{}, err
		}
		if err != nil {
			return load.Part{Problem: "its result cannot be fetched: " + brief(err.Error())}, nil
		}
	}
	run, err := a.decodeRun(i, r, chunks)
	if err != nil {
		return load.Part{Problem: "its result cannot be used: " + brief(err.Error())}, nil
	}
	return load.Part{Run: run, Problem: brief(r.Error)}, nil
}

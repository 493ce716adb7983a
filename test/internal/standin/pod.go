//go:build e2e

package standin

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/cpload/kubectl-cpload/test/internal/child"
)

const (
	// killed is the exit code that a container runtime reports after SIGKILL.
	killed = 137
	// logTail is how much of its log a kubelet puts in a failed container's message.
	logTail = 2048
)

// Pod is a pod as it was created, and the process that runs it.
type Pod struct {
	*corev1.Pod
	// Index is its place in an Indexed Job.
	Index int

	node        *Node
	api         typedcorev1.PodInterface
	root        string
	deleted     chan struct{}
	markDeleted func()
	process     atomic.Pointer[child.Process]
}

func newPod(n *Node, pod *corev1.Pod) *Pod {
	p := &Pod{
		Pod: pod, node: n, api: n.client.CoreV1().Pods(pod.Namespace),
		root: filepath.Join(n.dir, string(pod.UID)), deleted: make(chan struct{}),
	}
	p.Index, _ = strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation]) // 0 for any other pod
	p.markDeleted = sync.OnceFunc(func() { close(p.deleted) })
	return p
}

// Started reports whether the pod has ever had a process.
func (p *Pod) Started() bool { return p.process.Load() != nil }

// Running reports whether it has one now.
func (p *Pod) Running() bool {
	if !p.Started() {
		return false
	}
	select {
	case <-p.process.Load().Done():
		return false
	default:
		return true
	}
}

// Kill ends the process of a started pod with no warning, as the kernel does when memory runs out.
func (p *Pod) Kill() { p.process.Load().Kill() }

// Log returns what the process has printed.
func (p *Pod) Log() string {
	data, _ := os.ReadFile(p.root + ".log") // absent if it never started
	return string(data)
}

// live takes the pod from its binding to its removal.
func (p *Pod) live(ctx context.Context) error {
	err := p.api.Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, UID: p.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}, metav1.CreateOptions{})
	if err != nil {
		return p.unlessDeleted(err)
	}
	missing := p.Spec.Containers[0].Image == MissingImage
	if missing {
		err = p.report(ctx, corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
			Reason: "ImagePullBackOff", Message: "Back-off pulling image " + strconv.Quote(MissingImage),
		}})
	} else {
		err = p.run(ctx)
	}
	if err := p.unlessDeleted(err); err != nil {
		return err
	}
	select {
	case <-p.deleted:
	case <-ctx.Done():
		return nil
	}
	if !p.Started() {
		unknown := &corev1.ContainerStateTerminated{ExitCode: killed, Reason: "ContainerStatusUnknown"}
		if err := p.report(ctx, corev1.PodFailed, corev1.ContainerState{Terminated: unknown}); err != nil {
			return err
		}
	}
	return ignoreGone(p.api.Delete(ctx, p.Name, *metav1.NewDeleteOptions(0)))
}

// unlessDeleted forgives an error that the pod's deletion explains, which the watch may show a little later.
func (p *Pod) unlessDeleted(err error) error {
	if err == nil {
		return nil
	}
	select {
	case <-p.deleted:
		return nil
	case <-time.After(5 * time.Second):
		return err
	}
}

func (p *Pod) run(ctx context.Context) error {
	container := p.Spec.Containers[0]
	if len(p.Spec.Containers)+len(p.Spec.InitContainers) > 1 || len(container.Command) > 0 || p.Spec.RestartPolicy != corev1.RestartPolicyNever {
		return errors.New("only one container, with the image's entry point and no restarts, can be run")
	}
	if err := p.mountVolumes(ctx); err != nil {
		return err
	}
	cmd := exec.Command(p.node.binary)
	for _, arg := range container.Args {
		cmd.Args = append(cmd.Args, p.relocate(arg))
	}
	log, err := os.Create(p.root + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.root, log, log
	if cmd.Env, err = p.environment(); err != nil {
		return err
	}
	process, err := child.Start(cmd)
	if err != nil {
		return err
	}
	defer process.Kill()
	p.process.Store(process)
	started := metav1.Now()
	if err := p.report(ctx, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}); err != nil {
		return err
	}

	select {
	case <-process.Done():
	case <-ctx.Done():
	case <-p.deleted:
		_ = process.Signal(syscall.SIGTERM) // fails only when it has ended
		select {
		case <-process.Done():
		case <-ctx.Done():
		case <-time.After(time.Duration(*p.Spec.TerminationGracePeriodSeconds) * time.Second):
		}
	}
	process.Kill()
	return p.reportEnd(ctx, started, process.ExitCode())
}

func (p *Pod) reportEnd(ctx context.Context, started metav1.Time, code int) error {
	if code < 0 {
		code = killed
	}
	container := p.Spec.Containers[0]
	message, _ := os.ReadFile(filepath.Join(p.root, container.TerminationMessagePath)) // writing it is optional
	phase := corev1.PodSucceeded
	end := &corev1.ContainerStateTerminated{
		ExitCode: int32(code), Reason: "Completed", Message: string(message), StartedAt: started, FinishedAt: metav1.Now(),
	}
	if code != 0 {
		phase, end.Reason = corev1.PodFailed, "Error"
		if log := p.Log(); end.Message == "" && container.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			end.Message = log[max(0, len(log)-logTail):]
		}
	}
	return p.report(ctx, phase, corev1.ContainerState{Terminated: end})
}

func (p *Pod) report(ctx context.Context, phase corev1.PodPhase, state corev1.ContainerState) error {
	container, ready := p.Spec.Containers[0], corev1.ConditionFalse
	if state.Running != nil {
		ready = corev1.ConditionTrue
	}
	return ignoreGone(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pod, err := p.api.Get(ctx, p.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		pod.Status.Phase, pod.Status.StartTime = phase, &p.CreationTimestamp
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}, {Type: corev1.PodReady, Status: ready}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, Image: container.Image, State: state, Ready: state.Running != nil}}
		_, err = p.api.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	}))
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

package workers

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

var told = assignment{RunID: "rabcdefghi", Count: 2, Options: load.Options{Version: "v1"}, Home: "home", WaitSeconds: 60}

func noise(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

func secretLayout(t *testing.T, value string) layout {
	t.Helper()
	profile, err := profiles.Parse("test", []byte(`{"apiVersion": "cpload/v1", "kind": "LoadProfile", "metadata": {"name": "test"}, "spec": {
		"stages": [{"name": "only", "duration": "1s"}],
		"objects": [{"name": "keys", "resource": "secrets", "count": 2, "template": {"stringData": {"key": "`+value+`"}}}],
		"clients": [{"name": "readers", "rate": 1, "requests": [{"verb": "get", "objects": "keys"}]}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	f := &Fleet{Options: Options{Count: 2, Image: "image", Profile: profile, Target: &rest.Config{BearerToken: "users-token"}, Runner: &rest.Config{}}}
	f.sample = layout{Fleet: f, assignment: told}
	return f.sample
}

func TestProfileReachesAPodWholeAtAnySize(t *testing.T) {
	for _, value := range []string{"small", noise(chunkSize + 1000)} {
		l, dir := secretLayout(t, value), t.TempDir()
		objects, _, err := l.profileFiles(l.Profile)
		if err != nil || len(objects) != 1+len(value)/chunkSize {
			t.Fatalf("%d objects for %d bytes: %v", len(objects), len(value), err)
		}
		for _, o := range objects {
			secret, ok := o.Object.(*corev1.Secret)
			if !ok {
				t.Fatalf("a template is in the %s", o)
			}
			for key, data := range secret.Data {
				if err := os.WriteFile(filepath.Join(dir, key), data, 0o600); err != nil || len(data) >= 1<<20 {
					t.Fatalf("%d bytes: %v", len(data), err)
				}
			}
		}
		got, err := readProfile(dir)
		if err != nil || got.Validate() != nil || !strings.Contains(string(got.Spec.Objects[0].Template), value) {
			t.Fatalf("the template did not arrive: %v", err)
		}
	}
}

func TestManifestsHoldNoSecret(t *testing.T) {
	var out bytes.Buffer
	if err := secretLayout(t, "very-private").WriteManifests(&out); err != nil {
		t.Fatal(err)
	}
	text := out.String()
	for _, word := range strings.Fields(text) {
		decoded, _ := base64.StdEncoding.DecodeString(word)
		text += string(decoded)
	}
	if !strings.Contains(text, `"readers"`) || strings.Contains(text, "very-private") || strings.Contains(text, "users-token") {
		t.Errorf("want the profile, without its secret or the user's token:\n%s", text)
	}
}

func TestResultsAreReadDefensively(t *testing.T) {
	decode := func(change func(*result.Run)) (*result.Run, int, error) {
		run := result.Run{ID: told.RunID, Status: result.Complete, Shard: &result.Shard{Index: 1, Count: 2}}
		change(&run)
		data, err := json.Marshal(run)
		if err != nil {
			t.Fatal(err)
		}
		chunks := pack(data)
		got, err := told.decodeRun(1, report{SHA256: checksum(chunks)}, chunks)
		return got, len(chunks), err
	}
	large := noise(2 * chunkSize)
	if got, chunks, err := decode(func(r *result.Run) { r.Warnings = []result.Warning{{Message: large}} }); err != nil || chunks != 3 || got.Warnings[0].Message != large {
		t.Errorf("a large result, in %d chunks: %v", chunks, err)
	}
	for name, change := range map[string]func(*result.Run){
		"another run":    func(r *result.Run) { r.ID = "other" },
		"another worker": func(r *result.Run) { r.Shard.Index = 0 },
		"no shard":       func(r *result.Run) { r.Shard = nil },
		"status":         func(r *result.Run) { r.Status = "fine" },
		"counts":         func(r *result.Run) { r.Totals.Succeeded = 1 },
	} {
		if _, _, err := decode(change); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
	if _, err := told.decodeRun(1, report{SHA256: "00"}, pack([]byte("{}"))); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("a wrong checksum: %v", err)
	}
	if _, err := unpack(pack(make([]byte, 101)), 100); err == nil {
		t.Error("unpacked past the limit")
	}
}

func TestSkewIsCorrectedOnlyWhenProved(t *testing.T) {
	// read is what a machine that is behind the server learns from a worker's readings.
	read := func(behind, phase time.Duration) kube.Offset {
		var clock kube.ServerClock
		for n := range time.Duration(clockReadings) {
			server := time.Unix(1e9, 0).Add(phase + n*time.Second/clockReadings)
			clock.Observe(server.Add(-behind-time.Millisecond), server.Truncate(time.Second), server.Add(-behind+time.Millisecond))
		}
		return clock.Lead()
	}
	for phase := time.Duration(0); phase < time.Second; phase += 37 * time.Millisecond {
		for _, want := range []time.Duration{0, 700 * time.Millisecond, -time.Hour} {
			got := skew(read(time.Minute, 0), read(time.Minute+want, phase))
			if want == 0 && got != 0 || (got-want).Abs() > 210*time.Millisecond {
				t.Errorf("a clock %s behind was taken for %s", want, got)
			}
		}
	}
}

func TestReadinessSaysWhy(t *testing.T) {
	status := func(phase corev1.PodPhase, state corev1.ContainerState) func(*snapshot) {
		return func(s *snapshot) {
			s.pods[1] = []corev1.Pod{{
				Spec:   corev1.PodSpec{Containers: []corev1.Container{{Image: "typo"}}},
				Status: corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{State: state}}},
			}}
		}
	}
	for _, c := range []struct {
		change func(*snapshot)
		want   string
		fatal  bool
	}{
		{func(s *snapshot) { s.refusal = "exceeded quota" }, "1 of 2 are ready, and worker 1 has no pod: exceeded quota", false},
		{status(corev1.PodRunning, corev1.ContainerState{}), "still setting up", false},
		{status(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}), "cannot pull the image typo", false},
		{status(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "InvalidImageName"}}), "cannot pull the image typo", true},
		{status(corev1.PodFailed, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled"}}), "--worker-memory", true},
		{func(s *snapshot) { s.job.Status.FailedIndexes = new("1-3,7") }, "worker 1: its pod was deleted", true},
		{func(s *snapshot) { s.job = nil }, "its Job was deleted", true},
		{func(s *snapshot) { s.reports[told.readyName(1)] = report{Version: "v0"} }, `version "v0"`, true},
		{func(s *snapshot) { s.reports[told.resultName(1)] = report{Version: "v1", Error: "forbidden"} }, "worker 1: forbidden", true},
	} {
		s := &snapshot{assignment: told, job: &batchv1.Job{}, pods: map[int][]corev1.Pod{0: {{}}}, reports: map[string]report{told.readyName(0): {Version: "v1"}}}
		c.change(s)
		claims, got, err := s.readiness()
		if err != nil {
			got = err.Error()
		}
		if claims != nil || (err != nil) != c.fatal || !strings.Contains(got, c.want) {
			t.Errorf("got %q (fatal: %t), want %q", got, err != nil, c.want)
		}
	}
}

func TestPullsAreGivenUpOnOnlyWhenTheyKeepFailing(t *testing.T) {
	waiting := func(reason string) *snapshot {
		return &snapshot{assignment: told, pods: map[int][]corev1.Pod{1: {{
			Spec:   corev1.PodSpec{Containers: []corev1.Container{{Image: "typo"}}},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}},
		}}}}
	}
	timer, began := pullTimer{}, time.Now()
	for i, reason := range []string{"ErrImagePull", "ContainerCreating", "ErrImagePull", "ImagePullBackOff", "ImagePullBackOff"} {
		if err := timer.check(waiting(reason), began.Add(time.Duration(i)*pullTimeout/2)); (err != nil) != (i == 4) {
			t.Errorf("step %d, %s: got %v", i, reason, err)
		}
	}
}

func TestThePodsLeaveTheUserToThePlatformStayPutAndSpread(t *testing.T) {
	pod := secretLayout(t, "").job(nil).Spec.Template
	if security := pod.Spec.SecurityContext; security.RunAsUser != nil || security.RunAsGroup != nil || !*security.RunAsNonRoot {
		t.Errorf("the security context is %v", security)
	}
	if pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] != "false" || pod.Annotations["karpenter.sh/do-not-disrupt"] != "true" {
		t.Errorf("the annotations are %v", pod.Annotations)
	}
	if spread := pod.Spec.TopologySpreadConstraints; len(spread) != 1 || spread[0].WhenUnsatisfiable != corev1.ScheduleAnyway || !maps.Equal(spread[0].LabelSelector.MatchLabels, pod.Labels) {
		t.Errorf("the spread is %v", spread)
	}
}

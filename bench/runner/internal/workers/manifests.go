package workers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load"
	"github.com/cpload/kubectl-cpload/profiles"
)

const (
	assignmentVariable = "CPLOAD_ASSIGNMENT"
	accountVariable    = "CPLOAD_ACCOUNT_DIR"
	profileVariable    = "CPLOAD_PROFILE_DIR"
	targetVariable     = "CPLOAD_TARGET_DIR"

	// timeToLive leaves time to read a failed pod's log when the plugin has died.
	timeToLive = time.Hour
)

var (
	accountKind            = kube.Known(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), "serviceaccounts", true)
	configMapKind          = kube.Known(corev1.SchemeGroupVersion.WithKind("ConfigMap"), "configmaps", true)
	secretKind             = kube.Known(corev1.SchemeGroupVersion.WithKind("Secret"), "secrets", true)
	jobKind                = kube.Known(batchv1.SchemeGroupVersion.WithKind("Job"), "jobs", true)
	roleKind               = kube.Known(rbacv1.SchemeGroupVersion.WithKind("Role"), "roles", true)
	roleBindingKind        = kube.Known(rbacv1.SchemeGroupVersion.WithKind("RoleBinding"), "rolebindings", true)
	clusterRoleKind        = kube.Known(rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), "clusterroles", false)
	clusterRoleBindingKind = kube.Known(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), "clusterrolebindings", false)
)

// object is something that the host makes.
type object struct {
	kind kube.Resource
	metav1.Object
}

func (o object) String() string {
	if o.GetNamespace() == "" {
		return o.kind.Kind + " " + o.GetName()
	}
	return o.kind.Kind + " " + o.GetNamespace() + "/" + o.GetName()
}

func (o object) manifest() (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o.Object)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	u := &unstructured.Unstructured{Object: fields}
	u.SetGroupVersionKind(o.kind.GVK())
	return u, nil
}

func (o object) json() ([]byte, error) {
	manifest, err := o.manifest()
	if err != nil {
		return nil, err
	}
	return manifest.MarshalJSON()
}

// layout is the objects of one run's workers.
type layout struct {
	*Fleet
	assignment assignment
	grants     []load.Grant
	// namespaces is those that the session makes for the load.
	namespaces []string
}

func (f *Fleet) layout(session *load.Session) layout {
	a := assignment{Options: f.Load, RunID: session.ID(), Count: f.Count, WaitSeconds: int64((f.Timeout + time.Minute).Seconds())}
	a.Home = cmp.Or(a.Namespace, a.name("workers"))
	return layout{f, a, session.ShardRights(), session.Namespaces()}
}

func (l layout) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: l.assignment.labels(partSetup)}
}

func (l layout) namespace(name string) metav1.ObjectMeta {
	meta := l.meta("", name)
	meta.Labels, meta.Annotations = labels.Merge(l.Profile.Spec.NamespaceLabels, meta.Labels), l.Profile.Spec.NamespaceAnnotations
	return meta
}

// podAccount is the pods' own. loadAccount sends the load, and is the same one unless the Job is in another cluster.
func (l layout) podAccount() metav1.ObjectMeta {
	return l.meta(l.assignment.Home, l.assignment.name("worker"))
}

func (l layout) loadAccount() metav1.ObjectMeta {
	if l.Runner == nil {
		return l.podAccount()
	}
	return l.meta(cmp.Or(l.assignment.Namespace, l.assignment.name("identity")), l.assignment.name("load"))
}

func (l layout) account(meta metav1.ObjectMeta) []object {
	var objects []object
	if l.assignment.Namespace == "" {
		objects = append(objects, object{kube.Namespaces, &corev1.Namespace{ObjectMeta: l.namespace(meta.Namespace)}})
	}
	return append(objects, object{accountKind, &corev1.ServiceAccount{ObjectMeta: meta, AutomountServiceAccountToken: new(false)}})
}

func (l layout) grant(suffix string, to metav1.ObjectMeta, g load.Grant) []object {
	meta := l.meta(g.Namespace, l.assignment.name(suffix))
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: to.Namespace, Name: to.Name}}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: roleKind.Kind, Name: meta.Name}
	if g.Namespace != "" {
		return []object{
			{roleKind, &rbacv1.Role{ObjectMeta: meta, Rules: g.Rules}},
			{roleBindingKind, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role}},
		}
	}
	role.Kind = clusterRoleKind.Kind
	return []object{
		{clusterRoleKind, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: g.Rules}},
		{clusterRoleBindingKind, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role}},
	}
}

// inTarget is the identity that sends the load, and its rights.
func (l layout) inTarget() []object {
	objects := l.account(l.loadAccount())
	for _, g := range l.grants {
		objects = append(objects, l.grant("load", l.loadAccount(), g)...)
	}
	return objects
}

// secrets are the credentials that go into the workers' objects. A manifest that is only shown or checked has none.
type secrets struct {
	// token is used only across clusters.
	token string
	pull  bool
}

// inRunner is the Job, last, and what it needs.
func (l layout) inRunner(profile *profiles.Profile, with secrets) ([]object, error) {
	a := l.assignment
	var objects []object
	if l.Runner != nil {
		objects = append(l.account(l.podAccount()), object{secretKind, &corev1.Secret{
			ObjectMeta: l.meta(a.Home, a.name("target")), Immutable: new(true),
			Data: map[string][]byte{"server": []byte(l.server), "server-name": []byte(l.Target.ServerName), "ca.crt": append([]byte{}, l.authority...), "token": []byte(with.token)},
		}})
	}
	objects = append(objects, l.grant("report", l.podAccount(), load.Grant{Namespace: a.Home, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "watch"}, ResourceNames: []string{a.controlName()}},
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create"}},
	}})...)
	objects = append(objects, object{configMapKind, &corev1.ConfigMap{
		ObjectMeta: l.meta(a.Home, a.controlName()), Data: map[string]string{controlKey: "{}"},
	}})
	objects = append(objects, l.pullCopies(with.pull)...)
	files, sources, err := l.profileFiles(profile)
	if err != nil {
		return nil, err
	}
	return append(append(objects, files...), object{jobKind, l.job(sources)}), nil
}

func profileChunkKey(n int) string { return "profile.gz." + strconv.Itoa(n) }

// profileFiles keeps a small profile readable, and packs one that an object could not hold.
func (l layout) profileFiles(profile *profiles.Profile) (objects []object, sources []corev1.VolumeProjection, err error) {
	data, err := json.Marshal(profile)
	if err != nil {
		return nil, nil, err
	}
	private := profile.HasFreeText()
	chunks, packed := [][]byte{data}, len(data) > chunkSize
	if packed {
		chunks = pack(data)
	}
	for n, chunk := range chunks {
		meta, key := l.meta(l.assignment.Home, l.assignment.name("profile-"+strconv.Itoa(n))), profileKey
		if packed {
			key = profileChunkKey(n)
		}
		reference, file := corev1.LocalObjectReference{Name: meta.Name}, map[string][]byte{key: chunk}
		if private {
			objects = append(objects, object{secretKind, &corev1.Secret{ObjectMeta: meta, Immutable: new(true), Data: file}})
			sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: reference}})
			continue
		}
		configMap := &corev1.ConfigMap{ObjectMeta: meta, Immutable: new(true), BinaryData: file}
		if !packed {
			configMap.BinaryData, configMap.Data = nil, map[string]string{key: string(chunk)}
		}
		objects = append(objects, object{configMapKind, configMap})
		sources = append(sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: reference}})
	}
	return objects, sources, nil
}

func (l layout) job(profile []corev1.VolumeProjection) *batchv1.Job {
	a := l.assignment
	told, _ := json.Marshal(a) // it has only strings and numbers
	container := corev1.Container{
		Name: "worker", Image: l.Image, Args: []string{"worker"},
		Env: []corev1.EnvVar{
			{Name: assignmentVariable, Value: string(told)},
			{Name: "GOMEMLIMIT", Value: strconv.FormatInt(l.Memory.Value()/10*9, 10)},
		},
		// A CPU limit would throttle the worker, and show as the server's latency.
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: l.CPU, corev1.ResourceMemory: l.Memory},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: l.Memory},
		},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	var volumes []corev1.Volume
	mount := func(name, variable string, sources ...corev1.VolumeProjection) {
		path := "/var/run/cpload/" + name
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: true})
		container.Env = append(container.Env, corev1.EnvVar{Name: variable, Value: path})
	}
	mount("account", accountVariable,
		corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3600))}},
		corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}, Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
		}})
	mount("profile", profileVariable, profile...)
	if l.Runner != nil {
		mount("target", targetVariable, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: a.name("target")},
		}})
	}
	pod := l.meta("", "")
	// An evicted worker is never replaced, and makes the run invalid.
	pod.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}
	return &batchv1.Job{ObjectMeta: l.meta(a.Home, a.jobName()), Spec: batchv1.JobSpec{
		CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(a.Count)), Parallelism: new(int32(a.Count)),
		// A limit for the whole Job would end the other pods with the first that failed.
		BackoffLimitPerIndex: new(int32(0)), PodReplacementPolicy: new(batchv1.Failed),
		ActiveDeadlineSeconds: new(int64(l.lifetime().Seconds())), TTLSecondsAfterFinished: new(int32(timeToLive.Seconds())),
		Template: corev1.PodTemplateSpec{ObjectMeta: pod, Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: l.podAccount().Name,
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
			// Workers on one node would share its network card.
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			}},
			// The user is the image's, since some platforms pick one themselves and refuse any other.
			SecurityContext:  &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			ImagePullSecrets: l.pullReferences(), Containers: []corev1.Container{container}, Volumes: volumes,
		}},
	}}
}

// WriteManifests writes what a run would make for its workers, with the profile redacted and no token.
func (f *Fleet) WriteManifests(w io.Writer) error {
	l, shown := f.sample, *f
	shown.Profile = f.Profile.Redacted()
	l.Fleet = &shown
	var inTarget []object
	for _, name := range l.namespaces { // the Roles need them
		inTarget = append(inTarget, object{kube.Namespaces, &corev1.Namespace{ObjectMeta: l.namespace(name)}})
	}
	inTarget = append(inTarget, l.inTarget()...)
	inRunner, err := l.inRunner(shown.Profile, secrets{})
	if err != nil {
		return err
	}
	for i, o := range slices.Concat(inTarget, inRunner) {
		manifest, err := o.manifest()
		if err != nil {
			return err
		}
		text, err := yaml.Marshal(manifest.Object)
		if err != nil {
			return err
		}
		where := "target"
		if f.Runner != nil && i >= len(inTarget) {
			where = "runner"
		}
		if _, err := fmt.Fprintf(w, "---\n# In the %s cluster.\n%s", where, text); err != nil {
			return err
		}
	}
	return nil
}

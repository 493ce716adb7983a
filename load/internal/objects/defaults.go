package objects

import (
	"strings"

	"github.com/cpload/kubectl-cpload/internal/kube"
)

// inertPodSpec never runs. A pod that is merely unschedulable makes an autoscaler buy nodes, so
// this one is gated, belongs to no scheduler, and passes the restricted pod standard.
const inertPodSpec = `{"schedulerName":"` + kube.NoScheduler + `","schedulingGates":[{"name":"` + kube.Never + `"}],` +
	`"automountServiceAccountToken":false,"terminationGracePeriodSeconds":0,"restartPolicy":"RESTART",` +
	`"securityContext":{"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}},` +
	`"containers":[{"name":"idle","image":"registry.k8s.io/pause:3.10",` +
	`"securityContext":{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]}}}]}`

// defaultTemplate returns the least that the server accepts for a kind, made so that nothing acts on it.
func defaultTemplate(r kube.Resource) string {
	always := strings.Replace(inertPodSpec, "RESTART", "Always", 1)
	job := `{"suspend":true,"template":{"spec":` + strings.Replace(inertPodSpec, "RESTART", "Never", 1) + `}}`
	switch r.String() {
	case "pods":
		return `{"spec":` + always + `}`
	case "podtemplates":
		return `{"template":{"spec":` + always + `}}`
	case "deployments.apps", "replicasets.apps", "replicationcontrollers":
		return `{"spec":{"replicas":0,"template":{"spec":` + always + `}}}`
	case "statefulsets.apps":
		return `{"spec":{"replicas":0,"serviceName":"cpload","template":{"spec":` + always + `}}}`
	case "daemonsets.apps": // only this kind has a node selector, since some platforms refuse one that they do not know
		return `{"spec":{"template":{"spec":{"nodeSelector":{"` + kube.Never + `":"true"},` + always[1:] + `}}}`
	case "controllerrevisions.apps":
		return `{"revision":1,"data":{}}`
	case "jobs.batch":
		return `{"spec":` + job + `}`
	case "cronjobs.batch":
		return `{"spec":{"suspend":true,"schedule":"0 0 1 1 *","jobTemplate":{"spec":` + job + `}}}`
	case "services":
		return `{"spec":{"clusterIP":"None","ports":[{"port":80}]}}`
	case "endpointslices.discovery.k8s.io":
		return `{"addressType":"IPv4","endpoints":[]}`
	case "events":
		return `{"type":"Normal","reason":"Load","message":"made by kubectl cpload","source":{"component":"cpload"}}`
	case "events.events.k8s.io":
		return `{"type":"Normal","reason":"Load","action":"Load","eventTime":"2025-01-01T00:00:00.000000Z",` +
			`"reportingController":"cpload/load","reportingInstance":"cpload"}`
	case "leases.coordination.k8s.io":
		return `{"spec":{"holderIdentity":"cpload","leaseDurationSeconds":40}}`
	}
	return `{}`
}

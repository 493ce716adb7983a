package load

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cpload/kubectl-cpload/internal/kube"
	"github.com/cpload/kubectl-cpload/load/result"
)

// namingTimeout bounds the look-up of FlowSchemas, which must not hold back the result.
const namingTimeout = 3 * time.Second

// nameFlows replaces the UIDs in response headers with names, where the user may list them.
func (s *Session) nameFlows(ctx context.Context, run *result.Run) {
	if len(run.FlowControl) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), namingTimeout)
	defer cancel()
	names := map[string]string{}
	for _, resource := range []string{"flowschemas", "prioritylevelconfigurations"} {
		at := kube.Known(flowcontrolv1.SchemeGroupVersion.WithKind(""), resource, false).In("")
		_ = s.fixture.Client.List(ctx, at, metav1.ListOptions{}, func(item *metav1.PartialObjectMetadata) bool { // without names, the UIDs stay
			names[string(item.UID)] = item.Name
			return true
		})
	}
	var exempt []string
	for i := range run.FlowControl {
		flow := &run.FlowControl[i]
		flow.FlowSchema = cmp.Or(names[flow.FlowSchema], flow.FlowSchema)
		flow.PriorityLevel = cmp.Or(names[flow.PriorityLevel], flow.PriorityLevel)
		if flow.PriorityLevel == flowcontrolv1.PriorityLevelConfigurationNameExempt {
			exempt = append(exempt, strconv.Quote(flow.Clients))
		}
	}
	if len(exempt) > 0 {
		run.Warn("apf-exempt", "clients %s bypass Priority and Fairness, so they are never queued or rejected as ordinary users are; "+
			"give them an identity with `as`, or pass --as", strings.Join(slices.Compact(exempt), ", "))
	}
}

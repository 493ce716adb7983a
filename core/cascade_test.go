package core_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/core"
)

// household makes ConfigMaps that own each other.
type household struct {
	t      *testing.T
	config *rest.Config
	uids   map[string]string
}

func newHousehold(t *testing.T) household {
	return household{t, startCore(t, core.DefaultConfig()).RESTConfig(), map[string]string{}}
}

func (h household) references(owners ...string) string {
	var refs []string
	for _, owner := range owners {
		refs = append(refs, fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q,"blockOwnerDeletion":true}`, owner, h.uids[owner]))
	}
	return `"ownerReferences":[` + strings.Join(refs, ",") + `]`
}

func (h household) add(name string, owners ...string) {
	answer := send(h.t.Context(), h.config, "POST "+defaultMaps, `{"metadata":{"name":"`+name+`",`+h.references(owners...)+`}}`)
	h.uids[name] = regexp.MustCompile(`"uid":"([^"]+)"`).FindStringSubmatch(answer)[1]
}

func (h household) patch(name, metadata string) {
	converse(h.t, h.config, exchange{"PATCH " + defaultMaps + "/" + name + asMerge, `{"metadata":{` + metadata + `}}`, "200"})
}

func (h household) delete(name, policy string) {
	converse(h.t, h.config, exchange{"DELETE " + defaultMaps + "/" + name + "?propagationPolicy=" + policy, "", "200"})
}

// becomes waits for the objects, each written as name<owner, with a ! if it is being deleted.
func (h household) becomes(want string) {
	h.t.Helper()
	eventually(h.t, "there is "+want, func() bool {
		var got []string
		for _, m := range must(kubernetes.NewForConfigOrDie(h.config).CoreV1().ConfigMaps("default").List(h.t.Context(), metav1.ListOptions{})).Items {
			text := m.Name
			for _, ref := range m.OwnerReferences {
				text += "<" + ref.Name
			}
			if m.DeletionTimestamp != nil {
				text += "!"
			}
			got = append(got, text)
		}
		return strings.Join(got, " ") == want
	})
}

func TestCascadingDeletesEndWithNoControllerManager(t *testing.T) {
	h := newHousehold(t)
	h.add("a")
	h.add("b", "a")
	h.add("c", "b")
	h.add("d", "c")
	h.add("other")
	h.add("shared", "b", "other")
	h.delete("a", "Orphan")
	h.becomes("b c<b d<c other shared<b<other")

	h.patch("d", `"finalizers":["example.com/f"]`)
	h.delete("b", "Foreground")
	h.becomes("b! c<b! d<c! other shared<other")
	h.patch("d", `"finalizers":null`)
	h.becomes("other shared<other")

	h.patch("other", h.references("shared"))
	h.delete("other", "Foreground")
	h.becomes("")
}

// A controller that saw a dependent go first would replace it.
func TestControllersHaveASecondToHearOfAnOwnersDeletion(t *testing.T) {
	h := newHousehold(t)
	h.add("deployment")
	h.add("set", "deployment")
	h.add("pod", "set")
	began := time.Now()
	h.delete("deployment", "Foreground")
	h.becomes("")
	if took := time.Since(began); took < 2*time.Second {
		t.Errorf("two generations of dependents went within %v", took)
	}
}

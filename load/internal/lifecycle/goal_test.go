package lifecycle

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cpload/kubectl-cpload/profiles"
)

const pod = `{"metadata":{"generation":3},"status":{"observedGeneration":3,"phase":"Running","restarts":0,"ips":["a","b"],
"conditions":[{"type":"Scheduled","status":"True"},{"type":"Ready","status":"False","observedGeneration":2}]}}`

func TestAGoalHoldsAsItWouldForKubectlWait(t *testing.T) {
	for text, want := range map[string]verdict{
		"condition=scheduled":                                            {true, 3},
		"condition=Ready":                                                {false, 2},
		"condition=Ready=false":                                          {true, 2},
		"condition=Absent":                                               {false, 3},
		"jsonpath={.status.phase}=Running":                               {true, 3},
		"jsonpath={.status.phase}=running":                               {false, 3},
		"jsonpath={.status.restarts}=0":                                  {true, 3},
		"jsonpath={.status.ips}":                                         {true, 3},
		"jsonpath={.status.ips[*]}=a":                                    {false, 3},
		"jsonpath={.status.ips}=[a b]":                                   {false, 3},
		"jsonpath={.status.phase}=[done]":                                {false, 3},
		"jsonpath={..phase}=Running":                                     {true, 3},
		"jsonpath={.status.absent}":                                      {false, 3},
		`jsonpath={.status.conditions[?(@.type=="Ready")].status}=False`: {true, 3},
	} {
		g, err := newGoal(profiles.Await{For: text})
		if err != nil {
			t.Fatal(err)
		}
		if got := g.judge(gjson.Parse(pod)); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func FuzzGoal(f *testing.F) {
	f.Add(`jsonpath={.status.conditions[?(@.type=="Ready")].status}=True`, pod)
	f.Add("condition=Ready", pod)
	f.Fuzz(func(t *testing.T, text, object string) {
		g, err := newGoal(profiles.Await{For: text})
		if err != nil || g.Deleted() {
			return
		}
		if first := g.judge(gjson.Parse(object)); g.judge(gjson.Parse(object)) != first {
			t.Error("a goal that has been used judges the same object otherwise")
		}
	})
}

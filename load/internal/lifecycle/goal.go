package lifecycle

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/jsonpath"

	"github.com/cpload/kubectl-cpload/profiles"
)

// goal is an await that can be evaluated. It is not safe for concurrent use.
type goal struct {
	profiles.Await
	profiles.Goal
	path *jsonpath.JSONPath
	// observes says that some status has named its generation where this goal looks: one condition may, and another not.
	observes bool
	// flips says that the state has been seen not to hold after a change, without such a generation.
	flips bool
}

// Check refuses an await whose JSONPath kubectl would refuse.
func Check(await profiles.Await) error {
	_, err := newGoal(await)
	return err
}

func newGoal(await profiles.Await) (g *goal, err error) {
	g = &goal{Await: await}
	if g.Goal, err = await.Goal(); err != nil || g.JSONPath == "" {
		return g, err
	}
	g.path = jsonpath.New(await.Name).AllowMissingKeys(true)
	if err := g.path.Parse(g.JSONPath); err != nil {
		return nil, fmt.Errorf("the await %q: %s is not a JSONPath: %w", await.Name, g.JSONPath, err)
	}
	return g, nil
}

// verdict is how one state of an object stands to a goal.
type verdict struct {
	holds bool
	// observed is the generation that the status speaks of, or 0 if it does not say.
	observed int64
}

func (g *goal) judge(object gjson.Result) (v verdict) {
	v.observed = object.Get("status.observedGeneration").Int()
	if g.path != nil {
		v.holds = g.matches(object.Raw)
		return v
	}
	object.Get("status.conditions").ForEach(func(_, condition gjson.Result) bool {
		if !strings.EqualFold(condition.Get("type").Str, g.Condition) {
			return true
		}
		v.holds = strings.EqualFold(condition.Get("status").String(), g.Value)
		if own := condition.Get("observedGeneration"); own.Exists() {
			v.observed = own.Int()
		}
		return false
	})
	return v
}

// matches follows kubectl: with a value, the path must lead to exactly one plain thing, which is written as that value.
func (g *goal) matches(object string) bool {
	var tree unstructured.Unstructured
	if json.Unmarshal([]byte(object), &tree.Object) != nil {
		return false
	}
	found, err := g.path.FindResults(tree.Object)
	if err != nil || len(found) == 0 || len(found[0]) == 0 {
		return false
	}
	switch value := found[0][0].Interface().(type) {
	case map[string]any, []any:
		return g.Value == ""
	default:
		return g.Value == "" || len(found[0]) == 1 && strings.TrimSpace(fmt.Sprint(value)) == g.Value
	}
}

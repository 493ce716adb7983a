package engine

import (
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/cpload/kubectl-cpload/internal/check"
	"github.com/cpload/kubectl-cpload/load/internal/fixture"
	"github.com/cpload/kubectl-cpload/load/internal/plan"
	"github.com/cpload/kubectl-cpload/load/internal/schedule"
	"github.com/cpload/kubectl-cpload/load/internal/shard"
	"github.com/cpload/kubectl-cpload/load/result"
	"github.com/cpload/kubectl-cpload/profiles"
)

func TestAPauseSpoilsOnlyAProcessThatSendsLoad(t *testing.T) {
	stages := schedule.New([]profiles.Stage{{Duration: time.Minute, Measure: true}})
	for part, spoiled := range map[shard.Part]bool{shard.Whole: true, {Index: 1, Count: 2}: true, shard.Host(2): false} {
		e := New(t.Context(), &plan.Plan{Config: new(rest.Config), Profile: new(profiles.Profile), Stages: stages}, new(fixture.Fixture), part, Listener{})
		e.loaded.Store(int64(time.Minute))
		e.paused = 5 * time.Second
		e.Close()
		run := result.New()
		check.Must(t, e.Fill(run))
		if run.HasWarning(result.WarnFellBehind) != spoiled {
			t.Errorf("part %+v has the warnings %v", part, run.Warnings)
		}
	}
}

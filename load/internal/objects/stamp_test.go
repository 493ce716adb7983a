package objects

import (
	"testing"
	"time"
)

func FuzzStamps(f *testing.F) {
	f.Add("m.1.2", uint64(7), int64(9), true)
	f.Fuzz(func(t *testing.T, text string, id uint64, sent int64, measured bool) {
		first, later := new(Clock), &Clock{Epoch: ".rabcdefghi"}
		for _, c := range []*Clock{first, later} {
			if s := (Stamp{id, time.Duration(sent), measured, c.Epoch}); c.Parse(s.String()) != s {
				t.Errorf("%s was read as %+v", s, c.Parse(s.String()))
			}
		}
		if first.Parse(text).ID != 0 && later.Parse(text).ID != 0 {
			t.Errorf("two runs on the same objects both take %q for their own", text)
		}
	})
}

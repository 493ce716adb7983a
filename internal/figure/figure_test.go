package figure

import "testing"

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{Share(0, 5), "0%"},
		{Share(1, 1e9), "<0.1%"},
		{Share(1e9-1, 1e9), ">99.9%"},
		{Share(5, 5), "100%"},
		{Share(0, 0), "-"},
		{Millis(0.42), "420µs"},
		{Millis(0.9996), "1.00ms"},
		{Millis(99.96), "100ms"},
		{Millis(999.6), "1.00s"},
		{Rate(0.001), "<0.01/s"},
		{Rate(199.6), "199.6/s"},
		{Rate(12345.6), "12,346/s"},
		{Count(1234567), "1,234,567"},
		{Counted(0, "watch"), "0 watches"},
		{Counted(1, "run"), "1 run"},
		{Some([]string{"a", "b", "c", "d"}, 2), "a, b and 2 more"},
		{Size(int64(1536)), "1.50 KiB"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

package figure

// Unit is what a figure is in.
type Unit string

// The units.
const (
	Milliseconds Unit = "ms"
	Percentage   Unit = "percent"
	Number       Unit = "count"
	Bytes        Unit = "bytes"
	PerSecond    Unit = "per-second"
)

// Format writes a figure in the unit.
func (u Unit) Format(v float64) string {
	switch u {
	case Milliseconds:
		return Millis(v)
	case Percentage:
		return Percent(v)
	case PerSecond:
		return Rate(v)
	case Bytes:
		return Size(v)
	}
	if v != float64(int64(v)) {
		return ThreeDigits(v)
	}
	return Count(int64(v))
}

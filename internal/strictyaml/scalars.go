package strictyaml

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// parseBool knows YAML 1.1's words too, as kubectl does.
func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, nil
	case "false", "no", "n", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", Quote(text))
}

var (
	decimal      = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	leadingZero  = regexp.MustCompile(`^[-+]?0\d+$`)
	grouped      = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([,_' ]\d{3})+(\.\d+)?$`)
	oneGroup     = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[,.]\d{3}$`)
	decimalComma = regexp.MustCompile(`^[-+]?\d+,\d+$`)
	ungroup      = strings.NewReplacer(",", "", "_", "", "'", "", " ", "")
	minusSigns   = strings.NewReplacer("−", "-", "–", "-")
)

// plainNumber rewrites a number as strconv reads it. A lone separator before
// three digits may mark thousands or decimals: in a whole number a comma can
// only be the first, and elsewhere a point is the second, as YAML has it.
func plainNumber(text string, whole bool) (string, error) {
	s := minusSigns.Replace(strings.Map(plainSpace, strings.TrimSpace(text)))
	switch {
	case leadingZero.MatchString(s):
		return "", fmt.Errorf("%s is ambiguous: some YAML readers take a leading zero for octal; leave it out", Quote(text))
	case oneGroup.MatchString(s) && whole == strings.Contains(s, "."):
		thousands := strings.ReplaceAll(ungroup.Replace(s), ".", "")
		decimals := strings.TrimSuffix(strings.TrimRight(strings.Replace(s, ",", ".", 1), "0"), ".")
		return "", fmt.Errorf("%s is ambiguous: the separator may mark thousands or decimals; write %s or %s", Quote(text), thousands, decimals)
	case grouped.MatchString(s):
		s = ungroup.Replace(s)
	case decimalComma.MatchString(s):
		s = strings.Replace(s, ",", ".", 1)
	}
	if !decimal.MatchString(s) {
		return "", fmt.Errorf("%s is not a number", Quote(text))
	}
	return s, nil
}

// ParseNumber reads a finite decimal number, with any separators that can mean only one thing.
func ParseNumber(text string) (float64, error) {
	s, err := plainNumber(text, false)
	if err != nil {
		return 0, err
	}
	f, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return 0, errTooLarge(text)
	}
	return f, nil
}

// withoutPadding drops the leading zeros of a number that has a unit, as in 1h05m. No YAML reader takes that for octal.
func withoutPadding(number string) string {
	for len(number) > 1 && number[0] == '0' && '0' <= number[1] && number[1] <= '9' {
		number = number[1:]
	}
	return number
}

// FormatNumber writes the fewest digits that read back as f.
func FormatNumber(f float64) string {
	if math.Abs(f) >= 1e15 {
		return strconv.FormatFloat(f, 'g', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func parseInt(text string, bits int) (int64, error) {
	s, err := plainNumber(text, true)
	if err != nil {
		return 0, err
	}
	if strings.ContainsAny(s, ".eE") {
		f, err := strconv.ParseFloat(s, 64)
		if err != nil || math.Abs(f) >= 1<<53 {
			return 0, errTooLarge(text)
		}
		if f != math.Trunc(f) {
			return 0, fmt.Errorf("%s is not a whole number", Quote(text))
		}
		s = strconv.FormatFloat(f, 'f', 0, 64)
	}
	i, err := strconv.ParseInt(s, 10, bits)
	if err != nil {
		return 0, errTooLarge(text)
	}
	return i, nil
}

func errTooLarge(text string) error {
	return fmt.Errorf("%s is too large", Quote(text))
}

// ParsePercent insists on the sign, except on a zero.
func ParsePercent[T ~float64](text string) (T, error) {
	number, signed := strings.CutSuffix(text, "%")
	f, err := ParseNumber(withoutPadding(number))
	if err == nil && !signed && f != 0 {
		return 0, fmt.Errorf("%s is ambiguous: it may be a count, a fraction or a percentage; write a percentage, like 1%%", Quote(text))
	}
	return T(f), err
}

// FormatPercent writes what ParsePercent reads.
func FormatPercent[T ~float64](p T) string { return FormatNumber(float64(p)) + "%" }

var timeUnits = map[string]time.Duration{
	"ns": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour,
}

// TimeUnit returns the length of a unit such as s, min or Hours.
func TimeUnit(name string) (time.Duration, bool) {
	name = strings.ToLower(strings.TrimSpace(name))
	if unit, ok := timeUnits[name]; ok || len(name) <= 2 {
		return unit, ok
	}
	unit, ok := timeUnits[strings.TrimSuffix(name, "s")]
	return unit, ok
}

var durationPart = regexp.MustCompile(`^([\d.,]+) *(\pL+) *`)

func parseDuration(text string) (time.Duration, error) {
	if f, err := ParseNumber(text); err == nil {
		if f == 0 {
			return 0, nil
		}
		return 0, fmt.Errorf("%s has no unit, so it is ambiguous; write %[2]ss, %[2]sms or %[2]sm", Quote(text), FormatNumber(f))
	}
	rest, negative := strings.CutPrefix(strings.Map(plainSpace, text), "-")
	var total time.Duration
	for first := true; first || rest != ""; first = false {
		m := durationPart.FindStringSubmatch(rest)
		if m == nil {
			return 0, fmt.Errorf("%s is not a duration; write one like 500ms, 30s or 1m30s", Quote(text))
		}
		unit, ok := TimeUnit(m[2])
		if !ok {
			return 0, fmt.Errorf("%s is not a unit of time; choose from ms, s, m, h", Quote(m[2]))
		}
		f, err := ParseNumber(withoutPadding(m[1]))
		if err != nil {
			return 0, err
		}
		part := math.Round(f * float64(unit))
		if part+float64(total) >= math.MaxInt64 {
			return 0, errTooLarge(text)
		}
		total, rest = total+time.Duration(part), rest[len(m[0]):]
	}
	if negative {
		return -total, nil
	}
	return total, nil
}

// FormatDuration writes d as Go does, without trailing zero units: 1m, not 1m0s.
func FormatDuration(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

var sizeUnits = map[string]float64{
	"": 1, "byte": 1, "bytes": 1,
	"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
}

// ParseSize reads a number of bytes: 512, 1Ki or 1KiB (1,024), 1k or 1kB (1,000).
func ParseSize[T ~int64](text string) (T, error) {
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	suffix := text[len(number):]
	if suffix != "" {
		number = withoutPadding(number)
	}
	unit, ok := sizeUnits[strings.TrimSuffix(strings.ToLower(suffix), "b")]
	switch {
	case suffix == "m":
		return 0, fmt.Errorf("%s is ambiguous: to Kubernetes, m is a thousandth; write Mi", Quote(text))
	case !ok || number == "":
		return 0, fmt.Errorf("%s is not a size; write one like 512, 4Ki or 1Mi", Quote(text))
	case unit == 1:
		n, err := parseInt(number, 64)
		return T(n), err
	}
	f, err := ParseNumber(number)
	if math.Abs(f*unit) >= math.MaxInt64 {
		return 0, errTooLarge(text)
	}
	return T(math.Round(f * unit)), err
}

// FormatSize writes a size in the largest binary unit that divides it.
func FormatSize[T ~int64](size T) string {
	suffix := ""
	for _, next := range []string{"Ki", "Mi", "Gi", "Ti"} {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, suffix = size/1024, next
	}
	return strconv.FormatInt(int64(size), 10) + suffix
}

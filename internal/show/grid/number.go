package grid

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Number writes a value for reading: a whole number in full, another to four digits.
func Number(v float64) string {
	if size := math.Abs(v); v == math.Trunc(v) && size < 1e7 || size >= 1e3 && size < 1e7 {
		return strconv.FormatFloat(v+0, 'f', 0, 64)
	}
	return Tidy(strconv.FormatFloat(v, 'g', 4, 64))
}

// Tidy turns 1e+06 into 1e6, and 1e-05 into 1e-5.
func Tidy(s string) string {
	digits, power, ok := strings.Cut(s, "e")
	if n, err := strconv.Atoi(power); ok && err == nil {
		return digits + "e" + strconv.Itoa(n)
	}
	return s
}

// Significant writes v to so many digits, and never rounds its whole part below 1e12.
func Significant(v float64, digits int) string {
	size := math.Abs(v)
	if v == 0 || v-v != 0 {
		return Number(v)
	}
	scientific := strconv.FormatFloat(v, 'e', digits-1, 64)
	if size < 1e-3 || size >= 1e12 {
		return Tidy(scientific)
	}
	_, power, _ := strings.Cut(scientific, "e")
	exponent, _ := strconv.Atoi(power)
	return strconv.FormatFloat(v, 'f', max(0, digits-1-exponent), 64)
}

// TellsApart reports whether write gives different values different texts. Values that
// differ by no more than the given share of their whole range may read alike, unless
// they differ by a thousandth of their own size: an outlier must not blur the rest.
func TellsApart(values []float64, share float64, write func(float64) string) bool {
	sorted := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v-v != 0 })
	slices.Sort(sorted)
	for i := 1; i < len(sorted); i++ {
		a, b := sorted[i-1], sorted[i]
		if b-a > min(sorted[len(sorted)-1]*share-sorted[0]*share, max(-a, b)/1000) && write(a) == write(b) {
			return false
		}
	}
	return true
}

// Apart returns Number, or a function like it with the further digits that the values
// need to read differently.
func Apart(values []float64, share float64) func(float64) string {
	write := Number
	for digits := 5; digits <= 17 && !TellsApart(values, share, write); digits++ {
		write = func(v float64) string {
			if v == math.Trunc(v) && math.Abs(v) < 1e12 {
				return Significant(v, 1)
			}
			return Significant(v, digits)
		}
	}
	return write
}

// Percent writes a share with one decimal, or with more where that would read as all or
// as none and is not.
func Percent(part, whole float64) string {
	share := 100 * part / max(whole, 1)
	decimals := 1
	if gap := min(share, 100-share); gap > 0 {
		decimals = max(1, int(math.Ceil(-math.Log10(gap)-1e-9)))
	}
	return strconv.FormatFloat(share, 'f', decimals, 64) + "%"
}

package grid

import (
	"math"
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

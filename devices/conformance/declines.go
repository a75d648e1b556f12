package conformance

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

// An Extent is how much of a case a device declines.
type Extent uint8

// The extents.
const (
	None   Extent = iota
	Partly        // some calls, for their layouts, sizes or values
	Wholly
)

func (e Extent) String() string { return [...]string{"none", "part", "all"}[e] }

// Declines states exactly which cases a device declines. A key is the name of a case, such
// as "Attention/float64", a dtype, or a name less its dtype, and they apply in that order.
// The device must run all of a case that no key covers.
type Declines map[string]Extent

func keys(c Case) []string { return []string{c.Name, c.DType.String(), path.Dir(c.Name)} }

// Of returns how much of the case is to be declined.
func (d Declines) Of(c Case) Extent {
	for _, key := range keys(c) {
		if extent, ok := d[key]; ok {
			return extent
		}
	}
	return None
}

// Extent returns how much of its case the device declined.
func (r Report) Extent() Extent {
	switch {
	case r.Checked == 0:
		return Wholly
	case r.Declined > 0:
		return Partly
	}
	return None
}

// Test is what Verify needs of *testing.T, which this package does not import.
type Test[T any] interface {
	Run(name string, f func(T)) bool
	Fatal(args ...any)
}

// Verify runs the cases as subtests. One fails if its results are wrong, or if the device
// declines more or less of it than is stated.
func Verify[T Test[T]](t T, d devices.Device, cases []Case, declines Declines) {
	unknown := maps.Clone(declines)
	for _, c := range Cases() {
		for _, key := range keys(c) {
			delete(unknown, key)
		}
	}
	if len(unknown) > 0 {
		t.Fatal(fmt.Sprintf("the list of declined cases has %q, and there are no such cases", slices.Sorted(maps.Keys(unknown))))
	}
	for _, c := range cases {
		t.Run(c.Name, func(t T) {
			report, err := c.Run(d)
			if err != nil {
				t.Fatal(err)
			} else if got, want := report.Extent(), declines.Of(c); got != want {
				t.Fatal(fmt.Sprintf("%s declines %v of %s (%d results, %d calls declined), and its list of declined cases says %v",
					d.Info().Name, got, c.Name, report.Checked, report.Declined, want))
			}
		})
	}
}

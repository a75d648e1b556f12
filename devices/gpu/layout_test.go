package gpu

import (
	"math/bits"
	"math/rand/v2"
	"testing"
)

// SetMaxGroups lets tests reach the launches that are cut in several.
func (d *Device) SetMaxGroups(n int) { d.maxGroups = n }

// SetMaxUnfolded lets tests reach the convolutions that are cut in several.
func (d *Device) SetMaxUnfolded(bytes int) { d.maxUnfolded = bytes }

// UseSmallPanels makes a product by quantised weights take them a tile at a time.
func (d *Device) UseSmallPanels() { d.panelWeights = 1 }

// Suspects returns how many tickets are out.
func (d *Device) Suspects() int { return len(d.faults.suspects) }

func TestDivisorsAreExact(t *testing.T) {
	const top = 1<<31 - 1
	r := rand.New(rand.NewPCG(1, 2))
	sizes := []int{1, 2, 3, 7, 641, 1 << 16, 1<<30 + 1, top, top + 1, top + 2, 1 << 40}
	for range 2000 {
		sizes = append(sizes, 1+r.IntN(1<<r.IntN(32)))
	}
	for _, size := range sizes {
		d, multiple := by(size), top/size*size
		for _, n := range []int{0, min(size-1, top), min(size, top), max(multiple-1, 0), multiple, top, r.IntN(top)} {
			high, _ := bits.Mul32(uint32(n), d.magic)
			if got := int((high + uint32(n)) >> d.shift); got != n/size {
				t.Fatalf("%d / %d gave %d", n, size, got)
			}
		}
	}
}

package native

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/gradbook/gradbook/devices"
)

func TestBlocksDoNotOverlapAndSlabsGoBack(t *testing.T) {
	type block struct {
		addr uintptr
		size int
		tag  byte
	}
	r := rand.New(rand.NewPCG(1, 1))
	var live []block
	free := func() {
		i := r.IntN(len(live))
		b := live[i]
		live[i], live = live[len(live)-1], live[:len(live)-1]
		for _, x := range Slice[byte](b.addr, b.size) {
			if x != b.tag {
				t.Fatalf("a block of %d bytes was overwritten", b.size)
			}
		}
		Free(b.addr, b.size)
	}
	for i := range 20_000 {
		size := 1 + r.IntN(1<<r.IntN(16))
		if i%1000 == 0 {
			size = 1 + r.IntN(2*hugePage)
		}
		addr, err := Alloc(size)
		if err != nil || addr%64 != 0 {
			t.Fatalf("Alloc(%d) = %#x, %v", size, addr, err)
		}
		content := Slice[byte](addr, size)
		for j := range content {
			content[j] = byte(i)
		}
		if live = append(live, block{addr, size, byte(i)}); i%3 == 0 {
			free()
		}
	}
	for len(live) > 0 {
		free()
	}
	if n := len(small.slabs); n > maxClass-minClass+1 {
		t.Errorf("%d empty slabs remain, want at most one of each size", n)
	}
}

func TestImpossibleSizes(t *testing.T) {
	for _, size := range []int{0, -1, 1 << 62} {
		if _, err := Alloc(size); !errors.Is(err, devices.ErrOutOfMemory) {
			t.Errorf("Alloc(%d) gave %v", size, err)
		}
	}
}

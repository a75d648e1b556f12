package conformance

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/gradbook/gradbook/devices"
)

func memoryCases() []Case {
	one := []devices.DType{devices.Float32}
	return slices.Concat(
		each("Memory/Copy", one, true, copies), each("Memory/Exhausted", one, false, exhausted),
		each("Memory/Goroutines", one, false, goroutines),
		each("Random/Uniform", floats, true, random(devices.Uniform)), each("Random/Normal", floats, false, random(devices.Normal)),
		each("Random/Bits", []devices.DType{devices.Int64}, false, random(devices.RandomBits)),
	)
}

func copies(t *trial) {
	for _, n := range []int{1, 63, 5000, 300_001} {
		x := t.output(devices.Uint8, dense, n)
		want := mapped(make([]byte, n), func(byte) byte { return byte(t.rand.Uint32()) })
		lent := slices.Clone(want)
		t.must(t.device.Write(x.Mem, x.Offset, lent))
		clear(lent)
		t.expectInts("Write", x, mapped(want, func(b byte) int64 { return int64(b) }))
		t.must(t.device.Read(lent[n/2:], x.Mem, x.Offset+n/2))
		if !bytes.Equal(lent[n/2:], want[n/2:]) {
			t.failf("Read from an offset gave other bytes")
		}
		t.next()
	}
}

func exhausted(t *trial) {
	if _, err := t.device.Alloc(1 << 50); !errors.Is(err, devices.ErrOutOfMemory) {
		t.failf("allocating a petabyte gave %v, want ErrOutOfMemory", err)
	}
	copies(t)
}

// goroutines has several goroutines count in place, each in its own tensor.
func goroutines(t *trial) {
	const n, steps = 70_001, 10
	var group errgroup.Group
	for range 4 {
		x := t.input(t.dtype, dense, always(0), n)
		group.Go(func() (err error) {
			for i := 0; i < steps && err == nil; i++ {
				err = t.device.Map(devices.Add, t.dtype, x.View, x.View, devices.Scalar(1), none.View)
			}
			return err
		})
	}
	t.must(group.Wait())
	for _, x := range t.live {
		t.expect("count", x, slices.Repeat([]float64{steps}, n), 0, 0)
	}
}

func random(dist devices.Distribution) func(*trial) {
	return func(t *trial) {
		for _, n := range []int{0, 1, 2, 3, 5, 4099} {
			seed, block := t.rand.Uint64(), uint64(math.MaxUint32-t.rand.IntN(100))
			x := t.output(t.dtype, dense, n)
			t.must(t.device.Random(dist, x.View, seed, block))
			word := func(i int) uint64 {
				if t.dtype.Size() == 8 {
					w := devices.Philox(seed, block+uint64(i/2))
					return uint64(w[i%2*2])<<32 | uint64(w[i%2*2+1])
				}
				return uint64(devices.Philox(seed, block+uint64(i/4))[i%4]) << 32
			}
			uniform := func(i int, d devices.DType) float64 {
				unit := epsilon(d) / 2
				return float64(word(i)>>(64+math.Ilogb(unit))) * unit
			}
			want := make([]value, n)
			for i := range want {
				switch dist {
				case devices.RandomBits:
					want[i] = intValue(int64(word(i) >> 1))
				case devices.Uniform:
					want[i] = floatValue(uniform(i, t.dtype))
				case devices.Normal:
					sin, cos := math.Sincos(2 * math.Pi * uniform(i|1, t.dtype.Arithmetic()))
					want[i] = floatValue(math.Sqrt(-2*math.Log(1-uniform(i&^1, t.dtype.Arithmetic()))) * [2]float64{cos, sin}[i%2])
				}
			}
			if dist == devices.Normal {
				t.expect("Random", x, mapped(want, func(v value) float64 { return v.f }), 16, 2)
			} else {
				t.expectValues("Random", x, want)
			}
			t.next()
		}
	}
}

package gpu

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/gradbook/gradbook/devices"
)

// A probe gives a library and the device's own kernels the same work, and compares their
// results on the host. Its data is made up, since a user's may be all zeros or hold NaN.
type probe struct {
	d        *Device
	rand     *rand.Rand
	held     []devices.Memory
	compared int   // results that the library did not decline
	fault    error // the library's first failure, or wrong result
}

// probeGuard is the number of elements on each side of a result that must stay as they were.
const probeGuard = 64

func newProbe(d *Device) *probe {
	if d.err == nil { // so that a fault of earlier work is not laid to the library
		d.err = d.driver.Wait()
	}
	return &probe{d: d, rand: rand.New(rand.NewPCG(1, 2))}
}

func (p *probe) free() {
	for _, m := range p.held {
		p.d.driver.Free(m)
	}
}

// place gives v memory that starts with the bytes.
func (p *probe) place(v *devices.View, data []byte) {
	if d := p.d; d.err == nil {
		if v.Mem, d.err = d.alloc(len(data)); d.err == nil {
			p.held = append(p.held, v.Mem)
			d.err = d.driver.Write(v.Mem, 0, data)
		}
	}
}

// extent returns the number of elements from the start of v's memory to its last. No stride is negative.
func extent(v *devices.View) int { return v.Offset + reach(v) + 1 }

// input returns a view with the layout of v, whose elements are 1 and -1, so that sums of products are
// exact in any order. Fine ones are greater by a part in 2¹², which Float32 keeps and TF32 does not.
func (p *probe) input(v devices.View, fine bool) devices.View {
	x, size := 1+0x1p-12*float64(flag(fine)), v.DType.Size()
	bits := uint64(floatNumber(x, v.DType))
	switch v.DType {
	case devices.Float16:
		bits = uint64(devices.ToFloat16(1))
	case devices.BFloat16:
		bits = uint64(devices.ToBFloat16(1))
	}
	data := make([]byte, extent(&v)*size+8)
	for at := 0; at+8 < len(data); at += size {
		binary.LittleEndian.PutUint64(data[at:], bits|p.rand.Uint64()&1<<(8*size-1))
	}
	p.place(&v, data)
	return v
}

// compare has the library and the device's own kernels each fill a result of the given layout.
func (p *probe) compare(what string, layout devices.View, theirs func(dst *devices.View) error, ours func(dst *devices.View)) {
	d, size := p.d, layout.DType.Size()
	if d.err != nil || p.fault != nil {
		return
	}
	defer func(used int) { d.used = used }(d.used)
	layout.Offset += probeGuard
	got := bytes.Repeat([]byte{0xff}, (extent(&layout)+probeGuard)*size) // NaN in every dtype
	want, result, reference := bytes.Clone(got), layout, layout
	p.place(&result, got)
	p.place(&reference, want)
	if d.err != nil {
		return
	}
	err := theirs(&result)
	if errors.Is(err, devices.ErrOutOfMemory) {
		d.err = err
	}
	if err == nil && d.err == nil {
		err = d.driver.Read(got, result.Mem, 0)
	}
	if d.err != nil || errors.Is(err, devices.ErrDeclined) {
		return
	} else if err != nil {
		p.fault = err
		return
	}
	if ours(&reference); d.err == nil {
		d.err = d.driver.Read(want, reference.Mem, 0)
	}
	if p.compared++; d.err == nil {
		p.fault = difference(what, layout.DType, got, want)
	}
}

// difference allows for the rounding of partial sums, and no more.
func difference(what string, dtype devices.DType, got, want []byte) error {
	count, greatest := len(want)/dtype.Size(), 1.0
	for i := range count {
		if x := math.Abs(element(want, dtype, i)); x > greatest {
			greatest = x
		}
	}
	slack := greatest * [devices.NumDTypes]float64{devices.Float16: 0x1p-7, devices.BFloat16: 0x1p-5, devices.Float32: 0x1p-15, devices.Float64: 0x1p-40}[dtype]
	for i := range count {
		if x, y := element(got, dtype, i), element(want, dtype, i); math.IsNaN(x) != math.IsNaN(y) || math.Abs(x-y) > slack {
			return fmt.Errorf("in a trial of %s in %v, it gave %.7g where gradbook's kernel gave %.7g", what, dtype, x, y)
		}
	}
	return nil
}

func element(data []byte, dtype devices.DType, i int) float64 {
	switch at := data[i*dtype.Size():]; dtype {
	case devices.Float16:
		return float64(devices.FromFloat16(binary.LittleEndian.Uint16(at)))
	case devices.BFloat16:
		return float64(devices.FromBFloat16(binary.LittleEndian.Uint16(at)))
	case devices.Float32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(at)))
	default:
		return math.Float64frombits(binary.LittleEndian.Uint64(at))
	}
}
